"""Chooses a pod's accelerators, and adds what follows from the accelerators that a pod holds."""
