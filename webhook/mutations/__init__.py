"""One module a concern, each with one entry point, `apply(pod, plan)`; and the helpers that they share."""
