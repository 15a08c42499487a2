"""The match conditions in CEL, made from the declarations in `kinds.yaml`.

The API server evaluates them while no replica answers too. No text of a policy gets into one.
"""

import re
from collections.abc import Collection, Iterable
from textwrap import indent

from webhook import stand_ins
from webhook.kinds import BUNDLED, Family, Resource
from webhook.kube.objects import LAST_APPLIED, Object
from webhook.kube.pods import LIMIT_RANGER
from webhook.record.format import MARKS, PREFIX, RECORD, UNPATCHED
from webhook.record.kueue import PRIORITY_LABEL, QUEUE_LABEL

# What the API server fills in for a group with no maximum.
_NO_MAXIMUM = 2**31 - 1


def any_of(*expressions: str) -> str:
    return _joined("||", expressions)


def all_of(*expressions: str) -> str:
    return _joined("&&", expressions)


def _joined(operator: str, expressions: Iterable[str]) -> str:
    """Put each expression on a line of its own. An empty one is left out, so the result may be empty too."""
    present = [expression for expression in expressions if expression]
    if len(present) < 2:
        return "".join(present)
    return "(\n" + f" {operator}\n".join(indent(expression, "  ") for expression in present) + "\n)"


def negated(expression: str) -> str:
    is_joined = expression.startswith("(\n") and expression.count("\n)") == 1 and expression.endswith("\n)")
    return f"!{expression}" if is_joined else f"!({expression})"


def quoted(text: str) -> str:
    """Spell a text. A user's name may hold any character, and each unusual one is escaped."""
    return "'" + re.sub(r"[^\w:./@-]", lambda found: f"\\U{ord(found[0]):08x}", text, flags=re.ASCII) + "'"


