"""What is particular to Kueue: the fields that it writes in a template when it starts or stops a workload."""

from webhook.kube.editor import Editor
from webhook.kube.meaning import meaning
from webhook.kube.objects import Object, Path

_WRITTEN_PATHS: tuple[Path, ...] = (
    ("metadata", "labels"),
    ("metadata", "annotations"),
    ("spec", "nodeSelector"),
    ("spec", "tolerations"),
    ("spec", "schedulingGates"),
)


def could_have_made(before: Object, after: Object) -> bool:
    """Whether two templates differ only in fields that Kueue writes."""
    editors = Editor(before), Editor(after)
    for editor in editors:
        for path in _WRITTEN_PATHS:
            editor.remove(path, keep=0)
    return bool(meaning(editors[0].document) == meaning(editors[1].document))
