"""Explains a live cluster for `status` and `doctor`. Diagnosis only reads, and has no part in answering a review."""
