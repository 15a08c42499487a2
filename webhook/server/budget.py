"""Ends a review that computes for too long, since the worker's other connections wait behind that review."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from webhook.engine.audit import OutOfTime

# Processor time, so that a throttled or paused process refuses nobody. A cluster of 100 groups needs a hundredth.
BUDGET_SECONDS = 2


OverBudget = OutOfTime


def install() -> None:
    """Make the timer's signal raise OverBudget in this process."""

    def interrupt(number: int, frame: object) -> None:
        raise OverBudget

    signal.signal(signal.SIGVTALRM, interrupt)


@contextmanager
def limited() -> Iterator[None]:
    """Limit the processor time of a block. Only the main thread may do so, as Python runs signal handlers there."""
    signal.setitimer(signal.ITIMER_VIRTUAL, BUDGET_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
