"""`raypolicy available` lists what a namespace may ask for."""

from dataclasses import replace

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import print_json, say, table
from webhook.kube.objects import Object
from webhook.policy import entitlements
from webhook.text import listed

_LISTS = {
    "priorityClasses": "The priority classes for {pods}",
    "queues": "The annotation raypolicy.dev/queue may name",
    "queuePriorities": "The annotation raypolicy.dev/queue-priority may name",
    "requiredLabels": "Each workload needs the labels",
}


@click.command("available")
@options.namespace("Without it, the kubeconfig's namespace, or default with --policies.")
@options.source("the cluster's")
@options.output()
def command(namespace: str | None, source: Source, output: str) -> None:
    """List the models, partitions, presets, accounts and caps that a namespace may ask for, and its defaults.

    \b
    Examples:
      raypolicy available -n research
      raypolicy available -n research --policies policies/ --namespace-labels tier=gold
    """
    if source.is_given or source.labels is not None:
        source = source if source.path else replace(source, from_cluster=True)
        report = entitlements.report(source.load(), namespace or source.default_namespace())
    else:
        report = _from_cluster(replace(source, from_cluster=True), namespace)
    if output == "json":
        print_json(report)
    else:
        _print(report)


def _from_cluster(source: Source, namespace: str | None) -> Object:
    """Work the report out from the cluster's policies or, for someone who may not read those, ask the replicas."""
    from webhook.cluster import installation

    with options.cluster_errors():
        namespace = namespace or source.default_namespace()
        try:
            return entitlements.report(source.load(), namespace)
        except options.ForbiddenError:
            return installation.ask_what_is_available(source.connect(), namespace)


def _print(report: Object) -> None:
    rows = list(map(_row, report["pods"]))
    if rows:
        table(("pods", "models", "accounts", "at most"), rows)
    else:
        say(f"No policy covers every pod in namespace {report['namespace']}, so annotations alone have no effect.")
    if partitions := {model: names for pods in report["pods"] for model, names in pods["partitions"].items()}:
        say("\nPartitions, for the annotation raypolicy.dev/partition:")
        table(("model", "partitions"), ((model, " ".join(names)) for model, names in partitions.items()))
    if shares := [(pods["pods"], pods["largestShare"]) for pods in report["pods"] if pods["largestShare"]]:
        say(f"\nParts of a GPU by {report['sharing']}, for the annotation raypolicy.dev/gpu-share:")
        table(("pods", "up to"), shares)
    if given := [(pods["pods"], one["key"], one["value"]) for pods in report["pods"] for one in pods["settings"]]:
        say("\nWhat a pod gets. Your own value beats a default, and not an override:")
        table(("pods", "setting", "value"), given)
    if report["presets"]:
        say("\nPresets, for the annotation raypolicy.dev/policy:")
        table(("name", "sets"), ((preset["name"], "; ".join(preset["sets"])) for preset in report["presets"]))
    for key, sentence in _LISTS.items():
        lists = ((sentence.format(pods=pods["pods"]), listed(names)) for pods in report["pods"] for names in pods[key])
        for start, names in dict.fromkeys(lists):
            say(f"\n{start}: {names}.")
    _print_other_policies(report)


def _print_other_policies(report: Object) -> None:
    for policy in report["byKind"]:
        say(f"\nPolicy {policy['name']} also applies to a {' or '.join(policy['kinds'])}: {'; '.join(policy['sets'])}")
    if report["targetNamespaces"]:
        say(f"\nThe annotation raypolicy.dev/namespace may name: {listed(report['targetNamespaces'])}.")
    for policy in report["conditional"]:
        say(f"\nPolicy {policy['name']} also applies to pods with the label {policy['pods']}.")
    for policy in report["byName"]:
        say(f"\nPolicy {policy['name']} also applies to {listed(policy['workloads'])}: {'; '.join(policy['sets'])}")
    for policy in report["exceptions"]:
        until = f" until {policy['expires']}" if policy["expires"] else ""
        say(f"\nPolicy {policy['name']} is an exception to {listed(policy['relaxes'])}{until}.")


def _row(pods: Object) -> list[str]:
    caps = [f"{name} {cap['max']}" for name, cap in pods["caps"].items()]
    return [pods["pods"], *(", ".join(names) or "-" for names in (pods["models"], pods["accounts"], caps))]
