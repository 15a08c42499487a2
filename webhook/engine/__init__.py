"""The one engine behind the webhook and every offline command. The engine does no I/O and never changes its input."""

from webhook.engine.decision import decide
from webhook.engine.outcome import Outcome, PodReport

__all__ = ["Outcome", "PodReport", "decide"]
