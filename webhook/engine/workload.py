"""Decides on one workload: first its own fields, then each template, and then its totals."""

from collections.abc import Callable

from webhook import families
from webhook.engine import growth, needs, operators, render, verify
from webhook.engine.groups import UpdateRule
from webhook.engine.inheritance import Inheritance
from webhook.engine.match import Matcher
from webhook.engine.outcome import Outcome, PodReport
from webhook.engine.request import Mode, Request
from webhook.engine.template import Templates, Verdict
from webhook.engine.update import QUEUE_NAMES, Edit, Update, differ
from webhook.kinds.pod_sets import WORKLOAD, PodSet
from webhook.kinds.workload_kind import WorkloadKind, as_texts
from webhook.kube.editor import Editor
from webhook.kube.fields import Field
from webhook.kube.objects import Object, labels_of
from webhook.kube.store import KUEUE
from webhook.mutations.workload import WorkloadUnderEdit
from webhook.notes import Cause, Note
from webhook.policy.annotations import REFRESH, WORKLOAD_NAMES, Key, keys_for_starter, near_misses
from webhook.policy.plan import Plan
from webhook.rank import Rank
from webhook.record import kueue
from webhook.record.format import PREFIX, has_record
from webhook.record.resource import PRIORITY, QUEUE, can_open
from webhook.record.rewrite import was_rendered
from webhook.text import listed


