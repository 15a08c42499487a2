"""The circumstances of a decision: how raypolicy is installed, and who asks for what."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from webhook.kinds import BUNDLED, Family
from webhook.kinds.controllers import Controllers
from webhook.kube.objects import Object


class Mode(NamedTuple):
    """How raypolicy is installed, and what it has found in its cluster. The defaults are those of `serve`."""

    # False is the chart's `workloads: check`: a template is judged, but only its pods are patched.
    writes_templates: bool = True
    # The users that count as the operator of every family, beside those in `controllers`.
    trusted_operators: Collection[str] = ()
    # Whether an object that belongs in another namespace is admitted as a stand-in.
    relays: bool = False
    # If any are named, an object of another bundled family passes.
    families: Collection[str] = ()
    # None if nobody looks for them.
    controllers: Controllers | None = None
    # By namespace, the limit of each resource that a LimitRange gives to a container with none, in thousandths.
    default_limits: Mapping[str, Mapping[str, int]] = {}

    def serves(self, family: Family) -> bool:
        return not self.families or family.name in self.families or family.name not in BUNDLED.families

    @property
    def knows_operators(self) -> bool:
        """Whether an operator would be known as one. It may be installed later."""
        return bool(self.controllers or self.trusted_operators)

    @property
    def marks_templates(self) -> bool:
        """Whether each admitted template gets a record, by which its pods pass unjudged."""
        return self.writes_templates and self.knows_operators


# The commands that read files know of no installation.
OFFLINE = Mode()


@dataclass(slots=True)
class Request:
    """The arguments of `decide` that stay the same for each part of the object. `decide` describes them."""

    mode: Mode
    old: Object | None
    user: str
    field_manager: str
    may_move: bool
    is_stand_in: bool
    is_preview: bool
    is_resize: bool

    def for_family(self, family: Family) -> "Request":
        """A general workload is patched under `workloads: check` too, as its pods are never sent."""
        if family.is_general and not self.mode.writes_templates:
            return replace(self, mode=self.mode._replace(writes_templates=True))
        return self

    def is_from_operator(self, family: Family) -> bool:
        found = self.mode.controllers.operators.get(family.name, ()) if self.mode.controllers else ()
        return family.admits_workloads and (self.user in found or self.user in self.mode.trusted_operators)

    @property
    def is_from_wrapper_controller(self) -> bool:
        return bool(self.mode.controllers and self.user in self.mode.controllers.of_wrappers)

    @property
    def is_from_kueue(self) -> bool:
        return bool(self.mode.controllers and self.user in self.mode.controllers.kueue)

    def may_be_from_controller(self, family: Family) -> bool:
        if not self.mode.knows_operators:
            return True
        return self.is_from_operator(family) or self.is_from_kueue or self.is_from_wrapper_controller

    def may_be_from_kueue(self, family: Family) -> bool:
        """Whether an edit that looks like Kueue's counts as such. An operator passes those on to what it has made."""
        is_known = self.mode.controllers and self.mode.controllers.kueue
        return not is_known or self.is_from_kueue or self.is_from_operator(family)
