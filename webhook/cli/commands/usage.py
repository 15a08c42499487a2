"""`raypolicy usage` shows who holds accelerators, and who waits for them."""

from collections import Counter
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import print_json, say, spell_models, table, warn
from webhook.kube.objects import Object
from webhook.policy import values
from webhook.record.kueue import QUEUE_LABEL
from webhook.text import did_you_mean, shown

if TYPE_CHECKING:
    from webhook.diagnosis.accelerators import Use

_BAR = 20
_NONE = "(none)"
_KEYS: dict[str, Callable[["Use"], str]] = {
    "namespace": attrgetter("namespace"),
    "model": attrgetter("model"),
    "queue": lambda use: f"{use.namespace}/{use.labels[QUEUE_LABEL]}" if QUEUE_LABEL in use.labels else _NONE,
    "workload": lambda use: f"{use.namespace}/{use.workload}",
}


def _valid_by(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None or text in _KEYS:
        return text
    if not text.startswith("label="):
        hint = did_you_mean(text, _KEYS)
        raise click.BadParameter(f"{shown(text)} is not namespace, model, queue, workload or label=KEY.{hint}")
    try:
        return "label=" + values.label_key(text.removeprefix("label="))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("usage")
@options.namespace("Without it, the kubeconfig's namespace.")
@options.all_namespaces
@click.option(
    "--by",
    metavar="namespace|model|queue|workload|label=KEY",
    callback=_valid_by,
    help="What a row is.  [default: namespace with -A, and otherwise workload]",
)
@options.source("the cluster's")
@options.output()
def command(namespace: str | None, all_namespaces: bool, by: str | None, source: Source, output: str) -> None:
    """Show the accelerators that are held and waited for, against what the nodes have.

    A share, a slice and each device of a claim count as one, as they do in bounds. It changes nothing.

    \b
    Examples:
      raypolicy usage -n research
      raypolicy usage -A --by model
      raypolicy usage -A --by label=owner -o json
    """
    from webhook.diagnosis import accelerators
    from webhook.diagnosis.survey import Survey

    by = by or ("namespace" if all_namespaces else "workload")
    with options.cluster_errors():
        previewer = source.previewer(namespace, all_namespaces)
        reader, sight = previewer.reader, accelerators.sight_of(previewer)
        tally = accelerators.Tally(previewer, sight)
        survey = Survey(reader, previewer.table)
        survey.keep_listable_families()
        if survey.every_pod is None:
            raise click.ClickException(f"{reader.unread['pods']}. Ask for the right to list pods, or give -n.")
        capacity = sight and accelerators.capacity_of(sight, tally.policies.catalog)
        uses = list(accelerators.uses_in(survey, tally, capacity))
    for what, reason in reader.unread.items():
        warn(f"could not read {what}: {reason}")
    for reason in tally.unread_claims:
        warn(f"a claim counts as no accelerator, as {reason}")
    fleet = dict(sorted(capacity.by_model.items())) if capacity else None
    report: Object = {"by": by, "namespace": reader.namespace, "rows": _rows(uses, by, fleet), "fleet": fleet}
    report |= {"held": sum(use.held for use in uses), "waiting": sum(use.waiting for use in uses)}
    if output == "json":
        print_json(report | {"unread": reader.unread})
    else:
        _print(report)


def _rows(uses: Iterable["Use"], by: str, fleet: dict[str, int] | None) -> list[Object]:
    """Add up the uses, largest first. By model, one that nobody uses has a row too."""
    key_of = _KEYS.get(by) or (lambda use: use.labels.get(by.removeprefix("label=")) or _NONE)
    groups: dict[str, list[Use]] = {model: [] for model in fleet or () if by == "model"}
    for use in uses:
        groups.setdefault(key_of(use), []).append(use)
    rows: list[Object] = []
    for name, own in groups.items():
        held: Counter[str] = Counter()
        for use in own:
            held[use.model] += use.held
        row = {"name": name, "held": held.total(), "waiting": sum(use.waiting for use in own), "models": dict(+held)}
        rows.append(row | ({"fleet": fleet.get(name)} if fleet is not None and by == "model" else {}))
    return sorted(rows, key=lambda row: (-row["held"], -row["waiting"], row["name"]))


def _print(report: Object) -> None:
    rows, in_fleet = report["rows"], sum((report["fleet"] or {}).values())
    whole = max(in_fleet, report["held"], 1)
    if rows and report["by"] == "model":
        cells = ((row, row.get("fleet") or whole, str(row.get("fleet") or "-")) for row in rows)
        table(("model", "held", "", "waiting", "fleet"), (_cells(*each) for each in cells))
    elif rows:
        headers = (report["by"].removeprefix("label="), "held", "", "waiting", "models held")
        table(headers, (_cells(row, whole, spell_models(row["models"])) for row in rows))
    where = f" in namespace {report['namespace']}" if report["namespace"] else ""
    of_fleet = "You may not list the nodes." if report["fleet"] is None else f"The nodes have {in_fleet}."
    say("\n" * bool(rows) + f"{report['held']} held and {report['waiting']} waited for{where}. {of_fleet}")


def _cells(row: Object, whole: int, last: str) -> tuple[str, ...]:
    filled = min(_BAR, -(-row["held"] * _BAR // whole))
    return row["name"], str(row["held"]), "█" * filled + "░" * (_BAR - filled), str(row["waiting"]), last
