"""Runs the `raypolicy` command as `python -m webhook`."""

from webhook.cli import main

main()
