"""Kubernetes objects as plain JSON: quantities, selectors, and edits that can be explained and undone."""
