"""Small helpers for messages."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_SHOWN = 80


def shown(value: object) -> str:
    """Quote a user's value so that it stays short and on one line."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items)) or "none"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest choice; empty if none is near."""
    by_folded = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower()[:_LONGEST_SHOWN], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""
