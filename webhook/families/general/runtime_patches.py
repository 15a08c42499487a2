"""Reads and writes a TrainJob's `spec.runtimePatches`, in which the author, raypolicy and Kueue each have entries."""

from webhook.kube import strategic_merge
from webhook.kube.editor import Editor
from webhook.kube.normal_form import normalized
from webhook.kube.objects import Json, Object, list_at, map_at, text_at

OURS, KUEUES = "raypolicy.dev/manager", "kueue.x-k8s.io/manager"
# Stands for every other manager of a patch.
AUTHORS = ""
PATCHES = ("spec", "runtimePatches")
JOBS, POD = ("trainingRuntimeSpec", "template", "spec", "replicatedJobs"), ("template", "spec", "template")


def authors_part(workload: Object) -> list[Json]:
    """Return the author's patches without the time at which Trainer saw each."""
    return [normalized(patch | {"time": None}) for patch in patches_by(workload, AUTHORS)]


def patches_by(workload: Object, *managers: str) -> list[Object]:
    found = []
    for patch in list_at(workload, *PATCHES):
        manager = text_at(patch, "manager")
        if (manager if manager in (OURS, KUEUES) else AUTHORS) in managers:
            found.append(patch)
    return found


def jobs_in(patches: list[Object]) -> list[Object]:
    return [job for patch in patches for job in list_at(patch, *JOBS)]


def patched(job: Object, patches: list[Object]) -> Object:
    """Return the pod template of one of a runtime's jobs, with some patches."""
    template = map_at(job, *POD)
    for entry in jobs_in(patches):
        if entry.get("name") == text_at(job, "name"):
            template = strategic_merge.merged(template, map_at(entry, *POD))
    return template


def store_patch(editor: Editor, jobs: tuple[str, ...], template: Object) -> None:
    """Put a patch for some jobs in raypolicy's entry."""
    ours = next(iter(patches_by(editor.document, OURS)), {"manager": OURS})
    entries = [entry for entry in list_at(ours, *JOBS) if entry.get("name") not in jobs]
    if template:
        entries += ({"name": name, "template": {"spec": {"template": template}}} for name in jobs)
    entries.sort(key=lambda entry: text_at(entry, "name"))
    ours = ours | {"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": entries}}}}
    store_entries(editor, [ours] if entries else [])


def store_entries(editor: Editor, ours: list[Object]) -> None:
    """Replace raypolicy's entry of the patches, which comes after the author's and before Kueue's."""
    if patches := patches_by(editor.document, AUTHORS) + ours + patches_by(editor.document, KUEUES):
        editor.set(PATCHES, patches)
    else:
        editor.remove(PATCHES, keep=1)
