"""`raypolicy accelerators` lists the catalog's models."""

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import print_json, say, table
from webhook.files import writer
from webhook.kube import selectors
from webhook.kube.objects import Object
from webhook.policy.candidates import describe_size
from webhook.policy.catalog import Catalog
from webhook.policy.models import Model


@click.command("accelerators")
@options.source()
@click.option("--all", "show_all", is_flag=True, help="Also the models that cannot be had here.")
@options.output()
def command(source: Source, show_all: bool, output: str) -> None:
    """List the accelerator models as this cluster sees them, preferred first.

    \b
    Examples:
      raypolicy accelerators --from-cluster
      raypolicy accelerators --policies policies/
      raypolicy accelerators --all -o json
    """
    catalog = source.load().catalog
    usable = [catalog.models[name] for name in catalog.selectable]
    others = [model for model in catalog.models.values() if model not in usable]
    models = usable + others if show_all else usable
    if output == "json":
        described = [_as_json(model, catalog) for model in models]
        print_json({"platform": catalog.platform.name, "models": described, "found": catalog.found_keys})
        return
    say(f"Platform: {catalog.platform.name}\n")
    columns = ["model", "sold as", "usable", "resource", "ray type", "nodes", "partitions"]
    if catalog.found.seen is not None:
        columns.append("seen")
    table(columns, (_row(model, catalog) for model in models))
    if catalog.found_keys:
        say("\nFound in the cluster. An AcceleratorCatalog would overrule each key:\n")
        say(writer.dump(catalog.found_keys).rstrip())
    if others and not show_all:
        say(f"\n{len(others)} more are not available or have no known label here; --all lists them.")


def _as_json(model: Model, catalog: Catalog) -> Object:
    return {
        "name": model.name,
        "aliases": model.aliases,
        "resource": model.resource,
        "soldBytes": model.sold_bytes,
        "usableBytes": model.usable_bytes,
        "rayType": model.ray_type,
        "nodeLabels": {requirement.key: requirement.values for requirement in model.labels},
        "partitions": model.mig_profiles + model.topologies,
        "instanceTypes": model.instance_types,
        "seen": model in catalog.seen,
        "slicesSeen": (catalog.found.seen or {}).get(model.name, ()),
        "available": model.name in catalog.selectable,
    }


def _row(model: Model, catalog: Catalog) -> list[str]:
    nodes = selectors.describe(model.labels) or "no known label"
    row = [
        model.name,
        describe_size(model.sold_bytes) if model.sold_bytes else "-",
        f"{model.driver_bytes // 2**20}Mi" if model.driver_bytes else "-",
        model.resource,
        model.ray_type or "-",
        nodes if model in catalog.available else "not in `available`",
        " ".join(model.mig_profiles + model.topologies) or "-",
    ]
    if (seen := catalog.found.seen) is not None:
        row.append(" ".join(("yes", *seen[model.name])) if model.name in seen else "-")
    return row
