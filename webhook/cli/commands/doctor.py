"""`raypolicy doctor` checks a live cluster."""

import sys

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import print_json, say, table, track
from webhook.files import writer


@click.command("doctor")
@options.source("the cluster's")
@options.namespace("Look at this namespace's pods only.")
@options.output()
def command(source: Source, namespace: str | None, output: str) -> None:
    """Check a live cluster: the install, the catalog against the nodes and Kueue, and missed, refused or Pending pods.

    It changes nothing: its one write is a dry run. It skips what you may not read. Exits 1 if it finds a fault.

    \b
    Examples:
      raypolicy doctor
      raypolicy doctor -n research -o json
    """
    from webhook.diagnosis.doctor.report import examine

    with options.cluster_errors("Ask for the right to list webhook configurations, nodes and pods."):
        previewer = source.previewer(namespace, all_namespaces=not namespace)
        findings, catalog = examine(previewer, lambda pods: track(pods, "Checking pods"))
    if output == "json":
        print_json({"findings": [finding._asdict() for finding in findings], "catalog": catalog})
    else:
        table(("status", "check", "subject", "finding"), findings)
        if catalog:
            say(f"\nThis catalog would match the nodes:\n\n{writer.dump(catalog).rstrip()}")
    if any(finding.status == "fault" for finding in findings):
        sys.exit(1)
