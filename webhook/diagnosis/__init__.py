"""Explains a live cluster for `status`, `usage` and `doctor`. It only reads, and has no part in answering a review."""
