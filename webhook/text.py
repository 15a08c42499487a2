"""Small helpers for messages."""

import re
from collections.abc import Iterable
from itertools import chain

_LONGEST_SHOWN = 80
# Control characters, and those that reorder or break a line. A line feed and a tab are left to the caller.
_UNSAFE = re.compile("[\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f\\u2028-\\u202e\\u2066-\\u2069\\ud800-\\udfff]")
# Words that people use for our settings, and the settings that they mean.
_MEANINGS = {
    "gpu gpus numgpus gpucount gputype gpumodel tpu tpus model": "accelerator accelerators",
    "vram gpumem gpuram": "gpumemory",
    "gpufraction fraction vgpu share gpuslice": "gpushare",
    "mig topology": "partition",
    "mem ram": "memory",
    "cpus numcpus vcpu vcpus cores": "cpu",
    "disk storage": "ephemeralstorage",
    "sharedmemory shmsize devshm": "shm",
    "sa account serviceaccountname": "serviceaccount serviceaccounts",
    "ns targetnamespace": "namespace",
    "preset presets policies": "policy",
}


def shown(value: object) -> str:
    """Quote a user's value, cut short and on one line."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")


def for_terminal(text: str) -> str:
    """Escape what could steer a terminal. The escapes are JSON's, so JSON stays valid and means the same."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    """Escape line breaks too, so that a user's text cannot pass for a line of raypolicy's."""
    return for_terminal(text).replace("\n", "\\n")


def listed(items: Iterable[object]) -> str:
    """Join items with commas, or return `none` for no item."""
    return ", ".join(map(str, items)) or "none"


def either(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{listed(others)} or {last}" if others else last


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `word` means or mistypes. A short word that differs in a letter is another word."""
    from difflib import get_close_matches

    by_folded = {_folded(choice): choice for choice in choices}
    word = _folded(word[:_LONGEST_SHOWN])
    meant = (
        word_meant for names, meanings in _MEANINGS.items() if word in names.split() for word_meant in meanings.split()
    )
    scrambled = (choice for choice in by_folded if sorted(choice) == sorted(word))
    candidates = chain([word], meant, scrambled, get_close_matches(word, by_folded, n=1, cutoff=0.8))
    return next((by_folded[choice] for choice in candidates if choice in by_folded), None)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the nearest choice, or nothing if no choice is near."""
    return f" Did you mean {choice}?" if (choice := nearest(word, choices)) else ""


def _folded(word: str) -> str:
    return word.lower().replace("-", "").replace("_", "")
