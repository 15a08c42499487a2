"""The annotation by which an author asks for today's policies."""

from webhook.kube.editor import Editor
from webhook.kube.objects import Object, as_text, dig
from webhook.policy.annotations import REFRESH

_PATH = ("metadata", "annotations", REFRESH)


def is_asked_for(old: Object, new: Object) -> bool:
    """Removing the annotation asks for nothing, or applying a manifest that lacks it would restart the workload."""
    return dig(new, _PATH) not in (None, dig(old, _PATH))


def asking(resource: Object) -> Object:
    """The update of a live resource that refreshes it."""
    editor = Editor(resource)
    editor.set(_PATH, as_text(dig(resource, _PATH)) + "+")
    return editor.document
