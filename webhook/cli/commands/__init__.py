"""One module a subcommand. Each has a `command`, whose docstring is the help text."""
