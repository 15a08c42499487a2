"""One line of the doctor's report."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "unknown", "warning", "fault"]
    check: str
    subject: str
    message: str
