"""Decides on each group of a Ray resource: whether it is kept or rendered, and what is then stored."""

from dataclasses import dataclass

from webhook.authorship import Authorship, applies
from webhook.engine import updates
from webhook.engine.matching import Match
from webhook.engine.outcome import Outcome
from webhook.engine.templates import Rendering, TemplateRenderer
from webhook.engine.updates import Update
from webhook.kube.meaning import meaning
from webhook.kube.objects import Object, dig, map_at
from webhook.kube.pods import account_in
from webhook.notes import Note
from webhook.ray.fields import faults_in
from webhook.ray.targets import HEAD, Target
from webhook.record import is_marked
from webhook.text import listed


@dataclass(frozen=True)
class GroupJudge:
    """Reports each group that it renders to the outcome."""

    outcome: Outcome
    renderer: TemplateRenderer

    def decide(self, target: Target, old: Target | None) -> Object:
        """The group as it should be stored. `old` is the stored group that it replaces."""
        arrived: Object = target.document
        faults, old_faults = faults_in(target), old and faults_in(old)
        if old and (faults or old_faults) and meaning(old.pod) == meaning(target.pod):
            return arrived
        if faults:
            self.outcome.report(target, self.renderer.match(target), faults=faults)
            return arrived
        update = self.renderer.update
        if old is None or old_faults or update is None:
            return self._accept(target, self.renderer.render(Authorship.read(target), None, self._bound_account(old)))
        stored = Authorship.read(old)
        # We leave this template alone, so we do not restore selector entries that may have been Kueue's.
        if stored.kueues.doubtful and not (
            stored.record or is_marked(target.pod) or _concerns_us(self.renderer.match(target))
        ):
            return arrived
        return self._decide_update(target, stored, update)

    def _decide_update(self, target: Target, stored: Authorship, update: Update) -> Object:
        is_plain_manifest = update.is_applied and not applies.is_rendered_manifest(self.outcome.original)
        incoming = Authorship.read_update(target, stored, is_applied=is_plain_manifest)
        if stored.kueues.doubtful:
            stored, incoming = self._settle_doubts(stored, incoming, update)
        keep, unless_current = updates.judge(stored, incoming, update)
        if keep is not None and update.flips_suspend:
            kept = target._replace(document=keep)
            keep = None if updates.drops_enforced_value(stored, kept, self.renderer.plan(target)) else keep
        if keep is not None and not (unless_current or update.is_refresh):
            return keep
        rendering = self.renderer.render(incoming, stored, self._bound_account(stored.target))
        if keep is not None and update.is_refresh:
            # A new record alone, such as one with a renamed policy, is not worth a restart.
            is_current = updates.differ_in_record_only(
                target._replace(document=keep), target._replace(document=rendering.group)
            )
            return self._accept(target, rendering._replace(group=keep) if is_current else rendering)
        if keep is None or rendering.was_current:
            return self._accept(target, rendering)
        self._warn(target, "it was rendered under other policies, so the stored template stays.")
        return keep

    def _settle_doubts(self, stored: Authorship, incoming: Authorship, update: Update) -> tuple[Authorship, Authorship]:
        previous = applies.last_applied_template(update.old, incoming.target)
        settled, incoming = stored.settled_by(incoming, previous)
        guessed = settled.kueues.certain[len(stored.kueues.certain) :]
        if guessed and previous is None and not update.is_suspended:
            self._warn(
                incoming.target,
                f"what Kueue may have added stays: {listed(entry.name for entry in guessed)}. "
                "If you meant to remove any of it, do so while the workload is not admitted.",
            )
        return settled, incoming

    def _bound_account(self, old: Target | None) -> str | None:
        """The account that a stored cluster's autoscaler has its RoleBinding for."""
        update = self.renderer.update
        if old and update and old.role == HEAD and dig(update.old, ("spec", "enableInTreeAutoscaling")):
            return account_in(map_at(old.pod, "spec"))
        return None

    def _accept(self, target: Target, rendering: Rendering) -> Object:
        self.outcome.report(target, rendering.match, rendering.pod)
        return rendering.group

    def _warn(self, target: Target, text: str) -> None:
        self.outcome.warnings.append(Note(text).under(target.title, target.path))


def _concerns_us(match: Match) -> bool:
    return bool(match.policies or match.warnings)
