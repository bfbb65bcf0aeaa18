"""`rarefy info`, `rarefy convert` and `rarefy spy`."""

from __future__ import annotations

from typing import Annotated

import typer

from rarefy.array.picture import pattern_png
from rarefy.base.errors import InvalidError
from rarefy.cli import report
from rarefy.cli.paths import output_path, read_with_progress
from rarefy.formats.format import Format
from rarefy.io import write
from rarefy.io.contents import Request
from rarefy.io.dispatch import writer
from rarefy.io.files import replacing

_SIDE = 1024  # of spy's picture, in pixels

File = Annotated[
    str, typer.Argument(metavar="FILE", help="The file to read, or - for standard input.")
]
Type = Annotated[
    str | None,
    typer.Option(
        "--type", metavar="TYPE", help="What the file holds, such as mtx, edges or libsvm."
    ),
]
Key = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="Which of the file's arrays, such as raw/X."),
]


def info(file: File, type: Type = None, key: Key = None) -> None:
    """Show a file's shape, type and entries.

    \b
    Examples:
      rarefy info web.mtx.gz
      rarefy info web-Google.txt.gz --type edges
      rarefy info cells.h5ad --key layers/counts
    """
    for label, fact in report.facts(read_with_progress(file, Request(key=key), type)).items():
        print(f"{label:<12}{fact!s}")


def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="The file to read.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option("-f", "--format", metavar="FORMAT", help="The format, such as csc or dense."),
    ] = None,
    type: Type = None,
    key: Key = None,
) -> None:
    """Write a file as another type.

    The end of each name decides its type. --type and --key are about IN.

    \b
    Examples:
      rarefy convert web.mtx.gz web.h5
      rarefy convert small.mtx small.npy -f dense
    """
    writer(path := output_path(target))
    request = Request(None if format is None else Format(format), key=key)
    write(path, read_with_progress(source, request, type))


def spy(
    file: File,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="PICTURE", help="The .png file to write.")
    ],
    type: Type = None,
    key: Key = None,
) -> None:
    """Draw where a file's entries lie.

    A tensor of rank 3 or more is projected onto its first two dimensions.

    \b
    Example:
      rarefy spy web.mtx.gz -o picture.png
    """
    path = output_path(output)
    if path.suffix.lower() != ".png":
        raise InvalidError(f"{path}: the picture is a PNG, so its name must end in .png")
    picture = pattern_png(read_with_progress(file, Request(key=key), type)._storage, _SIDE)
    with replacing(path) as draft:
        draft.write_bytes(picture)
