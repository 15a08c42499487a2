"""What Dask has been told, and how its operator names and labels a group's pods."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from webhook.kinds.pod_sets import WORKER, PodSet
from webhook.kinds.told import Told, count_in, option_of, words_of
from webhook.kinds.workload_kind import WorkloadKind, as_texts
from webhook.kube.objects import Object, as_text, labels_of, name_of, text_at
from webhook.kube.pods import NVIDIA
from webhook.kube.quantity import UNIT

_PROGRAM = re.compile(r"\bdask[-_ ](?:cuda[- ])?(?:worker|scheduler|spec)\b")
_CUDA_WORKER = re.compile(r"\bdask[-_ ]cuda(?:[- ]worker|\.cli)\b")
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,20})?(?:e\+?[0-9]{1,2})?) *([kmgtp]?)(i?)b?")
_FIX = "Change that option too, or remove it so that Dask follows the pod."


class DaskKind(WorkloadKind):
    """A resource from which the operator makes Deployments. Only the commands read it, and the webhook its pods."""

    def templates(self, workload: Object) -> list[PodSet]:
        name, keys, is_group = name_of(workload), self.family.labels, self.resource.kind == "DaskWorkerGroup"
        found = []
        for pod_set in super().templates(workload):
            group, labels = "", as_texts(labels_of(workload)) | pod_set.labels
            if pod_set.role == WORKER:
                group = labels[keys.group] = name if is_group else f"{name}-default"
            if is_group:
                labels[keys.workload] = text_at(workload, "spec", "cluster")
            # An owner has not been admitted either, so its templates are as their author wrote them.
            found.append(replace(pod_set, group=group, labels=labels, is_owned=False))
        return found


class DaskPodSet(PodSet):
    """The scheduler or a worker."""

    __slots__ = ()
    fixes_sizes, sized_by_limits = True, (WORKER,)

    def main_index(self) -> int:
        """Find the container that runs Dask by its command, or else by the name that Dask's own client gives it."""
        containers, names = self.pod["spec"]["containers"], self.family.labels.roles
        signs = [(bool(_PROGRAM.search(" ".join(words_of(one)))), one.get("name") in names) for one in containers]
        return signs.index(max(signs))

    def told(self, resource: str, limits: Object) -> Iterator[Told]:
        """Read a worker's options. Both are for each of its processes, and dask-cuda starts one for each GPU."""
        container = self.main if self.role == WORKER else {}
        processes = count_in(option_of(container, "--nworkers", "--nprocs")) or 1
        if _CUDA_WORKER.search(" ".join(words_of(container))):
            processes = count_in(as_text(limits.get(NVIDIA))) or 1
        threads = count_in(option_of(container, "--nthreads")) * processes * UNIT
        memory = option_of(container, "--memory-limit")
        if resource == "cpu" and threads:
            # Dask rounds a part of a CPU up to a thread.
            yield Told("the worker's --nthreads fixes its threads", _FIX, threads - UNIT + 1, threads)
        elif resource == "memory" and (size := _bytes_in(memory) * processes * UNIT):
            # A process keeps to the pod's limit if that is lower, but does not know of the other processes.
            yield Told("the worker's --memory-limit fixes its memory", _FIX, size if processes > 1 else 0, size)
        elif resource == "memory" and threads and memory in ("", "auto") and limits.get("cpu") is None:
            effect = "Dask uses only a part of that if it has --nthreads and no CPU limit"
            yield Told(effect, "Give the worker a CPU limit of one for each thread.", most=0, is_harmless=True)


def _bytes_in(text: str) -> int:
    """Read a size as Dask does. A number up to 1 is a part of the pod's limit, and so is no size."""
    if not (parts := _SIZE.fullmatch(text.strip().lower())):
        return 0
    size = Fraction(parts[1]) * (1024 if parts[3] else 1000) ** " kmgtp".index(parts[2] or " ")
    return int(size) if size > 1 else 0
