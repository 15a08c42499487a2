"""Who wrote each value of a pod: its author, raypolicy, Kueue, KubeRay or the API server's admission plugins.

Nothing outside this package reads a record or takes a change back.
"""

from webhook.authorship.reading import Authorship, with_own_labels

__all__ = ["Authorship", "with_own_labels"]
