"""Carries out the update rule for each group of a workload, and renders the groups of a new workload."""

from dataclasses import dataclass
from functools import partial

from webhook.authorship import Authorship, applies
from webhook.engine.matching import Match
from webhook.engine.outcome import Outcome
from webhook.engine.workloads import update_rule
from webhook.engine.workloads.templates import Rendering, TemplateRenderer
from webhook.engine.workloads.update import Update
from webhook.engine.workloads.update_rule import Compare, Keep, Render
from webhook.families.base import PodSet, faults_in
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Object
from webhook.notes import Note
from webhook.record import has_record
from webhook.text import listed


@dataclass(frozen=True)
class GroupUpdater:
    """Keeps or renders one group at a time, and reports each rendered group to the outcome."""

    outcome: Outcome
    renderer: TemplateRenderer

    def decide(self, pod_set: PodSet, old: PodSet | None) -> Object:
        """Return the group to store. `old` is the stored group that the incoming group replaces."""
        arrived: Object = pod_set.document
        faults, old_faults = faults_in(pod_set), old and faults_in(old)
        if old and (faults or old_faults) and normalized(old.pod) == normalized(pod_set.pod):
            return arrived
        if faults:
            self.outcome.report(pod_set, self.renderer.match(pod_set), faults=faults)
            return arrived
        update = self.renderer.update
        if old is None or old_faults or update is None:
            bound_account = pod_set.family.bound_account(old, update.old) if old and update else None
            return self._accept(pod_set, self.renderer.render(Authorship.read(pod_set), None, bound_account))
        stored = Authorship.read(old)
        # We leave this template alone, so we do not restore selector entries that may have been Kueue's.
        if stored.kueue_additions.doubtful and not (
            stored.record or has_record(pod_set.pod) or _concerns_us(self.renderer.match(pod_set))
        ):
            return arrived
        return self._decide_update(pod_set, stored, update)

    def _decide_update(self, pod_set: PodSet, stored: Authorship, update: Update) -> Object:
        is_plain_manifest = update.is_applied and not applies.is_rendered_manifest(self.outcome.original)
        incoming = Authorship.read_update(pod_set, stored, is_applied=is_plain_manifest)
        stored, incoming, guessed = stored.resolve_kueue_entries(incoming, update.old)
        if guessed and not update.is_suspended:
            stays = f"what Kueue may have added stays: {listed(entry.name for entry in guessed)}."
            self._warn(pod_set, f"{stays} If you meant to remove any of it, do so while the workload is not admitted.")
        render = partial(
            self.renderer.render, incoming, stored, pod_set.family.bound_account(stored.pod_set, update.old)
        )
        match update_rule.judge(stored, incoming, update, lambda: self.renderer.plan(pod_set)):
            case Render():
                return self._accept(pod_set, render())
            case Keep(kept):
                return kept
            case Compare(kept, "refresh"):
                rendering = render()
                # A new record alone, such as one with a renamed policy, is not worth a restart.
                versions = (pod_set._replace(document=group) for group in (kept, rendering.group))
                is_current = update_rule.differ_in_record_only(*versions)
                return self._accept(pod_set, rendering._replace(group=kept) if is_current else rendering)
            case Compare(kept, _):
                if (rendering := render()).was_current:
                    return self._accept(pod_set, rendering)
                self._warn(pod_set, "it was rendered under other policies, so the stored template stays.")
                return kept

    def _accept(self, pod_set: PodSet, rendering: Rendering) -> Object:
        self.outcome.report(pod_set, rendering.match, rendering.pod)
        return rendering.group

    def _warn(self, pod_set: PodSet, text: str) -> None:
        self.outcome.warnings.append(Note(text).under(pod_set.title, pod_set.path))


def _concerns_us(match: Match) -> bool:
    return bool(match.policies or match.warnings)
