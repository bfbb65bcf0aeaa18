"""`rarefy mlir`: run a program written for MLIR's sparsifier."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer


def mlir(
    program: Annotated[Path, typer.Argument(help="The program, or - for standard input.")],
    entry: Annotated[
        str | None,
        typer.Option("--entry", "-e", help="The function to run. By default main, or else entry."),
    ] = None,
    sparsifier: Annotated[
        str,
        typer.Option(
            "--sparsifier",
            "--sparse-compiler",
            help="MLIR's options, such as 'vl=8'.",
            metavar="TEXT",
        ),
    ] = "",
    entry_point_result: Annotated[
        str,
        typer.Option(
            help="With void, a number that the entry returns is not printed.", metavar="TYPE"
        ),
    ] = "",
) -> None:
    """Run an MLIR program, and print what mlir-opt --sparsifier and mlir-runner would."""
    from rarefy.mlir import load
    from rarefy.mlir.printing import entry_result

    given = (
        sys.stdin.buffer.read().decode(errors="replace") + "\n" if str(program) == "-" else program
    )
    module = load(given, sparsifier=sparsifier)
    result = module[entry or ("entry" if "entry" in module and "main" not in module else "main")]()
    if entry_point_result != "void":
        sys.stdout.write(entry_result(result))
