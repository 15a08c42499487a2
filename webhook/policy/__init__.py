"""Policies, annotations and the accelerator catalog: their types, loading and matching."""
