"""The values of settings, spelled the same in policies and annotations. A parser's ValueError says what would work."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from fractions import Fraction
from math import ceil
from posixpath import normpath
from typing import NamedTuple

from webhook.kube import quantity
from webhook.text import shown

NONE = "none"
HUGE_PAGES = ("hugepages-2Mi", "hugepages-1Gi")
_DECIMAL = r"(?:[0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})"
_SIZE = re.compile(rf"({_DECIMAL}) *([kmgtpe]i|[kgtp])", re.IGNORECASE)
_GPU_MEMORY = re.compile(rf"({_DECIMAL}) *(gb?|[gm]ib?)", re.IGNORECASE)
MIG_PROFILE = re.compile(r"[0-9]g\.[0-9]{1,4}gb")
TOPOLOGY = re.compile(r"[1-9][0-9]{0,2}(?:x[1-9][0-9]{0,2}){1,2}")
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LABEL_VALUE = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_MOST_ACCELERATORS = 1024
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(rf"({_DECIMAL}) ?([dhms]) ?")


class Sizing(NamedTuple):
    """A request, and a limit if one was given, in thousandths."""

    request: int
    limit: int | None


class Shm(NamedTuple):
    """Either a size or a share of the container's memory."""

    size: int | None
    share: Fraction | None


class Accelerator(NamedTuple):
    """Model names and a count. No name means any model, and a count of 0 means no accelerator."""

    models: tuple[str, ...]
    number: int | None


class GpuMemory(NamedTuple):
    """An amount of GPU memory in bytes. `as_sold` says that the amount is compared with a card's nominal size."""

    size: int
    as_sold: bool
    text: str


def amount(resource: str, text: str) -> int:
    """Parse a quantity above zero, in thousandths."""
    text = text.strip()
    if match := _SIZE.fullmatch(text):
        # Only `m` and `M` differ by case.
        text = match[1] + ("k" if match[2] in "kK" else match[2].title())
    elif match := re.fullmatch(rf"({_DECIMAL}) +([mM])", text):
        text = match[1] + match[2]
    thousandths = quantity.parse(text)
    if thousandths == 0:
        raise ValueError("it must be above zero, such as " + ("4 or 500m." if resource == "cpu" else "16Gi."))
    if resource == "cpu" and text[-1].isalpha() and text[-1] != "m":
        raise ValueError(f"{shown(text)} is a size, not CPUs. Write cores (4) or millicores (500m).")
    return quantity.scaled(resource, thousandths)


def sizing(resource: str, parts: Sequence[str]) -> Sizing:
    if len(parts) not in (1, 2):
        raise ValueError("give one value (the request) or two (the request and the limit).")
    request, *limit = (amount(resource, part) for part in parts)
    if limit and limit[0] < request:
        raise ValueError(
            f"the limit {parts[1].strip()} is below the request {parts[0].strip()}. Put the request first."
        )
    return Sizing(request, limit[0] if limit else None)


def shm(text: str) -> Shm:
    """Parse a size, a percentage or `auto`."""
    text = text.strip()
    if text.lower() == "auto":
        return Shm(None, Fraction(1))
    if text.endswith("%"):
        percent = text[:-1].strip()
        if not re.fullmatch(_DECIMAL, percent) or not 0 < Fraction(percent) <= 100:
            raise ValueError("a percentage must be above 0 and at most 100, such as 30%.")
        return Shm(None, Fraction(percent) / 100)
    try:
        return Shm(amount("memory", text), None)
    except ValueError as error:
        raise ValueError(f"{error} shm also takes a percentage (30%) or auto.") from None


def ratio(text: str) -> Fraction | None:
    """Parse a ratio of a limit to a request. `none` gives None, for no limit."""
    text = text.strip()
    if text.lower() == NONE:
        return None
    if not re.fullmatch(_DECIMAL, text) or not 1 <= Fraction(text) <= 1000:
        raise ValueError(f"{shown(text)} is not a ratio. Write a number from 1 to 1000, such as 1.5, or none.")
    return Fraction(text)


def count(text: str, *, least: int = 1, most: int = _MOST_ACCELERATORS) -> int:
    text = text.strip()
    if not re.fullmatch(r"[0-9]{1,10}", text) or not least <= int(text) <= most:
        advice = " For no accelerator write none; for part of a card set a partition such as 1g.5gb, or gpu-share."
        rule = f"a whole number from {least} to {most}"
        raise ValueError(f"the count must be {rule}, such as 1 or 2, not {shown(text)}.{advice if least else ''}")
    return int(text)


