"""A setting with its origin, and how the settings of one source combine."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

from webhook.policy import values
from webhook.policy.catalog import Model

RESOURCES = {"cpu": "cpu", "memory": "memory", "ephemeralStorage": "ephemeral-storage"}
# `accelerator`, `gpuMemory` and `partition` are resolved as these two.
CHOICE = "choice"
COUNT = "count"


class Rank(IntEnum):
    """The pod's own spec ranks between DEFAULT and PRESET, and what our record lists just below OVERRIDE."""

    DEFAULT = 0
    PRESET = 1
    ANNOTATION = 2
    OVERRIDE = 3


class Setting(NamedTuple):
    value: Any
    rank: Rank
    cause: str
    typed: str

    def beats(self, *, written: bool, recorded: bool) -> bool:
        """Whether it replaces what the pod has, given that somebody wrote a value there, or we did earlier."""
        if recorded:
            return self.rank is Rank.OVERRIDE
        return not written or self.rank > Rank.DEFAULT

    def __str__(self) -> str:
        return f"{self.cause}: {self.typed}"


class Choice(NamedTuple):
    """Which hardware. With nothing set, any."""

    models: tuple[Model, ...] = ()
    memory: values.GpuMemory | None = None
    partition: str | None = None

    @property
    def asks_for_device(self) -> bool:
        return bool(self.models or self.memory) or self.partition not in (None, values.NONE)


ANY = Choice()
Layer = dict[str, Setting]


def combine_accelerator(layer: Layer) -> Layer:
    """Turn the three accelerator settings of one scope into CHOICE and COUNT."""
    accelerator, memory, partition = (layer.pop(key, None) for key in ("accelerator", "gpuMemory", "partition"))
    models, number = accelerator.value if accelerator else ((), None)
    choice = Choice(models, memory and memory.value, partition and partition.value)
    if accelerator and number is not None:
        layer[COUNT] = accelerator._replace(value=number)
    if number == 0 and choice.asks_for_device:
        raise ValueError(
            f"{memory or partition} needs an accelerator, but beside it the accelerator is none. Remove one."
        )
    if choice != ANY or number == 0:
        parts = [part for part in (accelerator if models or number == 0 else None, memory, partition) if part]
        typed = " and ".join([parts[0].typed, *map(str, parts[1:])])
        layer[CHOICE] = parts[0]._replace(value=choice, typed=typed)
    return layer


def merge_scopes(layers: Iterable[Layer]) -> Layer:
    """One source's scopes, widest first. A narrower scope that gives only a partition divides the wider one's model."""
    merged: Layer = {}
    for layer in layers:
        wider, narrower = merged.get(CHOICE), layer.get(CHOICE)
        merged |= layer
        if wider and narrower and narrower.value.partition and not (narrower.value.models or narrower.value.memory):
            merged[CHOICE] = narrower._replace(value=narrower.value._replace(models=wider.value.models))
    return merged
