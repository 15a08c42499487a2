"""Finds who wrote each value of a pod: the author, raypolicy, Kueue, the operator or the API server's plugins.

Nothing outside this package reads a record or takes a change back.
"""

from webhook.authorship.reading import Authorship, with_own_labels

__all__ = ["Authorship", "with_own_labels"]
