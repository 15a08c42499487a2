"""`raypolicy schema` prints the format of policy files."""

import click
import yaml

from webhook.cli import options
from webhook.cli.output import print_json, write_document
from webhook.policy.schema import definitions as kinds
from webhook.policy.schema import json_schema


@click.command("schema")
@click.option("--definitions", is_flag=True, help="Print the CustomResourceDefinitions instead, as YAML.")
@options.output("json")
def command(definitions: bool, output: str) -> None:
    """Print the JSON Schema of policy files, for editors.

    \b
    Example:
      raypolicy schema > schema.json
    Then start each policy file with:
      # yaml-language-server: $schema=schema.json
    """
    if definitions:
        write_document(yaml.safe_dump_all(kinds.definitions(), explicit_start=True, sort_keys=False, width=120))
    else:
        print_json(json_schema())
