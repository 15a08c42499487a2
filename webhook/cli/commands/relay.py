"""`raypolicy relay` runs the relay."""

import click

from webhook.cli import options
from webhook.files.source import Locations


@click.command("relay", context_settings={"auto_envvar_prefix": "RAYPOLICY", "show_default": True})
@options.policies()
@click.option("--watch-cluster", is_flag=True, help="Also use the cluster's policy objects and namespace labels.")
@click.option(
    "--fleet-config-map", metavar="NAMESPACE/NAME", help="The ConfigMap in which `serve` remembers the nodes."
)
@click.option(
    "--kubeconfig", envvar=["RAYPOLICY_KUBECONFIG", "KUBECONFIG"], help="Without it, the pod's service account."
)
@click.option("--host", default="127.0.0.1", help="The address for probes and metrics.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Their port. 0 is any free one.")
def command(
    policy_path: Locations,
    watch_cluster: bool,
    fleet_config_map: str | None,
    kubeconfig: str | None,
    host: str,
    port: int,
) -> None:
    """Create the real object for each stand-in that `serve --relay` admits, and keep the two in step.

    Give it the same policies as the webhook. Run one at a time.

    \b
    Example:
      raypolicy relay --policies policies/ --watch-cluster --kubeconfig cluster.yaml
    """
    from webhook.cluster.api import Api
    from webhook.relay.process import Relay, serve

    try:
        with options.cluster_errors():
            api = Api(kubeconfig, in_cluster=True)
            serve(Relay(api, policy_path, watches_cluster=watch_cluster, fleet_config_map=fleet_config_map), host, port)
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on {host}:{port}: {error}. Choose another --host or --port."
        ) from None
