"""Ends a review that computes for too long, since the worker's other connections wait behind it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from webhook.engine.audit import OutOfTime

# Processor time, so that a throttled or paused process refuses nobody. A cluster of 100 groups needs a hundredth.
BUDGET_SECONDS = 2


OverBudget = OutOfTime


def install() -> None:
    def interrupt(number: int, frame: object) -> None:
        raise OverBudget

    signal.signal(signal.SIGVTALRM, interrupt)


@contextmanager
def limited() -> Iterator[None]:
    """For the main thread only: that is where Python runs signal handlers."""
    signal.setitimer(signal.ITIMER_VIRTUAL, BUDGET_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
