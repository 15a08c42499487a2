"""The options that several commands share, and the `Source` of policies and namespace labels that some of them name."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from webhook.cli.output import warn
from webhook.files.source import Locations, Problem
from webhook.kube.objects import Object, as_text, dig, labels_of, name_of, text_at
from webhook.kube.store import COLLECTIONS, Manifests
from webhook.policy import loader, values
from webhook.policy.fleet import Fleet
from webhook.policy.namespaces import Lookup, Namespace
from webhook.policy.policy_set import PolicySet

if TYPE_CHECKING:
    from webhook.cluster.api import Api
    from webhook.diagnosis.preview import Previewer

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class ForbiddenError(click.ClickException):
    """The caller lacks a right in the cluster."""


@contextmanager
def cluster_errors(if_forbidden: str = "") -> Iterator[None]:
    """End the command with one line if a call to the cluster fails, and with some advice if it was forbidden."""
    from webhook.cluster.api import FORBIDDEN, ClusterError

    try:
        yield
    except ClusterError as error:
        if if_forbidden and error.status == FORBIDDEN:
            raise ForbiddenError(f"{error}. {if_forbidden}") from None
        raise click.ClickException(str(error)) from None


def _valid_namespace(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    try:
        return None if value is None else values.namespace(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def namespace(description: str = "The namespace of objects that name none.  [default: default]") -> Decorator:
    return click.option("-n", "--namespace", metavar="NS", callback=_valid_namespace, help=description)


def policies(default: str = "the bundled policy") -> Decorator:
    """Return the `--policies` flag. `default` tells the reader of the help what serves without the flag."""
    return click.option(
        "--policies",
        "policy_path",
        type=click.Path(path_type=Path),
        multiple=True,
        callback=lambda context, parameter, paths: paths or None,
        envvar="RAYPOLICY_POLICIES",
        show_envvar=True,
        help=f"A folder of policy files, or one file. Repeat it to use several together. Without it, {default}.",
    )


def output(*formats: str) -> Decorator:
    """Return the `-o` flag for some formats, of which the first is the default."""
    choices = formats or ("text", "json")
    return click.option("-o", "--output", type=click.Choice(choices), default=choices[0], show_default=True)


kubeconfig = click.option(
    "--kubeconfig", metavar="FILE", envvar="KUBECONFIG", help="Without it, the file that kubectl would use."
)
context = click.option("--context", metavar="NAME", help="The kubeconfig's context. Without it, the current one.")
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
files = click.argument("files", metavar="FILE...", nargs=-1, required=True)


@dataclass(frozen=True)
class Source:
    """The flags that say where a command's policies and namespace labels come from."""

    path: Locations
    from_cluster: bool = False
    kubeconfig: str | None = None
    labels: dict[str, str] | None = None
    # Files whose policies are not to be taken from the cluster.
    left_out: Locations = None
    # Completes the catalog of the files.
    fleet: Fleet | None = None
    context: str | None = None

    def connect(self) -> "Api":
        from webhook.cluster.api import Api

        return Api(self.kubeconfig, context=self.context)

    @property
    def is_given(self) -> bool:
        """Whether the user named any policies. If not, the command chooses its own default."""
        return bool(self.path) or self.from_cluster

    def default_namespace(self) -> str:
        """Return the namespace of an object that names none: with the cluster's policies, the one kubectl would use."""
        return self.connect().namespace if self.from_cluster else "default"

    def load(self, inputs: Iterable[Object] = (), *, lookup: Lookup | None = None) -> PolicySet:
        """Read the policies and print their warnings. `inputs` may have namespaces and claims."""
        policies, inputs = self.read(), list(inputs)
        if stored := [document for document in inputs if text_at(document, "kind") in COLLECTIONS]:
            policies = policies.with_store(Manifests(stored, policies.store))
        for warning in policies.warnings:
            warn(warning)
        namespaces = (document for document in inputs if dig(document, ("kind",)) == "Namespace")
        described = {name_of(document): labels_of(document) for document in namespaces}
        others = lookup or (policies.namespace if self.from_cluster else _unknown)

        def namespace(name: str) -> Namespace:
            if name not in described and self.labels is None:
                return others(name)
            own = {key: as_text(value) for key, value in described.get(name, {}).items()}
            return Namespace.of(name, own | (self.labels or {}))

        return policies.with_namespaces(cache(namespace))

    def previewer(self, namespace: str | None, all_namespaces: bool) -> "Previewer":
        """Connect for a live command. Any given policies are read with the cluster's namespaces, claims and nodes."""
        from webhook.cluster.installation import fleet_of, lookup_in
        from webhook.diagnosis.preview import Previewer
        from webhook.diagnosis.reader import Reader

        if namespace and all_namespaces:
            raise click.UsageError("give -n or -A, not both.")
        api = self.connect()
        reader = Reader(api, None if all_namespaces else namespace or api.namespace)
        if not self.is_given:
            if self.labels is not None:
                warn("--namespace-labels has no effect without --policies or --from-cluster.")
            return Previewer(reader, None)
        known = self if self.from_cluster else replace(self, fleet=fleet_of(api))
        return Previewer(reader, known.load(lookup=lookup_in(api)).with_store(reader.store))

    def read(self) -> PolicySet:
        if not self.from_cluster:
            return loader.load(self.path, self.fleet)
        from webhook.cluster import installation

        with cluster_errors(installation.ASK_FOR_RIGHTS):
            api = self.connect()
            installed = installation.Installation.among(list(api.items(installation.PATH)))
            if not (installed and installed.config_map):
                fix = "Leave out --from-cluster." if self.path else "Use --policies alone."
                raise click.ClickException(f"the raypolicy chart is not installed at {api.host}. {fix}")
            edits = loader.read_sources(self.path) if self.path else None
            left_out = loader.read_sources(self.left_out) if self.left_out else None
            made = installed.read(api, edits, left_out)
        made.policies.warnings += (Problem("not in force", None, cause) for cause in made.broken)
        return made.policies


def _unknown(name: str) -> Namespace:
    ways = "Give --namespace-labels or --from-cluster, or add the Namespace to the input."
    warn(f"some policies depend on the labels of namespace {name}, which is taken to have none. {ways}")
    return Namespace.of(name, {})


def _parse_labels(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, str] | None:
    pairs = [pair.strip().partition("=") for text in texts for pair in text.split(",") if pair.strip()]
    try:
        if lone := [key for key, equals, _ in pairs if not equals]:
            raise ValueError(f"{lone[0]!r} has no value. Write KEY=VALUE, with commas between labels.")
        return {values.label_key(key): values.label_value(value) for key, _, value in pairs} if texts else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


namespace_labels = click.option(
    "--namespace-labels",
    metavar="KEY=VALUE,...",
    multiple=True,
    callback=_parse_labels,
    help="The labels of the namespace, for policies that depend on them.",
)
_from_cluster = click.option(
    "--from-cluster",
    is_flag=True,
    help="Use the cluster's policies and namespace labels. Any --policies add to those, or replace them by name.",
)


def source(default: str = "the bundled policy") -> Decorator:
    """Return a decorator that adds the flags, and passes the command one `source` for all of the flags."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_source(policy_path: Locations, from_cluster: bool, kubeconfig: str | None, **others: Any) -> Any:
            labels, name = others.pop("namespace_labels"), others.pop("context")
            return command(source=Source(policy_path, from_cluster, kubeconfig, labels, context=name), **others)

        return policies(default)(_from_cluster(namespace_labels(kubeconfig(context(with_source)))))

    return decorate
