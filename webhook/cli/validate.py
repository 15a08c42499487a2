"""raypolicy validate"""

import re
import sys
from contextlib import suppress
from pathlib import Path

import click

from webhook.cli import options
from webhook.cli.output import print_json, warn
from webhook.files import source
from webhook.files.source import InputError, Problem, UnreadableError
from webhook.policy import lint, loader


@click.command("validate")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@options.policies()
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@options.output()
def command(path: Path | None, policy_path: Path | None, strict: bool, output: str) -> None:
    """Check policies, and warn of what cannot work.

    \b
    Examples:
      raypolicy validate --policies policies/
      raypolicy validate policies/ --strict -o json
    """
    path = path or policy_path
    errors: list[Problem] = []
    warnings: list[Problem] = []
    policies = None
    try:
        policies = loader.load(path)
        warnings = lint.warnings(policies) + _unread_policies(path)
    except UnreadableError:
        raise
    except InputError as error:
        errors = error.problems
    if output == "json":
        names = [policy.name for policy in policies.policies] if policies else []
        notes = {"errors": [each._asdict() for each in errors], "warnings": [each._asdict() for each in warnings]}
        print_json({"valid": not errors, "policies": names, **notes})
    else:
        for problem in errors:
            click.echo(problem, err=True)
        for problem in warnings:
            warn(problem)
        if policies:
            counts = f"policies: {len(policies.policies)}, warnings: {len(warnings)}"
            click.echo(f"Valid ({counts}, platform: {policies.catalog.platform.name}, revision: {policies.revision})")
    if errors or (strict and warnings):
        sys.exit(1)


def _unread_policies(path: Path | None) -> list[Problem]:
    found = []
    subfolders = [each for each in path.iterdir() if each.is_dir()] if path and path.is_dir() else []
    for folder in sorted(each for each in subfolders if not each.name.startswith(".")):
        with suppress(InputError):
            for file in source.yaml_files(folder):
                if re.search(r"^kind: *RayPolicy *$", source.read_file(file), re.MULTILINE):
                    found.append(Problem(str(file), None, f"is not read, as it is in a subfolder. Move it to {path}."))
    return found
