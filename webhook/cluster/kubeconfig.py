"""Makes a client that treats a kubeconfig as kubectl does, in the points where the `kubernetes` package differs."""

import ipaddress
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from typing import Any
from urllib.parse import quote, urlsplit

import certifi
import urllib3
from kubernetes import client, config
from kubernetes.config import kube_config

from webhook.kube.objects import Object, list_at, map_at, text_at

# Only a 429, or a 503 with Retry-After, is tried again. The API server has not acted on such a call.
_RETRIES = urllib3.Retry(
    total=5,
    connect=0,
    read=0,
    redirect=0,
    other=0,
    status_forcelist=[429],
    allowed_methods=None,
    backoff_factor=0.5,
    retry_after_max=30,
    raise_on_status=False,
)
_Headers = list[tuple[str, str]]


def connect(kubeconfig: str | None, *, in_cluster: bool, name: str | None) -> tuple[client.ApiClient, str, _Headers]:
    """Return a client for a named context, the namespace that kubectl would use, and the headers for every call."""
    configuration = client.Configuration()
    context: Object = {}
    user: Object = {}
    cluster: Object = {}
    if in_cluster and not kubeconfig:
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    else:
        context, user, cluster = _load(kubeconfig or kube_config.KUBE_CONFIG_DEFAULT_LOCATION, name, configuration)
    _choose_proxy(configuration, text_at(cluster, "proxy-url"))
    configuration.retries = _RETRIES
    configuration.connection_pool_maxsize = 32
    tls = _tls_context(configuration)
    made = client.ApiClient(configuration)
    # The context holds the files already. Given the files too, urllib3 would load those for each connection.
    made.rest_client.pool_manager.connection_pool_kw.update(
        ssl_context=tls, ca_certs=None, cert_file=None, key_file=None
    )
    return made, text_at(context, "namespace") or "default", _impersonation(user)


def _load(paths: str, name: str | None, configuration: client.Configuration) -> tuple[Object, Object, Object]:
    """Fill in a configuration from the files, and return the named or current context with its user and its cluster."""
    files: Any = kube_config.KubeConfigMerger(paths)  # type: ignore[no-untyped-call]
    if files.config is None:
        raise ValueError("no kubeconfig was found")

    def entry(kind: str, name: str) -> Object:
        every = (each for file in files.config_files.values() for each in list_at(file, f"{kind}s"))
        return next((map_at(each, kind) for each in every if text_at(each, "name") == name), {})

    # Of several files, the first that names a context wins. The package would take the last.
    name = name or next(filter(None, (text_at(file, "current-context") for file in files.config_files.values())), "")
    context = entry("context", name)
    user = entry("user", text_at(context, "user"))
    with _oidc_defaults(user), _failing_on_logged_errors():
        loader = kube_config.KubeConfigLoader(files.config, name or None, config_base_path=None)  # type: ignore[no-untyped-call]
        loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
    if "auth-provider" in user and not (configuration.api_key or configuration.cert_file):
        provider = text_at(user, "auth-provider", "name")
        raise ValueError(f"the auth-provider {provider} gave no token. Log in again, or use an exec plugin")
    # A refresh token may work only once, so a new one must reach the file, or kubectl would be locked out.
    if text_at(user, "auth-provider", "name") == "oidc":
        files.save_changes()
    return context, user, entry("cluster", text_at(context, "cluster"))


@contextmanager
def _oidc_defaults(user: Object) -> Iterator[None]:
    """Lend an OIDC provider the keys that kubectl does without. With no authority, the package trusts any issuer."""
    provider = map_at(user, "auth-provider", "config") if text_at(user, "auth-provider", "name") == "oidc" else {}
    authorities = ssl.get_default_verify_paths().cafile or certifi.where()
    defaults = {"client-secret": "", "idp-certificate-authority": authorities}
    lent = {key: value for key, value in defaults.items() if key not in provider}
    provider.update(lent)
    try:
        yield
    finally:
        for key in lent:
            del provider[key]


@contextmanager
def _failing_on_logged_errors() -> Iterator[None]:
    """Raise what the package only logs: an exec plugin's failure. The package would go on with no credentials."""
    logged, root = BufferingHandler(100), logging.getLogger()
    logged.setLevel(logging.ERROR)
    root.addHandler(logged)
    try:
        yield
    finally:
        root.removeHandler(logged)
    if logged.buffer:
        raise ValueError(f"its exec plugin failed: {logged.buffer[0].getMessage()}")


def _choose_proxy(configuration: client.Configuration, stated: str) -> None:
    """Use the kubeconfig's proxy always, and the environment's proxy for any host but loopback."""
    host = urlsplit(configuration.host).hostname or ""
    is_loopback = host == "localhost"
    with suppress(ValueError):
        is_loopback = ipaddress.ip_address(host).is_loopback
    if stated:
        configuration.no_proxy = ""
    elif is_loopback:
        configuration.proxy = None
    is_used = not client.rest.should_bypass_proxies(configuration.host, configuration.no_proxy or "")
    if is_used and (configuration.proxy or "").lower().startswith("socks") and not find_spec("socks"):
        raise ValueError("a SOCKS proxy needs the Python package PySocks. Install that, or use an HTTP proxy")


def _tls_context(configuration: client.Configuration) -> ssl.SSLContext:
    """Check certificates as Go does. From Python 3.13 on, the default rejects many older clusters' authorities."""
    mode = ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    context = urllib3.util.create_urllib3_context(cert_reqs=mode, verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN)
    if configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    else:
        context.load_default_certs()
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context


def _impersonation(user: Object) -> _Headers:
    """Return the headers for a user's `as`, `as-uid`, `as-groups` and `as-user-extra`, which the package ignores."""
    headers = [("User", text_at(user, "as")), ("Uid", text_at(user, "as-uid"))]
    headers += (("Group", str(group)) for group in user.get("as-groups") or ())
    extras = map_at(user, "as-user-extra").items()
    headers += ((f"Extra-{quote(key, safe='')}", str(value)) for key, values in extras for value in values)
    return [(f"Impersonate-{name}", value) for name, value in headers if value]
