"""Finds what today's policies would do to a live workload: on a refresh, to its next pod, and to its namespace."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from webhook import families, stand_ins
from webhook.cluster import installation
from webhook.cluster.api import FORBIDDEN, ClusterError
from webhook.cluster.installation import Installation
from webhook.diagnosis.reader import Reader, Relayed
from webhook.diagnosis.survey import Survey
from webhook.engine import OFFLINE, decide, differences, growth
from webhook.engine.decision import UNDER_EXCEPTION
from webhook.engine.differences import Difference
from webhook.engine.outcome import Audit, Outcome
from webhook.engine.update import with_refresh
from webhook.files.source import InputError
from webhook.kinds import BUNDLED, PLAIN_POD, Family
from webhook.kinds.pod_sets import PodSet, faults_in
from webhook.kube.objects import Object, dig, key_of, list_at, map_at
from webhook.kube.pods import default_limits_in
from webhook.notes import Cause
from webhook.policy.annotations import REFRESH
from webhook.policy.policy_set import PolicySet
from webhook.record.authorship import Authorship
from webhook.record.format import has_record, is_our_annotation
from webhook.text import listed

# One of raypolicy's warnings, as the API server quotes it in the Warning header, but for the answer to the refresh.
_WARNING = re.compile(rf'"raypolicy: (?!{re.escape(Cause.of_annotation(REFRESH))})((?:[^"\\]|\\.)*)"')
_EXCEPTION = re.compile(f"{UNDER_EXCEPTION} ([^,]+),")
_DENIED = 'raypolicy.dev" denied the request: '


class Preview(NamedTuple):
    """What a refresh of one workload would do."""

    policy: Literal["current", "outdated", "refused", "unknown"]
    changes: tuple[Difference, ...] = ()
    refusal: str | None = None
    warnings: tuple[str, ...] = ()
    # By policy. It is None if the policies could not be read.
    audits: dict[str, Audit] | None = None
    # The groups to be changed that raypolicy never admitted, or that have lost its changes since.
    unpatched: tuple[str, ...] = ()

    @property
    def exceptions(self) -> list[str]:
        """The exceptions that it runs under, each with its end."""
        return [found[1] for warning in self.warnings if (found := _EXCEPTION.match(warning))]

    @property
    def lack(self) -> str:
        """The sentence that says what an outdated workload lacks."""
        if not self.unpatched:
            return f"today's policies would change {listed(dict.fromkeys(change.field for change in self.changes))}."
        fields = dict.fromkeys(change.field for change in self.changes if change.pod in self.unpatched)
        why = "it was applied before its policy, or while raypolicy was switched off or down"
        return f"raypolicy's changes are missing from {listed(self.unpatched)} ({listed(fields)}): {why}."


class Previewer:
    """Judges by the given policies or the cluster's, and by a dry run if the cluster's cannot be read."""

    def __init__(self, reader: Reader, given: PolicySet | None) -> None:
        self.reader, self.are_given = reader, given is not None
        # To someone with rights in one namespace the install is closed, which matters only if the dry run fails too.
        self.installed = installed = Installation.among(reader.quiet().everywhere(installation.WHAT, installation.PATH))
        # None if they can be neither read nor were given.
        self.policies = given
        # Why the cluster's cannot be read, and why each of those that are not in force is not.
        self.failure: ClusterError | InputError | None = None
        self.broken: Sequence[str] = ()
        if given is None and installed and installed.config_map:
            try:
                served = installed.read(reader.api)
                self.policies, self.broken = served.policies, served.broken
            except (ClusterError, InputError) as error:
                self.failure = error
        self.kinds = self.policies.kinds if self.policies else BUNDLED
        self.table = families.table(self.kinds).reading(reader.store, "")
        self._mode = OFFLINE
        if installed:
            self._mode = OFFLINE._replace(
                writes_templates=installed.writes_templates,
                trusted_operators=installed.trusted_operators,
                controllers=installed.controllers,
            )

    def preview(self, resource: Object) -> Preview:
        """Compare a workload, or a stand-in's real object, with what a refresh would make of it.

        A plain pod is compared with the one that its author would get today.
        """
        if stand_ins.is_stand_in(resource):
            if (real := Relayed(self.reader).real_of(resource)) is None:
                return Preview("unknown")
            resource = real
        namespace, is_pod = key_of(resource)[0], resource["kind"] == "Pod"
        if self._is_never_sent(resource):
            return Preview("current", audits={})
        if self.policies is None:
            return Preview("unknown") if is_pod else self._dry_run(resource)
        if is_pod:
            authored = Authorship.read(self.table.pod_set_as_made(resource)).with_copied_annotations_only().pod
            outcome = decide(authored, self.policies, namespace)
        else:
            mode = self._mode._replace(trusted_operators=(), controllers=None, default_limits=self._default_limits)
            outcome = decide(with_refresh(resource), self.policies, namespace, mode, old=resource, is_preview=True)
        if outcome.problems:
            exceptions = tuple(filter(_EXCEPTION.match, outcome.warnings))
            return Preview("refused", refusal=outcome.refusal, warnings=exceptions, audits=outcome.audit_by_policy)
        # The answer to the refresh itself is no news of the workload.
        warnings = [note for note in outcome.notices if is_pod or note.annotation != REFRESH]
        return self._compared(resource, outcome.result, warnings)._replace(audits=outcome.audit_by_policy)

    def repair_of(self, workload: Object) -> str:
        """Return the command that brings a workload up to date, or the advice if there is none."""
        namespace, name = key_of(workload)
        if (kind := self.table.find(workload)) is None or kind.is_fixed:
            return f"Delete the {workload['kind']} and create it again, as Kubernetes lets nobody change its pods."
        group = f".{kind.resource.group}" if kind.family.title != kind.resource.kind and kind.family.is_general else ""
        target = f"-n {namespace} {workload['kind'].lower()}{group}/{name}"
        return f'kubectl annotate --overwrite {target} {REFRESH}="$(date +%s)"'

    def above_bounds(self, workload: Object, survey: Survey) -> list[str]:
        """Word each bound that a workload's pods are above, as after a stricter policy or growth in an outage."""
        if self.policies is None or self._is_never_sent(workload):
            return []
        running = ((cluster, survey.pods_of(cluster)) for cluster in survey.clusters_of(workload))
        found = (growth.breaches(workload, cluster, pods, self.policies) for cluster, pods in running if pods)
        return list(dict.fromkeys(str(problem) for problems in found for problem in problems))

    def misplacement(self, workload: Object) -> str | None:
        """Word where a workload would be sent if it were created today, if that is not where the workload runs."""
        if self.policies is None or self._is_never_sent(workload) or self.table.kind_of(workload).is_finished(workload):
            return None
        if stand_ins.is_left_alone(workload) or stand_ins.has_role(workload, stand_ins.REAL):
            return None
        namespace = key_of(workload)[0]
        outcome = decide(workload, self.policies, namespace, may_move=True)
        said = f"it runs in namespace {namespace}, but belongs in {outcome.namespace} by {outcome.moved_by}"
        return f"{said}. A workload cannot be moved: create it again." if outcome.moved_by else None

    def refusal_of_new_pods(self, workload: Object, survey: Survey) -> str | None:
        """Return the first problem for which a workload's new pod would be refused, if there is one."""
        if self.policies is None or self._is_never_sent(workload):
            return None
        for cluster in survey.clusters_of(workload):
            if stand_ins.is_left_alone(cluster):
                continue
            owner = {key: cluster[key] for key in ("apiVersion", "kind")}
            for group in self.table.pod_sets_in(cluster):
                if faults_in(group) or group.family.is_general:  # A general pod is never sent.
                    continue
                metadata = map_at(group.pod, "metadata") | {"labels": group.labels, "ownerReferences": [owner]}
                pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": group.pod["spec"]}
                user = self._operator_of(group.family)
                if problems := decide(pod, self.policies, key_of(cluster)[0], self._mode, user=user).problems:
                    return problems[0]
        return None

    def replacement_of(self, pod: PodSet) -> Outcome:
        """Decide on a live pod as if whoever made it were to make it again. The policies must be known."""
        assert self.policies
        is_operators = any(map(pod.family.is_workload, list_at(pod.pod, "metadata", "ownerReferences")))
        user = self._operator_of(pod.family) if is_operators else ""
        return decide(pod.pod, self.policies, key_of(pod.pod)[0], self._mode, user=user)

    def _operator_of(self, family: Family) -> str:
        """Return a user that the install takes for a family's operator, or an empty text if it knows none."""
        found = self._mode.controllers.operators.get(family.name, ()) if self._mode.controllers else ()
        return next(iter([*found, *self._mode.trusted_operators]), "")

    @cached_property
    def _default_limits(self) -> dict[str, dict[str, int]]:
        if not (self.installed and self.installed.is_kept_by_replicas):
            return {}
        # Few namespaces have a LimitRange, so the lack of this right is not worth a warning.
        return default_limits_in(self.reader.quiet().namespaced("/api/v1", "limitranges") or ())

    def _is_never_sent(self, resource: Object) -> bool:
        """Whether the install leaves a workload out. Given policies are also a preview for a family that is off."""
        if (installed := self.installed) is None:
            return False
        family = kind.family if (kind := self.table.find(resource)) else PLAIN_POD
        served = [one.name for one in installed.families_among(self.kinds)]
        is_off = installed.config_map and family.name not in served and not self.are_given
        return bool(is_off) or resource["metadata"]["namespace"] in installed.excluded_namespaces

    def _dry_run(self, resource: Object) -> Preview:
        metadata = resource["metadata"]
        path = f"{self.table.kind_of(resource).resource.path(metadata['namespace'])}/{metadata['name']}"
        value = dig(with_refresh(resource), ("metadata", "annotations", REFRESH))
        patch = {"metadata": {"annotations": {REFRESH: value}}}
        try:
            refreshed, warnings = self.reader.api.request("PATCH", path, patch, {"dryRun": "All"})
        except ClusterError as error:
            if error.status in (400, FORBIDDEN) and _DENIED in str(error):
                return Preview("refused", refusal=str(error).partition(_DENIED)[2])
            return self._unknown(f"a dry run of a refresh failed: {error}")
        # The webhook answers every refresh with a warning.
        if "raypolicy: " not in warnings:
            return self._unknown("raypolicy did not answer a dry run of a refresh")
        unquoted = [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(warnings)]
        return self._compared(resource, refreshed, unquoted)

    def _unknown(self, cause: str) -> Preview:
        reason = f"they cannot be read from the install, and {cause}. Give --policies."
        self.reader.unread.setdefault("the cluster's policies", reason)
        return Preview("unknown")

    def _compared(self, resource: Object, refreshed: Object, warnings: Iterable[str]) -> Preview:
        changes = tuple(differences.between(resource, refreshed, self.table))
        if resource["kind"] == "Pod" and all(is_our_annotation(change.field) for change in changes):
            changes = ()
        changed = {change.pod for change in changes}
        groups = (group for group in self.table.every_pod_set(resource) if group.title in changed)
        # The pod that starts a job has a record only if something in it changes.
        unpatched = tuple(
            one.title for one in groups if differences.lost_changes(one) or (one.is_node and not has_record(one.pod))
        )
        return Preview("outdated" if changes else "current", changes, warnings=tuple(warnings), unpatched=unpatched)
