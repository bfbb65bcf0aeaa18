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
from rarefy.io.dispatch import file_type
from rarefy.io.files import blaming, replacing

_SIDE = 1024  # of spy's picture, in pixels

File = Annotated[
    str, typer.Argument(metavar="FILE", help="A .mtx, .ttx, .tns, .npz, .npy or .h5 file.")
]


def info(file: File) -> None:
    """Show a file's shape, type and entries.

    \b
    Example:
      rarefy info web.mtx.gz
    """
    for label, fact in report.facts(read_with_progress(file)).items():
        print(f"{label:<12}{fact!s}")


def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="The file to read.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option("-f", "--format", metavar="FORMAT", help="The format, such as csc or dense."),
    ] = None,
) -> None:
    """Write a file as another type.

    The end of each name decides its type.

    \b
    Examples:
      rarefy convert web.mtx.gz web.h5
      rarefy convert small.mtx small.npy -f dense
    """
    file_type(path := output_path(target))
    write(path, read_with_progress(source, None if format is None else Format(format)))


def spy(
    file: File,
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="PICTURE", help="The .png file to write.")
    ],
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
    picture = pattern_png(read_with_progress(file)._storage, _SIDE)
    with blaming(path), replacing(path) as draft:
        draft.write_bytes(picture)
