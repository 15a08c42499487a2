"""Finds the groups that a setting for a whole role is meant for, by the rest of their workload."""

from functools import cached_property
from typing import NamedTuple

from webhook.engine import render
from webhook.engine.inheritance import Inheritance
from webhook.engine.match import Matcher
from webhook.engine.needs import models_for
from webhook.hardware import holding, own_choice, reach
from webhook.hardware.facts import Facts
from webhook.hardware.placement import is_within
from webhook.kinds.pod_sets import WORKER, PodSet, faults_in
from webhook.kinds.told import Need
from webhook.kube.pods import NVIDIA
from webhook.notes import Cause, Note
from webhook.policy import candidates
from webhook.policy.annotations import ACCELERATOR_NAMES, Key, scopes_of
from webhook.policy.models import Model
from webhook.policy.plan import Plan
from webhook.policy.settings import CHOICE, COUNT, Choice, Setting
from webhook.policy.values import NONE
from webhook.rank import Rank
from webhook.record.authorship import Authorship
from webhook.text import either

_OTHERS_HOLD = Cause("a model with no count is for the groups that hold accelerators")
_FOR_CPUS = Cause("this group gets an accelerator only by its own name")


class _Group(NamedTuple):
    """A group as its author wrote it, and what is asked for it."""

    pod_set: PodSet
    plan: Plan
    # Whether an annotation or a policy gives an accelerator to this very group.
    is_named: bool

    @property
    def has_count(self) -> bool:
        """Whether a setting gives it a number of accelerators. A default gives none where its author wants none."""
        if not reach.has_count(self.plan) or self.plan.settings[COUNT].rank > Rank.AUTHOR:
            return reach.has_count(self.plan)
        pod = render.open_pod(self.pod_set)
        return not own_choice.wants_none(holding.of_main(pod, self.plan), pod)

    @property
    def has_own(self) -> bool:
        """Whether its template has accelerators that no setting takes away."""
        return not self._is_emptied and holding.has_accelerator(self.pod_set, self.plan)

    @property
    def holds(self) -> bool:
        """Whether it has accelerators, leaving aside a model with no count that is for its whole role."""
        is_given = self.is_named or (self.has_count and not self.pod_set.is_for_cpus)
        return self.has_own or (is_given and not self._is_emptied)

    @property
    def _is_emptied(self) -> bool:
        count = self.plan.settings.get(COUNT)
        return count is not None and count.value == 0 and count.rank > Rank.AUTHOR


class _Holders(NamedTuple):
    """The groups of one role that hold accelerators."""

    # The hardware that each is to get, with the cause.
    choices: set[tuple[Choice, Cause]]
    # Whether one holds its accelerators by its own template or by an override, and not only by its name.
    has_firm: bool

    def take(self, choice: Setting) -> bool:
        return (choice.value, choice.cause) in self.choices


