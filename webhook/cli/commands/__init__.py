"""One module a subcommand. Each has a `command`, whose docstring is the help text.

`--help` imports them all, so each imports the server and the Kubernetes client, which load slowly, only as it runs.
"""
