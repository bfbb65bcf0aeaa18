"""`rarefy run`, `rarefy explain` and `rarefy emit`, which take the same arguments."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from rarefy.base.errors import InvalidError
from rarefy.cli import report
from rarefy.cli.job import prepare
from rarefy.cli.paths import output_path
from rarefy.core.construct import asarray
from rarefy.io import write
from rarefy.io.dispatch import writer


class Language(StrEnum):
    c = "c"
    llvm = "llvm"
    asm = "asm"


Source = Annotated[str, typer.Argument(metavar="STATEMENT", help="Index notation, in quotes.")]
Operands = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME=VALUE]...", help="Each operand: a file, a number, ones or random."
    ),
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "-f", "--format", metavar="NAME=FORMAT", help="The format of an operand or of the result."
    ),
]
Sizes = Annotated[
    list[str] | None, typer.Option("--size", metavar="INDEX=N", help="The extent of an index.")
]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type", metavar="NAME=TYPE", help="What an operand's file holds, such as edges."
    ),
]
Keys = Annotated[
    list[str] | None,
    typer.Option("--key", metavar="NAME=KEY", help="Which array of an operand's file."),
]
# Accepted so that `run` can be swapped for another command without editing the rest of the line.
Unused = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="FILE", help="Ignored, since nothing is computed."),
]


def run(
    source: Source,
    operands: Operands = None,
    formats: Formats = None,
    sizes: Sizes = None,
    types: Types = None,
    keys: Keys = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write the result to this file."),
    ] = None,
) -> None:
    """Compute a statement, and show or write its result.

    \b
    Examples:
      rarefy run 'C[i,j] = A[i,k] * A[k,j]' A=web.mtx.gz -f A=csr -f C=csr -o C.mtx
      rarefy run 'y[i] = alpha * A[i,j] * x[j]' A=web.mtx.gz x=ones alpha=0.5
      rarefy run 'Y[i,k] = A[i,j] * X[j,k]' A=web.mtx.gz X=random --size k=16 -o Y.npy
    """
    if output is not None:
        writer(output_path(output))
    job = prepare(source, operands or [], formats or [], sizes or [], types or [], keys or [])
    result = asarray(job.kernel(job.sizes, **job.operands))
    if output is None:
        print(*report.preview(job.result, result), sep="\n")
    else:
        write(output, result)
        print(report.summary(job.result, result))


def explain(
    source: Source,
    operands: Operands = None,
    formats: Formats = None,
    sizes: Sizes = None,
    types: Types = None,
    keys: Keys = None,
    output: Unused = None,
) -> None:
    """Show a statement's plan and loops.

    \b
    Example:
      rarefy explain 'C[i,j] = A[k,i] * A[k,j]' A=web.mtx.gz -f C=csr
    """
    job = prepare(source, operands or [], formats or [], sizes or [], types or [], keys or [])
    print(job.kernel.explain(job.sizes, **job.operands).rstrip())


def emit(
    source: Source,
    operands: Operands = None,
    formats: Formats = None,
    sizes: Sizes = None,
    types: Types = None,
    keys: Keys = None,
    output: Unused = None,
    language: Annotated[Language, typer.Option(help="What to print.")] = Language.c,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The name of the C function.")
    ] = None,
) -> None:
    """Print the code that a statement compiles to.

    \b
    Example:
      rarefy emit --language c 'y[i] = A[i,j] * x[j]' A=web.mtx.gz x=ones > spmv.c
    """
    job = prepare(source, operands or [], formats or [], sizes or [], types or [], keys or [], name)
    if "language" in job.operands:
        raise InvalidError("an operand of emit cannot be named language")
    print(job.kernel.emit(language.value, job.sizes, **job.operands).rstrip())
