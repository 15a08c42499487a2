"""How two renderings of one object differ, field by field."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.authorship import Authorship
from webhook.kube.fields import Field
from webhook.kube.meaning import meaning
from webhook.kube.objects import Json, Object
from webhook.notes import Cause
from webhook.ray.fields import faults_in
from webhook.ray.submitters import every_target
from webhook.ray.targets import Target


class Difference(NamedTuple):
    pod: str
    field: Field
    old: Json
    new: Json
    # None where the value goes back to what its author wrote.
    cause: Cause | None


def predates(pod: Target, template: Target) -> bool:
    """Whether a pod lacks one of raypolicy's changes to its template."""
    made = Authorship.read(pod)
    return not all(map(made.holds, Authorship.read(template).standing))


def between(old: Object, new: Object) -> Iterator[Difference]:
    """The fields that raypolicy changed in either, where they differ."""
    earlier = {target.key: target for target in every_target(old)}
    for target in every_target(new):
        other = earlier.get(target.key)
        if other is None or other.document == target.document or faults_in(other) or faults_in(target):
            continue
        before, after = Authorship.read(other), Authorship.read(target)
        causes = {change.field: change.cause for change in after.claimed}
        for field in sorted({change.field for change in before.claimed}.union(causes)):
            was, now = before.arrived.get(field), after.arrived.get(field)
            if not field.same(meaning(was, field), meaning(now, field)):
                yield Difference(target.title, field, was, now, causes.get(field))
