"""One line of the doctor's report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """The result of one check on one subject."""

    status: Literal["ok", "unknown", "warning", "fault"]
    check: str
    subject: str
    message: str