def seconds(text: str) -> int:
    """Parse a number of seconds, or a duration such as `72h` or `1h30m`."""
    text = text.strip()
    if re.fullmatch(r"[-+]?[0-9][0-9_]{0,24}(?:\.0*)?", text):
        return int(text.partition(".")[0].replace("_", ""))
    if len(text) <= 64 and re.fullmatch(f"(?:{_DURATION_PART.pattern})+", text):
        total = sum(Fraction(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(text))
        if total == int(total):
            return int(total)
    raise ValueError(f"{shown(text)} is not a whole number of seconds. Write 600, or a duration: 90s, 1h30m, 72h, 7d.")


def instant(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{shown(text)} is not a time. Write one such as 2027-01-15T00:00:00Z.") from None
    raise ValueError(f"{shown(text)} has no time zone, so it names no one moment. Write {moment:%Y-%m-%dT%H:%M:%S}Z.")


def device_amount(resource: str, text: str) -> str:
    """Parse a size of huge pages, or a number of any other device. Some devices are counted in MiB."""
    if resource not in HUGE_PAGES:
        return str(count(text, least=0, most=10**9))
    size, page = amount("memory", text), resource.removeprefix("hugepages-")
    if size % quantity.parse(page):
        raise ValueError(f"{shown(text)} is not a whole number of {page} pages. Write a size such as 2Gi.")
    return quantity.spell("memory", size)


def accelerator(text: str) -> Accelerator:
    """Parse `MODEL,MODEL:COUNT`, in which either half may be left out, or `none`."""
    text = text.strip()
    if text.lower() == NONE:
        return Accelerator((), 0)
    if re.fullmatch(r"[-+0-9.]+", text):
        return Accelerator((), count(text))
    names, colon, number = text.partition(":")
    models = tuple(name.strip() for name in names.split(","))
    if not all(models) or ":" in number:
        raise ValueError("write a model (T4), with a count (A100:2), several (L4,A10G:2), a count alone (2) or none.")
    return Accelerator(models, count(number) if colon else None)


def no_accelerator(text: str) -> Accelerator:
    """Parse a submitter's accelerator, which can only be `none`."""
    if text.strip().lower() != NONE:
        raise ValueError("a submitter runs no Ray node, so its only accelerator is none. Move this to head or worker.")
    return accelerator(text)


def gpu_memory(text: str) -> GpuMemory:
    """Parse a GPU's memory, in GB as cards are sold, or in Gi or Mi as drivers report."""
    match = _GPU_MEMORY.fullmatch(text.strip())
    if not match or not Fraction(match[1]):
        raise ValueError("write the size a card is sold as (24GB) or the memory its driver reports (20Gi, 22000Mi).")
    unit = match[2].lower().removesuffix("b")
    scale = {"g": 10**9, "gi": 2**30, "mi": 2**20}[unit]
    return GpuMemory(ceil(Fraction(match[1]) * scale), unit == "g", match[1] + ("GB" if unit == "g" else unit.title()))


def partition(text: str) -> str:
    """Parse a MIG profile, a TPU topology or `none`."""
    folded = text.lower().replace(" ", "")
    if folded != NONE and not is_mig_profile(folded) and not is_topology(folded):
        raise ValueError("write a MIG profile (1g.5gb), a TPU topology (2x2) or none for whole cards.")
    return folded


def is_mig_profile(text: str) -> bool:
    return bool(MIG_PROFILE.fullmatch(text))


def is_topology(text: str) -> bool:
    return bool(TOPOLOGY.fullmatch(text))


def profile_bytes(profile: str) -> int:
    """Return the nominal memory of a MIG profile."""
    return int(profile.partition(".")[2].removesuffix("gb")) * 10**9


def switch(text: str) -> bool:
    folded = text.strip().lower()
    if folded not in ("true", "false"):
        raise ValueError('write "true" or "false".')
    return folded == "true"


def _is_subdomain(name: str) -> bool:
    return len(name) <= 253 and all(re.fullmatch(_DNS_LABEL, part) for part in name.split("."))


def object_name(text: str) -> str:
    name = text.strip()
    if not _is_subdomain(name):
        raise ValueError(f"{shown(text)} is not a Kubernetes name. Use lower-case letters, digits, '-' and '.'.")
    return name


def queue_name(text: str) -> str:
    """Parse the name of one of Kueue's objects, which must fit in a label."""
    return label_value(object_name(text))


def namespace(text: str) -> str:
    name = text.strip()
    if len(name) > 63 or not re.fullmatch(_DNS_LABEL, name):
        raise ValueError(f"{shown(text)} is not a namespace name. Use up to 63 lower-case letters, digits and '-'.")
    return name


def label_key(text: str) -> str:
    prefix, slash, name = text.rpartition("/")
    if not re.fullmatch(_LABEL_VALUE, name) or (slash and not _is_subdomain(prefix)):
        raise ValueError(f"{shown(text)} is not a label key. Write a name such as pool or example.com/pool.")
    return text


def resource_name(text: str) -> str:
    if "/" not in text:
        raise ValueError(f"{shown(text)} is not a device plugin's resource. Write one such as nvidia.com/gpu.")
    return label_key(text)


def plain_path(text: str) -> str:
    """Return the one spelling of a mount path."""
    return normpath(f"/{text.lstrip('/')}")


def label_value(text: str) -> str:
    if text and not re.fullmatch(_LABEL_VALUE, text):
        raise ValueError(f"{shown(text)} is not a label value. Use up to 63 letters, digits, '-', '_' and '.'.")
    return text