class Siblings:
    """The groups of one workload. They are read only if some group's accelerator depends on them."""

    def __init__(self, inheritance: Inheritance, matcher: Matcher) -> None:
        self._inheritance, self._matcher = inheritance, matcher

    def note_for(self, pod_set: PodSet, plan: Plan) -> tuple[str, Cause] | None:
        """Return what `reach.narrowed` must know of a group, with the cause."""
        if not (reach.has_choice(plan) or reach.has_count(plan)) or reach.is_overridden(plan):
            return None
        if pod_set.is_for_cpus:
            return None if self._is_named(pod_set, plan) else (NONE, _FOR_CPUS)
        if not reach.has_choice(plan):
            return None
        choice, group = plan.settings[CHOICE], _Group(pod_set, plan, self._is_named(pod_set, plan))
        if not (group.has_count or group.holds) and self._is_for_others(pod_set.role, choice):
            return NONE, _OTHERS_HOLD
        return self._in_place_of_default(plan) if choice.rank < Rank.AUTHOR and self._needs else None

    def note_of(self, group: Authorship) -> str:
        """Return the text of the note that a group would get if it were rendered now, or an empty one."""
        if group.pod_set.is_owned or not group.pod_set.is_node:
            return ""
        note = self.note_for(group.authored, self._plan_of(group.authored))
        return note[0] if note else ""

    def _is_for_others(self, role: str, choice: Setting) -> bool:
        """Whether a model with no count is left to the groups that hold accelerators.

        An author who names a model for one group and another for the role means the second for the other groups.
        """
        holders = self._holders.get(role)
        return holders is not None and (choice.rank < Rank.AUTHOR or holders.has_firm or holders.take(choice))

    def idle_choice(self, role: str, plan: Plan) -> list[Note]:
        """Warn of an author's model that is left to the groups that hold accelerators, if none of those takes it."""
        choice, holders = plan.settings.get(CHOICE), self._holders.get(role)
        if not (choice and holders) or choice.rank < Rank.AUTHOR or holders.take(choice):
            return []
        return [choice.note("no effect, as each group with accelerators has its own model. For this one, add a count.")]

    def _plan_of(self, pod_set: PodSet) -> Plan:
        return self._matcher.plan(pod_set, self._matcher.match_template(pod_set, self._inheritance))

    def _is_named(self, pod_set: PodSet, plan: Plan) -> bool:
        own = self._inheritance.own_of(pod_set)
        scopes, asked = scopes_of(pod_set.role, pod_set.group), [*own, *self._inheritance.copies_for(pod_set, own)]
        keys = (key for key in map(Key.parse, asked) if key.name in ACCELERATOR_NAMES and key.scope in scopes)
        return any(str(key) in own or key.scope not in ("", WORKER) for key in keys) or reach.is_named_by_policy(plan)

    @cached_property
    def _groups(self) -> list[_Group]:
        found = []
        for arrived in self._inheritance.pod_sets:
            if not faults_in(arrived):
                pod_set = Authorship.read(arrived).authored
                plan = self._plan_of(pod_set)
                found.append(_Group(pod_set, plan, self._is_named(pod_set, plan)))
        return found

    @cached_property
    def _holders(self) -> dict[str, _Holders]:
        """By role, if any group holds accelerators. One that is for CPUs says nothing of what the others need."""
        found = {}
        for role in {group.pod_set.role for group in self._groups}:
            own = (group for group in self._groups if group.pod_set.role == role and not group.pod_set.is_for_cpus)
            if groups := [group for group in own if group.holds]:
                choices = filter(None, (group.plan.settings.get(CHOICE) for group in groups))
                has_firm = any(group.has_own or reach.is_overridden(group.plan) for group in groups)
                found[role] = _Holders({(choice.value, choice.cause) for choice in choices}, has_firm)
        return found

    @cached_property
    def _needs(self) -> dict[Need, list[Model]]:
        typed = (need for need in self._inheritance.kind.needs(self._inheritance.workload) if need.types)
        return {need: models_for(need, self._matcher.catalog) for need in typed}

    @cached_property
    def _unserved(self) -> list[Need]:
        """The needs that no group is meant for."""
        return [need for need in self._needs if not any(self._serves(group, need) for group in self._groups)]

    def _serves(self, group: _Group, need: Need) -> bool:
        models, choice = self._needs[need], group.plan.settings.get(CHOICE)
        if any(map(group.pod_set.declares_type, need.types)):
            return True
        if choice and choice.value.models and (group.is_named or choice.rank > Rank.AUTHOR):
            return set(choice.value.models) <= set(models)
        terms = Facts.of(render.open_pod(group.pod_set), group.plan).chosen_terms
        return group.holds and is_within(terms, list(candidates.forms_of(group.plan.catalog, models, terms).values()))

    def _in_place_of_default(self, plan: Plan) -> tuple[str, Cause] | None:
        default = set(plan.settings[CHOICE].value.models)
        resource = min((model.resource for model in default), default=NVIDIA)
        if default and any(default <= set(models) for models in self._needs.values()):
            return None
        needs = [need for need in self._unserved if all(model.resource == resource for model in self._needs[need])]
        if not needs:
            return None
        names = dict.fromkeys(model.name for need in needs for model in _best_of(self._needs[need], plan))
        types = dict.fromkeys(name for need in needs for name in need.types)
        return ",".join(names) or reach.ANOTHER, Cause(f"{needs[0].source} asks for {either(types)}")


def _best_of(models: list[Model], plan: Plan) -> list[Model]:
    """Of the models that a framework has one name for, return those that are allowed and have been seen, if any."""
    selectable = [model for model in models if model.labels]
    permitted = candidates.permitted(plan.catalog, plan.allowed_models)
    return plan.catalog.on_offer([model for model in selectable if model in permitted] or selectable)
