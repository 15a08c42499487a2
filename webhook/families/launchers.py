"""The programs that start a process for each GPU, and the number of processes that a command gives one of them."""

import math
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from webhook.kinds.told import Told, count_in, option_of, words_of
from webhook.kube.objects import Object, text_at
from webhook.kube.quantity import UNIT

_TORCHRUN = ("torchrun", "torch.distributed.run", "torch.distributed.launch")


class Processes(NamedTuple):
    """A setting for the processes in one pod. Its value is a number, or a word such as `auto`."""

    setting: str
    value: str
    fix: str = "Make the two agree, or set that to auto."

    def told(self) -> Iterator[Told]:
        if count := count_in(self.value):
            yield from _needs(count, f"{self.setting} is {count}, and each process takes one", self.fix)
        elif self.value == "gpu":
            yield Told(f"{self.setting} is gpu, which needs one", self.fix, least=UNIT)


def runs_torchrun(container: Object) -> bool:
    return any(word.endswith(_TORCHRUN) for word in words_of(container))


def processes_in(container: Object, nodes: int) -> Processes | None:
    """Read a container's command. `nodes` is the number of pods that run it together, or 0 if that is not known."""
    words, fix = words_of(container), "Make the two agree, or leave that option out."
    # An image's entrypoint may be torchrun.
    own = _words_for(words, *_TORCHRUN) or list(takewhile(_is_no_script, words))
    if value := option_of(container, "--nproc-per-node", "--nproc_per_node", among=own):
        return Processes("torchrun's --nproc-per-node", value)
    if value := option_of(container, "--num_gpus", among=_words_for(words, "deepspeed")):
        return Processes("deepspeed's --num_gpus", value, fix)
    own = _words_for(words, "accelerate", "accelerate.commands.launch")
    total = count_in(option_of(container, "--num_processes", "--num-processes", among=own))
    given = _number_for(container, own, "--num_machines", "--num-machines")
    machines = nodes if given is None else given
    if total and machines:
        setting = f"accelerate's --num_processes of {total}, for each of {machines} pods,"
        return Processes(setting, str(-(-total // machines)), fix)
    return None


def told_to_vllm(container: Object, nodes: int) -> Iterator[Told]:
    """Read a vLLM server's parallel sizes. It refuses to start with fewer GPUs, and leaves any others idle."""
    words = words_of(container)
    is_server = "serve" in words or any(word.startswith("--model") for word in words) or "command" not in container
    if not (is_server and any("vllm" in text for text in (text_at(container, "image"), *words))):
        return

    def size(name: str, *short: str) -> int | None:
        return _number_for(container, words, f"--{name}", f"--{name.replace('-', '_')}", *short)

    sizes = [size("tensor-parallel-size", "-tp"), size("pipeline-parallel-size", "-pp")]
    if (given := size("nnodes")) is not None:
        nodes = given
    elif nodes == 1 and _joins_ray(container, words):
        nodes = 0  # Other pods may join.
    copies, all_copies = size("data-parallel-size-local", "-dpl"), size("data-parallel-size", "-dp")
    has_rank = size("data-parallel-rank", "-dpn") is not None
    if copies is None and nodes == 1 and not has_rank:
        copies = all_copies
    elif has_rank and nodes > 1 and all_copies == nodes:
        return  # The rank may be that of a pod, or that of all the pods together.
    elif (copies or 0) > 1 or (nodes > 1 and all_copies == nodes):
        nodes = 1  # Each copy is whole in one pod.
    world = math.prod(1 if one is None else one for one in (*sizes, copies))
    # Its sizes may be on another pod's command.
    is_unsaid = sizes == [None, None] and (nodes != 1 or not words or _has_hidden_options(words))
    if world and nodes and not is_unsaid:
        each = -(-world // nodes)
        per_pod = f", or {each} for each of {nodes} pods" if nodes > 1 else ""
        yield from _needs(each, f"vLLM's parallel sizes come to {world}{per_pod}", "Make --tensor-parallel-size agree.")


def _needs(gpus: int, effect: str, fix: str) -> Iterator[Told]:
    """With fewer GPUs the program fails, and more are only idle."""
    yield Told(effect, fix, least=gpus * UNIT)
    yield Told(effect, fix, most=gpus * UNIT, is_harmless=True)


def _joins_ray(container: Object, words: list[str]) -> bool:
    backends = (option_of(container, name) for name in ("--distributed-executor-backend", "--data-parallel-backend"))
    return ("ray", "start") in pairwise(words) or "ray" in backends


def _has_hidden_options(words: list[str]) -> bool:
    """Whether vLLM gets options from a file, or from a variable that is neither its model nor an option's value."""
    unnamed = (word for before, word in pairwise(words) if before != "serve" and not before.startswith("-"))
    return any(word.startswith("--config") for word in words) or any(word.lstrip("\"'")[:1] == "$" for word in unnamed)


def _number_for(container: Object, words: list[str], *spellings: str) -> int | None:
    """Return None for an option that is not among some words, and 0 for one whose value cannot be told."""
    is_given = any(word.partition("=")[0] in spellings for word in words)
    return count_in(option_of(container, *spellings, among=words)) if is_given else None


def _words_for(words: list[str], *programs: str) -> list[str]:
    """Return a launcher's own words, as options after the script are the script's."""
    start = next((index for index, word in enumerate(words) if word.endswith(programs)), len(words))
    return list(takewhile(_is_no_script, words[start:]))


def _is_no_script(word: str) -> bool:
    return not word.endswith(".py")
