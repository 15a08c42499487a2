"""raypolicy schema"""

import click

from webhook.cli import options
from webhook.cli.output import print_json
from webhook.policy.schema import json_schema


@click.command("schema")
@options.output("json")
def command(output: str) -> None:
    """Print the JSON Schema of policy files, for editors.

    \b
    Example:
      raypolicy schema > schema.json
    Then start each policy file with:
      # yaml-language-server: $schema=schema.json
    """
    print_json(json_schema())
