"""`raypolicy diff` compares what two sets of policies do to the same workloads."""

import math
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click

from webhook import families
from webhook.cli import inputs, options
from webhook.cli.options import Source
from webhook.cli.output import change_row, heading, print_json, say, table, track
from webhook.engine import Outcome, concern, differences, verify
from webhook.engine.match import Matcher
from webhook.files.manifests import Manifest
from webhook.hardware import holding
from webhook.kinds import group_and_kind
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kube import quantity
from webhook.kube.editor import Editor
from webhook.kube.objects import Object, list_at, name_of, text_at
from webhook.kube.pods import total_requested
from webhook.policy.policy_set import PolicySet
from webhook.record import resource
from webhook.record.authorship import Authorship
from webhook.record.format import is_our_annotation

_TOTALS = ("cpu", "memory", "gpus")


class _Side(NamedTuple):
    """What one set of policies makes of a workload."""

    outcome: Outcome
    parts: list[inputs.Part]
    pod_sets: list[PodSet]
    inventory: Matcher

    @classmethod
    def of(cls, outcome: Outcome, policies: PolicySet, known: families.Table) -> "_Side":
        parts = [] if outcome.problems else inputs.parts_of(outcome.result, known)
        pod_sets = [pod_set for part in parts for pod_set in known.every_pod_set(part.content)]
        for part in parts:
            if kind := known.find(part.content):
                pod_sets += kind.unpatched(part.content)
        return cls(outcome, parts, pod_sets, Matcher(policies, outcome.namespace))

    def total(self, name: str) -> str:
        """Spell a sum that the `workload` caps bound."""
        total = verify.total_of(verify.parts_of(self.pod_sets, name, self.inventory))
        return "no limit" if total == math.inf else quantity.readable(name, int(total))

    def requests(self, roles: set[str]) -> Counter[str]:
        """Sum the requests of the pods in `roles`. One that is no node counts only if a policy has its section."""
        total: Counter[str] = Counter()
        for pod_set in self.pod_sets:
            if faults_in(pod_set) or pod_set.role not in roles:
                continue
            for name in ("cpu", "memory"):
                total[name] += pod_set.pods.now * total_requested(pod_set.pod["spec"], name)
            total["gpus"] += pod_set.pods.now * holding.total(pod_set.pod, self.inventory)
        return total


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@options.files
@options.namespace()
@click.option(
    "--from-cluster",
    is_flag=True,
    help="Use the cluster's namespace labels, and on both sides its policies that neither OLD nor NEW has.",
)
@options.namespace_labels
@options.kubeconfig
@options.context
@options.output()
def command(
    old: Path,
    new: Path,
    files: tuple[str, ...],
    namespace: str | None,
    namespace_labels: dict[str, str] | None,
    output: str,
    from_cluster: bool,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show what going from the OLD policy folder to the NEW would do to these workloads.

    Each is judged as if created anew. The totals are requests times replicas, with no change for what is refused.
    Exits 1 if anything becomes refused.

    \b
    Examples:
      raypolicy diff main/policies branch/policies workloads/
      kubectl get rayclusters -A -o yaml | raypolicy diff main/policies branch/policies -
      raypolicy diff main/team.yaml branch/team.yaml workloads/ --from-cluster
    """
    manifests = inputs.read_manifests(files)
    # A policy that only one side has is added or removed by the change, so the cluster must not lend it to the other.
    old_source = Source(old, from_cluster, kubeconfig, namespace_labels, left_out=new, context=context)
    new_source = Source(new, from_cluster, kubeconfig, namespace_labels, left_out=old, context=context)
    sides = [source.load(manifest.content for manifest in manifests) for source in (old_source, new_source)]
    default = old_source.default_namespace()
    known = _table_of_both(*sides).reading(sides[1].store, namespace or default)
    workloads: list[Object] = []
    sums: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for manifest in track(_without_what_others_made(manifests, known), "Comparing"):
        authored = inputs.with_parts_edited(manifest.content, lambda part: _as_authored(part, known), known)
        before, after = (_Side.of(inputs.decide_on(authored, one, namespace, default), one, known) for one in sides)
        if roles := {pod.role for pod in (*before.outcome.pods, *after.outcome.pods)}:
            workloads.append(_compare(manifest, before, after, known))
            sums[0].update(before.requests(roles))
            # A refusal saves nothing: what runs goes on running, and its author will ask again.
            sums[1].update((before if after.outcome.problems else after).requests(roles))
    spelled = {name: [quantity.spell(name, total[name]) for total in sums] for name in _TOTALS}
    if output == "json":
        print_json({"workloads": workloads, "totals": {name: {"old": a, "new": b} for name, (a, b) in spelled.items()}})
    else:
        _print(workloads)
        rows = (
            (
                name,
                *(quantity.readable(name, total[name]) for total in sums),
                _signed(name, sums[1][name] - sums[0][name]),
            )
            for name in _TOTALS
        )
        table(("requested", "old", "new", "change"), rows)
    if any(workload["result"] == "becomes refused" for workload in workloads):
        sys.exit(1)


def _table_of_both(old: PolicySet, new: PolicySet) -> families.Table:
    """Return the kinds of the new policies, and those whose declaration the change removes."""
    removed = [one for one in old.kinds.added if group_and_kind(one["spec"]["resource"]) not in new.kinds.kinds]
    return families.table(new.kinds.with_added(removed))


def _without_what_others_made(manifests: list[Manifest], known: families.Table) -> list[Manifest]:
    """Drop each object whose owner is among the manifests, so that a workload counts once."""

    def key(manifest: Manifest, named: Object) -> tuple[str, ...]:
        name = text_at(named, "name") or name_of(named)
        return text_at(manifest.content, "metadata", "namespace"), text_at(named, "kind"), name

    makers = (one for one in manifests if known.find(one.content) or known.wrapped_in(one.content))
    present = {key(manifest, manifest.content) for manifest in makers}
    owners = (list_at(manifest.content, "metadata", "ownerReferences") for manifest in manifests)
    rest = (made for made, own in zip(manifests, owners, strict=True) if not present & {key(made, one) for one in own})
    return [made for made in rest if not _is_general_part(made.content, known)]


def _is_general_part(content: Object, known: families.Table) -> bool:
    found = known.find(content) or known.pod_set_of(content)
    return bool(found and found.family.is_general and concern.is_part(content, known))


def _as_authored(content: Object, known: families.Table) -> Object:
    """Return a live object without raypolicy's changes, which would otherwise stand under both sets of policies."""
    if kind := known.find(content):
        content = resource.as_authored(content, kind)
    editor = Editor(content)
    for pod_set in known.every_pod_set(content):
        if faults_in(pod_set) or pod_set.is_generated:
            continue
        authorship = Authorship.read(pod_set)
        unpatched = authorship.with_copied_annotations_only()
        if not pod_set.is_template:
            return unpatched.pod
        if authorship.authored.is_generated:
            editor.remove(pod_set.path, keep=len(pod_set.path) - 1)
        else:
            unpatched.store(editor)
    return editor.document


def _compare(manifest: Manifest, before: _Side, after: _Side, known: families.Table) -> Object:
    old, new = before.outcome, after.outcome
    changes, totals = [], {}
    if new.problems:
        result = "stays refused" if old.problems else "becomes refused"
    elif old.problems:
        result = "becomes accepted"
    else:
        changes = _changes(before, after, known)
        totals = {name: {"old": before.total(name), "new": after.total(name)} for name in verify.TOTALS}
        result = "changes" if changes else "same"
    place = {"object": manifest.title, "file": manifest.file, "line": manifest.line_of(), "namespace": old.namespace}
    audit = [finding for finding in new.audit if finding not in old.audit]
    return place | {"totals": totals, "result": result, "changes": changes, "refused": new.problems, "audit": audit}


def _changes(before: _Side, after: _Side, known: families.Table) -> list[Object]:
    found: list[Object] = []
    if before.outcome.namespace != after.outcome.namespace:
        found.append({"pod": "", "field": "namespace", "old": before.outcome.namespace, "new": after.outcome.namespace})
    for old, new in zip(before.parts, after.parts, strict=True):
        for pod, field, was, now, _ in differences.between(old.content, new.content, known):
            if not is_our_annotation(field):
                found.append({"pod": new.titled(pod), "field": field, "old": was, "new": now})
    return found


def _signed(name: str, change: int) -> str:
    return "-" if change == 0 else "+-"[change < 0] + quantity.readable(name, abs(change)).replace("about ", "")


def _print(workloads: list[Object]) -> None:
    for workload in workloads:
        if workload["result"] == "same" and not workload["audit"]:
            continue
        heading(f"{workload['object']} in namespace {workload['namespace']} ({workload['file']}): {workload['result']}")
        rows = list(map(change_row, workload["changes"]))
        if rows:
            table(("pod", "field", "old", "new"), rows, indent=2)
        for name, total in workload["totals"].items():
            if total["old"] != total["new"]:
                say(f"  {name} at most, in all: from {total['old']} to {total['new']}")
        for note in (*workload["refused"], *(f"audit: {finding}" for finding in workload["audit"])):
            say(f"  {note}")
        say()
    results = Counter(workload["result"] for workload in workloads)
    say(f"Workloads: {', '.join(f'{number} {result}' for result, number in sorted(results.items())) or 'none'}\n")