def literal(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def is_from(users: Collection[str]) -> str:
    return f"request.userInfo.username in {literal(sorted(users))}" if users else ""


def is_update_from(users: Collection[str]) -> str:
    return f"request.operation == 'UPDATE' && {is_from(users)}" if users else ""


def in_either(test: str) -> str:
    """Apply a test on `workload` to the object before and after the request."""
    return f"[object, oldObject].exists(workload, workload != null && {test})"


def _annotations(of: str) -> str:
    return f"{of}.?metadata.?annotations.orValue({{}})"


def asks(of: str) -> str:
    """Whether an object has an annotation of ours, other than an opt-out and those that ask for nothing."""
    is_opt_out = f"key.endsWith('enabled') && string({of}.metadata.annotations[key]).trim().lowerAscii() == 'false'"
    return (
        f"{_annotations(of)}.exists(key, key.startsWith('{PREFIX}') &&\n"
        f"  !(key in {literal([*MARKS, PREFIX + 'refresh'])}) &&\n  !({is_opt_out}))"
    )


def has_record(of: str) -> str:
    return f"'{RECORD}' in {_annotations(of)}"


def asks_or_has_record(of: str) -> str:
    return f"{has_record(of)} ||\n{asks(of)}"


def operators_pod_needs_call() -> str:
    """Whether a pod's template was not patched, or a LimitRange has given a container a limit below its request."""
    is_unpatched = any_of(negated(has_record("object")), f"'{UNPATCHED}' in {_annotations('object')}")
    has_invalid_limit = all_of(
        f"'{LIMIT_RANGER}' in {_annotations('object')}",
        "(object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,\n"
        "  container.?resources.?limits.orValue({}).exists(name,\n"
        "    quantity(container.resources.?requests[?name].orValue('0'))"
        ".isGreaterThan(quantity(container.resources.limits[name]))))",
    )
    return any_of(is_unpatched, has_invalid_limit)


def _differs(path: str) -> str:
    """Whether an update changes a value. `path` follows the object, as in `.metadata.?labels`."""
    return f"object{path} != oldObject{path}"


def edits_of_metadata(other_annotations: Iterable[str] = ()) -> list[str]:
    """List the tests of whether an update changes the labels and annotations that raypolicy reads on a workload."""
    annotations = (
        "[object, oldObject].exists(workload, workload.metadata.?annotations.orValue({}).exists(key,\n"
        f"  (key.startsWith('{PREFIX}') || key in {literal(other_annotations)}) &&\n"
        f"  {_differs('.metadata.?annotations[?key]')}))"
    )
    # A record on the workload itself may list any label.
    recorded = f"{has_record('oldObject')} && {_differs('.metadata.?labels')}"
    return [annotations, *(_differs(f".metadata.?labels[?'{key}']") for key in (QUEUE_LABEL, PRIORITY_LABEL)), recorded]


def drops_a_label() -> str:
    return (
        "oldObject.metadata.?labels.orValue({}).exists(key,\n"
        "  oldObject.metadata.labels[key] != '' && object.metadata.?labels[?key].orValue('') == '')"
    )


def is_new_or(edits: Iterable[str]) -> str:
    """An operator may respell the templates as it drops its finalizer, which is no edit."""
    return any_of("request.operation == 'CREATE'", f"!has(object.metadata.deletionTimestamp) && {any_of(*edits)}")


class KindConditions:
    """The conditions on one kind of workload."""

    def __init__(self, family: Family, resource: Resource, *, relays: bool) -> None:
        self._kind = resource.kind
        self._spec = BUNDLED.kinds[resource.group, resource.kind]
        self._reads = BUNDLED.family_specs[family.name].get("reads", {})
        self._has_stand_ins = relays and resource.kind in stand_ins.KINDS

    def anywhere_in_either(self, test: str) -> str:
        """Whether the workload is relayed, or it or a template passes a test on `part`, before or after."""
        return any_of(in_either(self._anywhere("workload", test)), is_relayed() if self._has_stand_ins else "")

    def had_record(self) -> str:
        return f"oldObject != null && {self._anywhere('oldObject', has_record('part'))}"

    def is_wrapped(self, test: str = "") -> str:
        """Whether an AppWrapper holds a workload of this kind, of which some part passes a test on `part`."""
        inner = "component.?template.orValue({})"
        group = self._spec["resource"]["apiVersion"].rpartition("/")[0]
        if test:
            test = self._anywhere("workload", all_of(f"{_annotations('part')} != null", f"({test})"), keeps_nulls=True)
        found = all_of(
            f"workload.?kind.orValue('') == '{self._kind}'",
            f"workload.?apiVersion.orValue('').startsWith('{group}/')",
            test,
        )
        return f"object.?spec.?components.orValue([]).map(component, {inner}).exists(workload, {found})"

    def is_new_or_edited(self) -> str:
        """Whether a request creates a workload, or changes what raypolicy reads of one."""
        edits = edits_of_metadata(self._reads.get("annotations", ()))
        edits += (f"{self._at('object', path)} != {self._at('oldObject', path)}" for path in self._paths_read())
        for path, text in self._spec.get("readsIfHolding", {}).items():
            edits.append(f"{_differs(_steps(path))} && object{_steps(path)}.orValue('').contains('{text}')")
        if passed_on := self._spec.get("passesOn"):
            edits.append(_differs(_steps(f"{passed_on}.metadata.annotations")))
        for groups in self._spec["groups"]:
            edits += self._edits_of(groups)
        if self._has_stand_ins:
            edits.append(undoes_stand_in())
        return is_new_or(edits)

    def _paths_read(self) -> list[str]:
        spec = self._spec
        paths = [*spec.get("reads", ()), *spec.get("lifetimes", {}).values(), *spec.get("types", ())]
        paths += (path for groups in spec["groups"] for paths in groups.get("growsTo", {}).values() for path in paths)
        if "starter" in spec:
            paths.append(spec["starter"])
        return paths + [self._in_cluster(key) for key in self._reads.get("cluster", ())]

    def _edits_of(self, groups: Object) -> list[str]:
        keys = literal([groups["template"], *self._reads.get("group", ())])
        new, old = (self._groups(version, groups) for version in ("object", "oldObject"))
        if "at" in groups:
            return [f"{keys}.exists(key,\n  {new}[?key] !=\n  {old}[?key])"]
        if "nameAt" in groups:
            return [_any_differs(keys, new, old), self._list_grows(groups, new, old)]
        return [
            f"size({new}) != size({old})",
            f"{new}.exists(name, {keys}.exists(key,\n  {new}[name][?key] != {old}[?name][?key]))",
            self._map_grows(groups, new, old),
        ]

    def _list_grows(self, groups: Object, new: str, old: str) -> str:
        """Whether a count rises in a group with no maximum. If that autoscales, it was admitted as endless."""
        scaling, name = self._reads["scaling"], groups["nameAt"]
        counts = literal(scaling["counts"])
        return all_of(
            f"{self._at('object', self._in_cluster(scaling['autoscales']))}.orValue(false) != true",
            _any_differs(counts, new, old),
            f"{new}.exists(group, group.?{scaling['maximum']}.orValue({_NO_MAXIMUM}) == {_NO_MAXIMUM} &&\n"
            f"  {old}.exists(stored, stored.?{name} == group.?{name} &&\n"
            f"    {counts}.exists(key, group[?key].orValue(0) > stored[?key].orValue(0))))",
        )

    def _map_grows(self, groups: Object, new: str, old: str) -> str:
        """Whether a count rises above the most that was admitted."""
        [count] = groups["count"]
        now = f"{new}[name].?{count}.orValue(1)"
        above = [f"{now} > {old}[?name].?{count}.orValue(1)"]
        for name, paths in groups.get("growsTo", {}).items():
            above += (
                f"(name.lowerAscii() != '{name}' || {now} > {self._at('oldObject', at)}.orValue(0))" for at in paths
            )
        return f"{new}.exists(name, {all_of(*above)})"

    def _anywhere(self, workload: str, test: str, *, keeps_nulls: bool = False) -> str:
        """Apply a test on `part` to a workload and to each of its templates.

        The API server has pruned a workload's nulls before it asks, unless the workload is inside an AppWrapper.
        """
        single, lists = [workload], []
        if starter := self._spec.get("starter"):
            single.append(f"{self._at(workload, starter)}.orValue({{}})")
        if passed_on := self._spec.get("passesOn"):
            single.append(f"{workload}{_steps(passed_on)}.orValue({{}})")
        for groups in self._spec["groups"]:
            found = self._groups(workload, groups, may_be_null=keeps_nulls and "at" not in groups)
            template = f".?{groups['template']}.orValue({{}})"
            if "at" in groups:
                single.append(found + template)
            elif "nameAt" in groups:
                lists.append(f"{found}.map(group, group{template})")
            else:
                lists.append(f"{found}.map(name, {found}[name]{template})")
        parts = " +\n  ".join([f"[{', '.join(single)}]", *lists])
        return f"({parts}).exists(part,\n{indent(test, '  ')})"

    def _groups(self, workload: str, groups: Object, *, may_be_null: bool = False) -> str:
        empty = "[]" if "nameAt" in groups else "{}"
        found = f"{self._at(workload, self._in_cluster(groups.get('at') or groups['each']))}.orValue({empty})"
        return f"optional.ofNonZeroValue({found}).orValue({empty})" if may_be_null else found

    def _in_cluster(self, path: str) -> str:
        return f"{self._spec['cluster']}.{path}" if "cluster" in self._spec else path

    def _at(self, workload: str, path: str) -> str:
        """Spell a dotted path, as an optional value."""
        for earlier, later in self._spec.get("laterAt", {}).items():
            if path.startswith(earlier):
                start = f"{workload}{_steps(later)}.or({workload}{_steps(earlier)})"
                return start + _steps(path.removeprefix(earlier))
        return workload + _steps(path)


def _steps(path: str) -> str:
    return "".join(f".?{step}" for step in path.split(".") if step)


def _any_differs(keys: str, new: str, old: str) -> str:
    return f"{keys}.exists(key,\n  {new}.map(group, group[?key]) !=\n  {old}.map(group, group[?key]))"


def is_relayed() -> str:
    """Whether a workload is a stand-in or a real object, before or after the request."""
    return in_either(f"'{stand_ins.ROLE}' in workload.metadata.?labels.orValue({{}})")


def undoes_stand_in() -> str:
    """Whether an update takes away what makes an object a stand-in, as applying its manifest again does."""
    role, placed = f".metadata.?labels[?'{stand_ins.ROLE}']", f".metadata.?annotations[?'{stand_ins.PLACED}']"
    applies = ".metadata.?managedFields.orValue([]).filter(entry, entry.operation == 'Apply')"
    is_new_manifest = any_of(_differs(f".metadata.?annotations[?'{LAST_APPLIED}']"), _differs(applies))
    return all_of(
        f"oldObject{role}.orValue('') == '{stand_ins.STAND_IN}'",
        any_of(
            _differs(role),
            "!has(object.spec.managedBy)",
            f"'{QUEUE_LABEL}' in object.metadata.?labels.orValue({{}})",
            # A new manifest is the only trace of a queue label's removal.
            f"'{stand_ins.QUEUE}' in {_annotations('oldObject')} && {is_new_manifest}",
            f"oldObject{placed}.orValue('').endsWith('\"made\":true}}') && {_differs(placed)}",
            f"{_annotations('oldObject')}.exists(key,\n"
            f"  key.startsWith('{stand_ins.PREFIX}') && !(key in {_annotations('object')}))",
        ),
    )
