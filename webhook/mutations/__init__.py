"""One module a concern, each with one entry point: `apply(pod, plan)`."""
