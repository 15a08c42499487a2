"""Renders one template of a Ray resource, through the same mutations as a pod."""

from dataclasses import dataclass

from webhook.engine import inheritance, render, updates
from webhook.engine.inheritance import Inheritance
from webhook.engine.matching import Matcher
from webhook.engine.outcome import Outcome
from webhook.kube.objects import Object, map_at
from webhook.kube.record import PREFIX, Record
from webhook.mutations import identity
from webhook.mutations.pod import RayPod
from webhook.policy.annotations import asked_in
from webhook.ray.targets import HEAD, Target


@dataclass(frozen=True)
class TemplateRenderer:
    matcher: Matcher
    inheritance: Inheritance
    # Without it, a template is checked and gets only the resource's annotations.
    write: bool
    is_owned: bool
    # Whether the stored resource is a cluster whose autoscaler has its RoleBinding already.
    is_autoscaling: bool
    # Whether the update comes from a manifest, as opposed to an edit of the live object.
    is_applied: bool

    def render(self, outcome: Outcome, target: Target, old: Target | None) -> Object:
        """The group as it should be stored. `old` is the stored group that it replaces."""
        document: Object = target.document
        if faults := render.faults_in(target):
            match = render.match_target(self.matcher, target, self.inheritance.asked_of(target, target.pod))
            render.report_faults(outcome, target, match, faults)
            return document
        incoming = render.open_pod(target)
        carried = incoming.stored_record()
        keeps_carried = self.is_owned or (old is None and not self.write)
        pod = self._starting_point(target, old, carried, keeps_carried=keeps_carried)
        own = asked_in(pod.pod)
        copies = self.inheritance.copies_for(target, own)
        asked = own | copies
        match = render.match_target(self.matcher, target, asked)
        # An opt-out on the resource has to be written down, or the template's own annotations would opt its pods in.
        if not match.policies and not (
            match.intent.opted_out and render.match_target(self.matcher, target, own).policies
        ):
            render.report(outcome, target, match)
            is_up_to_date = old is None and (carried is None or carried.asked == asked)
            return document if keeps_carried or is_up_to_date else pod.original

        render.resume(pod, carried if keeps_carried else None, asked)
        for short, text in copies.items():
            pod.set(f"annotations.{PREFIX}{short}", text, inheritance.CAUSE)
        written = pod if self.write else pod.fork()
        if match.policies:
            render.mutate(pod, self.matcher, match)
            pod.problems += self.inheritance.unknown_groups(own)
        if written.document != pod.original:
            render.write_record(written, asked)
        render.report(outcome, target, match, pod)
        # Taking changes back and making them again may reorder a list, which is no reason to patch.
        is_same = carried and written.stored_record() == carried and all(map(incoming.holds, carried.changes))
        return document if is_same else written.document

    def _starting_point(
        self, target: Target, old: Target | None, carried: Record | None, *, keeps_carried: bool
    ) -> RayPod:
        pod = render.open_pod(target)
        if not keeps_carried:
            stored = updates.record_of(old) if old else None
            updates.take_back(pod, updates.changes_to_take_back(pod, carried, stored, is_applied=self.is_applied))
        elif carried and not self.is_owned:
            pod.adopt(change for change in carried.changes if render.is_annotation(change.field))
            pod.undo()
        pod = render.open_pod(target._replace(document=pod.document))
        if old and old.role == HEAD and self.is_autoscaling:
            pod.bound_account = identity.account_in(map_at(old.pod, "spec"))
        return pod
