"""`raypolicy validate` checks policy files."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from webhook.cli import options
from webhook.cli.options import Source
from webhook.cli.output import print_json, say, warn
from webhook.files.source import InputError, Problem, UnreadableError, paths_in, read_file, yaml_files
from webhook.policy import declared, lint, loader
from webhook.policy.policy_set import PolicySet
from webhook.policy.schema import DECLARATION_KIND


@click.command("validate")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@options.source()
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@options.output()
def command(path: Path | None, source: Source, strict: bool, output: str) -> None:
    """Check policies, and warn of what cannot work.

    \b
    Examples:
      raypolicy validate --policies policies/
      raypolicy validate policies/ --strict -o json
    """
    is_ambient = click.get_current_context().get_parameter_source("policy_path") is ParameterSource.ENVIRONMENT
    paths = paths_in(path) + paths_in(None if path and is_ambient else source.path)
    errors: list[Problem] = []
    warnings: list[Problem] = []
    policies = None
    try:
        policies = replace(source, path=paths or None).read()
        warnings = lint.warnings(policies) + [problem for root in paths for problem in _unread_policies(root)]
        if source.from_cluster:
            warnings += _missing_names(source, policies) + _check_kinds(paths, policies)
    except UnreadableError:
        raise
    except InputError as error:
        errors, policies = error.problems, None
    if output == "json":
        names = [policy.name for policy in policies.policies] if policies else []
        notes = {
            "errors": [error._asdict() for error in errors],
            "warnings": [warning._asdict() for warning in warnings],
        }
        print_json({"valid": not errors, "policies": names, **notes})
    else:
        for problem in errors:
            say(problem, err=True)
        for problem in warnings:
            warn(problem)
        if policies:
            counts = f"policies: {len(policies.policies)}, warnings: {len(warnings)}"
            say(f"Valid ({counts}, platform: {policies.catalog.platform.name}, revision: {policies.revision})")
    if errors or (strict and warnings):
        sys.exit(1)


def _missing_names(source: Source, policies: PolicySet) -> list[Problem]:
    from webhook.diagnosis import names

    with options.cluster_errors():
        return names.missing_for_policies(policies, source.connect())


def _check_kinds(paths: Sequence[Path], policies: PolicySet) -> list[Problem]:
    """Check the paths of each WorkloadKind in the files against the cluster, and return the warnings or raise."""
    documents = loader.documents_in(loader.read_sources(tuple(paths)), []) if paths else ()
    results = [declared.check_against_cluster(one, policies.store) for one in documents if one.kind == DECLARATION_KIND]
    if errors := [error for found, _ in results for error in found]:
        raise InputError(errors)
    return [warning for _, found in results for warning in found]


def _unread_policies(path: Path) -> list[Problem]:
    found = []
    subfolders = [entry for entry in path.iterdir() if entry.is_dir()] if path.is_dir() else []
    for folder in sorted(subfolder for subfolder in subfolders if not subfolder.name.startswith(".")):
        with suppress(InputError):
            for file in yaml_files(folder):
                if re.search(r"^kind: *RayPolicy *$", read_file(file), re.MULTILINE):
                    found.append(Problem(str(file), None, f"is not read, as it is in a subfolder. Move it to {path}."))
    return found