class Workload:
    """One workload that is being created or updated. What is decided goes to the outcome."""

    def __init__(
        self, outcome: Outcome, matcher: Matcher, request: Request, kind: WorkloadKind, *, is_wrapped: bool = False
    ) -> None:
        """`is_wrapped` says that the workload is inside an AppWrapper, which has the queue."""
        self._outcome, self._matcher, self._request, self._kind = outcome, matcher, request, kind
        self._is_wrapped = is_wrapped
        self._incoming, self._old = outcome.original, None
        if request.old:
            self._old = request.old | {"kind": outcome.original["kind"]}
            self._incoming = outcome.result = kind.with_dropped_changes(outcome.original, self._old)
        self._read(self._incoming)

    def _read(self, workload: Object) -> None:
        catalog, self._update = self._matcher.catalog, None
        self._inheritance = Inheritance(workload, self._kind, catalog)
        if self._old:
            stored = Inheritance(self._old, self._kind, catalog)
            self._update = Update(stored, self._inheritance, self._request, self._matcher.table)

    def decide(self) -> None:
        """Patch the workload, and then check what no single template shows."""
        if self._has_own_settings():
            self._decide_with_own_fields()
        else:
            self._decide_templates()
            self._check_totals_of_part()
        if self._update and not self._outcome.problems:
            self._check_added_pods(self._update)
        self._check_unpatched()
        self._check_types()
        self._check_kueues_place()
        self._check_needs()
        if self._old:
            self._outcome.result = self._kind.after_admission(self._outcome.result)

    def _has_own_settings(self) -> bool:
        """Whether anything bears on the workload's own fields. For most workloads nothing does."""
        workload, old, annotations = self._incoming, self._old, self._inheritance.annotations
        is_set = any(WORKLOAD in policy.roles for policy in self._matcher.covering)
        if not (is_set or annotations.keys() & QUEUE_NAMES or has_record(workload) or has_record(old or {})):
            return False
        if not self._kind.family.admits_workloads:
            self._outcome.warnings += render.idle_workload_settings(self._kind.family, annotations)
        return verify.has_own_fields(workload, self._kind) and (old is None or can_open(old, self._kind))

    def _decide_with_own_fields(self) -> None:
        outcome, match = self._outcome, self._matcher.match_workload(self._inheritance)
        plan = self._matcher.plan_workload(match)
        # The queue comes first, as a queued workload's records note what Kueue will find.
        draft = self._own_fields(plan)
        outcome.result = draft.finished()
        marked = self._kind.with_queue_on_pods(outcome.result) if draft.cause_of(QUEUE, PRIORITY) else outcome.result
        if marked is not outcome.result:
            outcome.result = marked
            self._read(marked)
        if update := self._update:
            update.read_suspension(outcome.result)
        self._decide_templates()
        if plan.caps and not outcome.problems:
            stored = self._with_sizes(update.old.workload) if update and not update.is_refresh else None
            draft.problems += verify.total_problems(self._with_sizes(outcome.result), stored, plan)
        problems = [problem.under(WORKLOAD) for problem in draft.problems]
        if update is None or update.is_refresh or update.edits_queue or problems:
            report = (WORKLOAD, "", labels_of(outcome.result), match.intent, match.policies, draft.changes)
            outcome.pods.append(PodReport(*report, problems, match.subject))
        outcome.problems += problems
        outcome.warnings += [warning.under(WORKLOAD) for warning in draft.warnings]

    def _own_fields(self, plan: Plan) -> WorkloadUnderEdit:
        """Set the workload's own fields at creation and on a refresh. They stay through any other update."""
        draft, stored, update = render.open_workload(self._incoming, self._kind), None, self._update
        if update is None:
            draft.take_back_all_but(())
        else:
            stored = render.open_workload(update.old.workload, self._kind)
            draft.carry_over(stored, update.new_applies, is_applied=update.is_applied)
            if update.is_refresh:
                # A live workload never gains a queue, and keeps what its queue needs.
                needed = draft.needed_by_kueue if draft.get(QUEUE) else ()
                draft.take_back_all_but((QUEUE, PRIORITY, *draft.suspensions, *needed))
        # What a setting or a deadline is compared with, unless all is decided afresh.
        standing = stored if update and not update.is_refresh else None
        for field, setting in draft.settings_in(plan).items():
            if standing is None or (setting.rank is Rank.OVERRIDE and draft.get(field) != standing.get(field)):
                draft.offer(field, setting)
        draft.make_valid()
        if update is None and not self._is_wrapped:
            draft.enqueue(plan, self._has_kueue)
        elif update and stored and (update.is_refresh or update.edits_queue):
            draft.requeue(plan, stored, self._has_kueue, is_waiting=update.is_waiting, is_edited=update.edits_queue)
        if standing is None:
            for key, rank, problem in plan.unfilled:
                label = QUEUE if key == "queue" else PRIORITY
                if rank > draft.writer(key if isinstance(key, Field) else label):
                    draft.problems.append(problem)
            draft.warnings += plan.warnings
        draft.problems += verify.queue_problems(draft, stored, plan) + verify.deadline_problems(draft, standing, plan)
        # The operator may not hand a schedule's labels on to its jobs.
        if not (self._inheritance.is_owned and self._matcher.believes_owner):
            draft.problems += verify.label_problems(draft, standing, plan)
        return draft

    def _has_kueue(self) -> bool:
        controllers = self._request.mode.controllers
        return bool(controllers and controllers.kueue) or not self._matcher.store.missing([KUEUE])

    def _decide_templates(self) -> None:
        outcome, update, pod_sets = self._outcome, self._update, self._inheritance.pod_sets
        workload, editor = outcome.result, Editor(outcome.result)
        outcome.warnings += near_misses(workload)
        for pod_set in pod_sets:
            outcome.warnings += [note.under(pod_set.title, pod_set.path) for note in near_misses(pod_set.pod)]
        is_trusted = self._request.mode.writes_templates and operators.makes_part(self._request, workload, self._kind)
        if is_trusted:
            pod_sets = [pod_set for pod_set in pod_sets if not operators.is_settled(pod_set)]

        mode, has_queue = self._request.mode, kueue.has_queue(workload)
        templates = Templates(self._matcher, self._inheritance, mode, has_queue, update, self._is_wrapped)
        rule = UpdateRule(templates, update) if update else None

        def decide(pod_set: PodSet, old: PodSet | None) -> Verdict:
            verdict = rule.decide(pod_set, old) if rule and old else templates.render_new(pod_set)
            outcome.warnings += [Note(text).under(pod_set.title, pod_set.path) for text in verdict.warnings]
            outcome.problems += [problem.under(pod_set.title, pod_set.path) for problem in verdict.problems]
            if verdict.match:
                outcome.report(pod_set, verdict.match, verdict.pod, verdict.faults)
            return verdict

        edits: list[Edit] = []
        for pod_set in pod_sets:
            old = update.old_groups.get(pod_set.key) if update else None
            verdict = decide(pod_set, old)
            new = pod_set.with_document(verdict.group)
            if new.document != pod_set.document:
                new.store(editor)
                outcome.result = editor.document
            # A group that is kept has no match. An edit of one that was never ours is not ours to warn of.
            if old and verdict.match and (verdict.match.policies or was_rendered(old)) and differ(old, new):
                edits.append((old, new))
        if is_trusted and not outcome.pods:
            return
        if not update or outcome.pods or update.edits_annotations:
            self._check_annotations(workload)
        edits += self._decide_starter(workload, editor, lambda new, old: decide(new, old).group)
        if update and not outcome.problems:
            self._tell_consequence(update, edits, has_new_own_fields=workload is not self._incoming)

    def _decide_starter(
        self, workload: Object, editor: Editor, decide: Callable[[PodSet, PodSet | None], Object]
    ) -> list[Edit]:
        """Decide on the pod that only starts the job."""
        outcome, old = self._outcome, self._old
        starter_class = families.code_of(self._kind.family).starter
        starter = starter_class(self._kind, workload) if starter_class else None
        keys = [] if starter and starter.has_pod else keys_for_starter(workload)
        if keys and keys != keys_for_starter(old) and not self._inheritance.is_owned:
            role = Key.parse(keys[0].removeprefix(PREFIX)).scope
            outcome.warnings.append(Note(f"no effect, as this resource has no {role} pod: {listed(keys)}."))
        if starter and not self._inheritance.is_owned:
            outcome.warnings += starter.idle_sections(outcome.policies)
        if not (starter and starter.is_of_interest(old, self._matcher.covering, self._matcher)):
            return []
        edit = starter.render(editor, old, decide, outcome.warnings)
        if editor.document != outcome.result:
            outcome.result = editor.document
        return [edit] if edit and differ(*edit) else []

    def _tell_consequence(self, update: Update, edits: list[Edit], *, has_new_own_fields: bool) -> None:
        if consequence := update.consequence_of(edits):
            text, can_fail_job = consequence
            # An author may do to a template what Kubernetes allows, but raypolicy's own patch must not end a run.
            if can_fail_job and (update.is_refresh or update.edits_annotations) and not self._request.is_preview:
                self._outcome.problems.append(Note(text))
            else:
                self._outcome.warnings.append(Note(text))
        elif update.asks_for_refresh:
            if self._inheritance.is_owned:
                said = "no effect on a resource that another one made. Refresh that one."
            elif edits or has_new_own_fields:
                said = "refreshed."
            else:
                said = "it is up to date, so nothing changes."
            cause = Cause.of_annotation(REFRESH)
            self._outcome.warnings.append(Note(f"{cause}: {said}", cause))

    def _check_annotations(self, workload: Object) -> None:
        outcome, annotations = self._outcome, self._inheritance.annotations
        if not self._inheritance.pod_sets:
            # A job may run on another workload's pods. It can still have a target namespace.
            labels = as_texts(labels_of(workload))
            match = self._matcher.match(annotations, ("",), labels)
            outcome.pods.append(PodReport("resource", "", labels, match.intent, match.policies, (), (), match.subject))
            used = {PREFIX + name for name in (*WORKLOAD_NAMES, "enabled", "policy")} | {*keys_for_starter(workload)}
            if idle := [PREFIX + short for short in annotations if PREFIX + short not in used]:
                outcome.warnings.append(Note(f"no effect, as this resource has no pod templates: {', '.join(idle)}."))
        if not self._inheritance.is_owned:
            outcome.warnings += self._inheritance.for_absent_workers()
        self._refuse_if_matched([problem.under("metadata") for problem in self._inheritance.problems()])

    def _check_totals_of_part(self) -> None:
        """Hold a part of another workload to its owner's totals, unless the owner's controller sends it."""
        outcome, request, matcher = self._outcome, self._request, self._matcher
        if not self._kind.is_part(self._incoming) or operators.makes_part(request, self._incoming, self._kind):
            return
        if not (self._old or request.mode.knows_operators):
            return  # A new part may then be from an operator.
        if outcome.problems or not growth.has_totals(matcher.covering):
            return
        plan = matcher.plan_workload(matcher.match_workload(self._inheritance))
        groups, stored = self._with_sizes(outcome.result), self._with_sizes(self._old) if self._old else None
        if stored is None or verify.raises_a_total(groups, stored, plan):
            starters = growth.starters_of(self._incoming, matcher)
            problems = verify.total_problems(groups + starters, stored and stored + starters, plan)
            outcome.problems += [problem.under(WORKLOAD) for problem in problems]

    def _check_added_pods(self, update: Update) -> None:
        """Refuse more pods of a model that is no longer allowed, as if that model had a total of none."""
        stored, matcher = update.old_groups, self._matcher
        grown = {one.key for one in self._inheritance.pod_sets if one.key in stored and one.outnumbers(stored[one.key])}
        if not (grown and growth.is_limited(matcher.covering)):
            return
        for group in self._with_sizes(self._outcome.result, matcher.without_bounds()):
            if group.key in grown:
                plan = matcher.plan(group, matcher.match_template(group, self._inheritance))
                self._outcome.problems += growth.of_retired_models(group, stored[group.key], plan)

    def _check_unpatched(self) -> None:
        stored = {pod_set.key: pod_set for pod_set in self._kind.unpatched(self._old)} if self._old else {}
        for pod_set in self._kind.unpatched(self._incoming):
            match = self._matcher.match_template(pod_set, self._inheritance)
            problems = verify.pod_set_problems(self._matcher, match, pod_set, stored.get(pod_set.key))
            self._outcome.problems += [problem.under(pod_set.title, pod_set.path) for problem in problems]

    def _check_types(self) -> None:
        """Refuse the workload's wrong types and negative counts, except those that are stored already."""
        faults = self._kind.faults_around_templates(self._incoming)
        stored = set(self._kind.faults_around_templates(self._old)) if faults and self._old else ()
        self._refuse_if_matched([Note(str(fault), path=fault.path) for fault in faults if fault not in stored])

    def _check_kueues_place(self) -> None:
        """Refuse what an author has put where Kueue's changes go, as no bound and no override reaches there."""
        request, written = self._request, self._kind.left_to_kueue(self._incoming)
        if not written or written == self._kind.left_to_kueue(self._old or {}):
            return
        if self._old and request.is_from_kueue:
            return
        # Where Kueue's account is not known, anyone may be Kueue, but only as far as Kueue would go.
        may_be_kueue = self._old and request.may_be_from_kueue(self._kind.family) and self._has_kueue()
        if not (may_be_kueue and all(map(kueue.has_only_kueue_fields, written))):
            said = "it has a patch of its pods under Kueue's name, which only Kueue may write."
            self._refuse_if_matched([Note(f"{said} Remove that, or give it another manager.")])

    def _check_needs(self) -> None:
        """Judge what the workload asks its framework for, unless an update leaves that and the templates alone."""
        outcome, asked = self._outcome, self._kind.needs(self._incoming)
        if not asked or outcome.problems or not outcome.matching(self._matcher):
            return
        rendered = {report.title for report in outcome.pods if report.role != WORKLOAD}
        if rendered or (self._old and asked != self._kind.needs(self._old)):
            notes = needs.check(asked, self._with_sizes(outcome.result), rendered, self._matcher)
            outcome.problems += notes.problems
            outcome.warnings += notes.warnings

    def _with_sizes(self, workload: Object, matcher: Matcher | None = None) -> list[PodSet]:
        """Return a workload's pod sets with the sizes that their pods get.

        Under `workloads: check` no template has those, so each is decided on as its pods will be.
        """
        pod_sets, matcher = self._kind.every_pod_set(workload), matcher or self._matcher
        if self._request.mode.writes_templates:
            return pod_sets + self._kind.unpatched(workload)
        templates = Templates(matcher, Inheritance(workload, self._kind, matcher.catalog), Mode())
        starter = families.code_of(self._kind.family).starter
        renders_starter = starter and starter(self._kind, workload).is_of_interest(None, matcher.covering, matcher)
        return [
            one.with_document(templates.render_new(one).group) if one.is_node or renders_starter else one
            for one in pod_sets
        ]

    def _refuse_if_matched(self, problems: list[Note]) -> None:
        """Put problems first. A workload that no policy matches is not ours to refuse, so it only gets warnings."""
        if problems:
            notes = self._outcome.problems if self._outcome.matching(self._matcher) else self._outcome.warnings
            notes[:0] = problems
