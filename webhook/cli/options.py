"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from webhook.policy import values

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _valid_namespace(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    try:
        return None if value is None else values.namespace(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def namespace(description: str = "The namespace of objects that name none.  [default: default]") -> Decorator:
    """Return the `-n` flag, which takes only a valid name."""
    return click.option("-n", "--namespace", metavar="NS", callback=_valid_namespace, help=description)


def policies(default: str = "the bundled policy") -> Decorator:
    """Return the `--policies` flag. `default` tells the reader of the help what serves without the flag."""
    return click.option(
        "--policies",
        "policy_path",
        type=click.Path(path_type=Path),
        multiple=True,
        callback=lambda context, parameter, paths: paths or None,
        envvar="RAYPOLICY_POLICIES",
        show_envvar=True,
        help=f"A folder of policy files, or one file. Repeat it to use several together. Without it, {default}.",
    )


def output(*formats: str) -> Decorator:
    """Return the `-o` flag for some formats, of which the first is the default."""
    choices = formats or ("text", "json")
    return click.option("-o", "--output", type=click.Choice(choices), default=choices[0], show_default=True)


kubeconfig = click.option(
    "--kubeconfig", metavar="FILE", envvar="KUBECONFIG", help="Without it, the file that kubectl would use."
)
files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
