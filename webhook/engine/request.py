"""The circumstances of a decision."""

from collections.abc import Container
from typing import NamedTuple

from webhook.families import NAMED
from webhook.kube.objects import Object


class Request(NamedTuple):
    """The circumstances in which an object is judged. `decide` describes the fields."""

    old: Object | None
    write_templates: bool
    may_move: bool
    field_manager: str
    trusts_operators: bool
    is_from_trusted_operator: bool
    is_stand_in: bool = False
    # Whether the workload is inside an AppWrapper, which has the queue.
    is_wrapped: bool = False
    # The names of the families that are on.
    families: Container[str] = NAMED
    is_preview: bool = False
