"""The `rarefy` command."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from rarefy.base.errors import RarefyError
from rarefy.cli.file_commands import convert, info, spy
from rarefy.cli.kernel_commands import emit, explain, run
from rarefy.cli.mlir import mlir

__all__ = ["main"]

# Rich's markup would take the subscripts in the examples for styles.
_app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (run, explain, emit, info, convert, spy, mlir):
    _app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rarefy {version('rarefy')}")
        raise typer.Exit


@_app.callback()
def _rarefy(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Compile index notation over sparse tensors, and run it on files.

    \b
    Examples:
      rarefy run 'C[i,j] = A[i,k] * A[k,j]' A=web.mtx.gz -o C.mtx
      rarefy explain 'y[i] = A[i,j] * x[j]' A=web.mtx.gz x=ones
      rarefy info web.mtx.gz
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit. A user's mistake is one message and status 2."""
    try:
        _app(arguments, prog_name="rarefy")
    except (RarefyError, MemoryError) as error:
        # The library's advice names a Python argument, which is an option here.
        message = re.sub(r'sizes=\{"(\w+)": \(?\.\.\.(?:,\))?\}', r"--size \1=N", str(error))
        message = re.sub(r'\b(type|key)="([^"]*)"', r"--\1 \2", message)
        print(f"rarefy: {message or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
