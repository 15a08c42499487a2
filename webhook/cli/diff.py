"""raypolicy diff"""

import sys
from collections import Counter
from pathlib import Path

import click

from webhook.cli import inputs, options
from webhook.cli.output import cell, heading, print_json, table, track
from webhook.engine import Outcome, bounds, render
from webhook.engine.outcome import title_of
from webhook.files.manifests import Manifest
from webhook.kube import fields, quantity
from webhook.kube.editor import Editor
from webhook.kube.meaning import meaning
from webhook.kube.objects import Object
from webhook.policy.catalog import Catalog
from webhook.ray import targets

_TOTALS = ("cpu", "memory", "gpus")


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@options.files
@options.namespace()
@options.output()
def command(old: Path, new: Path, files: tuple[str, ...], namespace: str | None, output: str) -> None:
    """Show what going from the OLD policy folder to the NEW would do to these workloads.

    Each is judged as if created anew. The totals are requests times replicas. Exits 1 if anything becomes refused.

    \b
    Examples:
      raypolicy diff main/policies branch/policies workloads/
      kubectl get rayclusters -A -o yaml | raypolicy diff main/policies branch/policies -
    """
    sides = inputs.load_policies(old), inputs.load_policies(new)
    workloads: list[Object] = []
    totals: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for manifest in track(inputs.read_manifests(files), "Comparing"):
        authored = _as_authored(manifest.content)
        outcomes = [inputs.decide_on(authored, policies, namespace) for policies in sides]
        if outcomes[0].pods:
            workloads.append(_compare(manifest, *outcomes))
            for total, outcome, policies in zip(totals, outcomes, sides, strict=True):
                total.update(_requests(outcome, policies.catalog))
    spelled = {name: [quantity.spell(name, total[name]) for total in totals] for name in _TOTALS}
    if output == "json":
        print_json({"workloads": workloads, "totals": {name: {"old": a, "new": b} for name, (a, b) in spelled.items()}})
    else:
        _print(workloads)
        changes = {name: totals[1][name] - totals[0][name] for name in _TOTALS}
        table(
            ("requested", "old", "new", "change"),
            ((name, *spelled[name], _signed(name, changes[name])) for name in _TOTALS),
        )
    if any(workload["result"] == "becomes refused" for workload in workloads):
        sys.exit(1)


def _as_authored(content: Object) -> Object:
    """A live object without our earlier changes, which would otherwise stand under both sets of policies."""
    editor = Editor(content)
    for target in targets.targets_in(content):
        if not render.faults_in(target) and (stored := (pod := render.open_pod(target)).stored_record()):
            pod.adopt(change for change in stored.changes if not render.is_annotation(change.field))
            pod.undo()
            pod.write_record({})
            if not target.is_template:
                return pod.document
            editor.set(target.path, pod.document)
    return editor.document


def _compare(manifest: Manifest, old: Outcome, new: Outcome) -> Object:
    changes = [] if old.problems or new.problems else _changes(old, new)
    audit = [finding for finding in new.audit if finding not in old.audit]
    if new.problems:
        result = "stays refused" if old.problems else "becomes refused"
    else:
        result = "becomes accepted" if old.problems else "changes" if changes else "same"
    place = {"object": manifest.title, "file": manifest.file, "line": manifest.line_of(), "namespace": old.namespace}
    return place | {"result": result, "changes": changes, "refused": new.problems, "audit": audit}


def _changes(old: Outcome, new: Outcome) -> list[Object]:
    found: list[Object] = []
    if old.namespace != new.namespace:
        found.append({"pod": "", "field": "namespace", "old": old.namespace, "new": new.namespace})
    pairs = zip(targets.targets_in(old.result), targets.targets_in(new.result), old.pods, new.pods, strict=False)
    for old_target, new_target, *reports in pairs:
        touched = {change.field for report in reports for change in report.changes}
        if not touched:  # A malformed template has no changes, and cannot be opened.
            continue
        old_pod, new_pod = (render.open_pod(target) for target in (old_target, new_target))
        for field in sorted(field for field in touched if not render.is_annotation(field)):
            before, after = old_pod.get(field), new_pod.get(field)
            if not fields.same(field, meaning(before, field), meaning(after, field)):
                found.append(
                    {"pod": title_of(new_target.role, new_target.group), "field": field, "old": before, "new": after}
                )
    return found


def _requests(outcome: Outcome, catalog: Catalog) -> Counter[str]:
    total: Counter[str] = Counter()
    for target in () if outcome.problems else targets.targets_in(outcome.result):
        if render.faults_in(target):
            continue
        group, spec = target.document, target.pod["spec"]
        replicas = next((group[key] for key in ("replicas", "minReplicas") if isinstance(group.get(key), int)), 0)
        pods = replicas * (group.get("numOfHosts") or 1) if target.is_template and target.role == "worker" else 1
        for name in ("cpu", "memory"):
            total[name] += pods * bounds.total_requested(spec, name)
        total["gpus"] += pods * bounds.total_accelerators(spec, catalog)
    return total


def _signed(name: str, change: int) -> str:
    return "-" if change == 0 else "+-"[change < 0] + quantity.spell(name, abs(change))


def _print(workloads: list[Object]) -> None:
    for workload in workloads:
        if workload["result"] == "same" and not workload["audit"]:
            continue
        heading(f"{workload['object']} in namespace {workload['namespace']} ({workload['file']}): {workload['result']}")
        rows = [
            (each["pod"], each["field"], cell(each["field"], each["old"]), cell(each["field"], each["new"]))
            for each in workload["changes"]
        ]
        if rows:
            table(("pod", "field", "old", "new"), rows, indent=2)
        for note in (*workload["refused"], *(f"audit: {finding}" for finding in workload["audit"])):
            click.echo(f"  {note}")
        click.echo()
    results = Counter(workload["result"] for workload in workloads)
    click.echo(
        f"Workloads: {', '.join(f'{number} {result}' for result, number in sorted(results.items())) or 'none'}\n"
    )
