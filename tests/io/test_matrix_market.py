import bz2
import gzip

import numpy as np
import pytest

from rarefy.base.errors import RarefyError
from rarefy.formats.format import Format

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "2 3 3\n1 1 1.5\n2 3 -2e2\n1 2 0.25\n"
DENSE = [[1.5, 0.25, 0], [0, 0, -200]]


@pytest.mark.parametrize(
    ("banner", "body", "expected"),
    [
        ("matrix coordinate real symmetric", "2 2 2|1 1 4|2 1 7", [[4.0, 7], [7, 0]]),
        ("matrix coordinate real symmetric", "2 2 1|1 2 7", [[0.0, 7], [7, 0]]),
        (
            "matrix coordinate pattern symmetric",
            "3 3 2|2 1|1 3",
            [[0.0, 1, 1], [1, 0, 0], [1, 0, 0]],
        ),
        ("matrix coordinate integer skew-symmetric", "2 2 1|2 1 7", [[0, -7], [7, 0]]),
        ("matrix coordinate complex hermitian", "2 2 1|2 1 3 4", [[0, 3 - 4j], [3 + 4j, 0]]),
        ("matrix coordinate integer general", "1 2 1|1 2 9007199254740993", [[0, 2**53 + 1]]),
        ("matrix coordinate double general", "1 2 2|1 2 3|1 2 -5", [[0.0, -2]]),
        ("matrix coordinate real general", "1 2 2|1 1 1.5D+02|1 2 -Inf", [[150, -np.inf]]),
        ("matrix coordinate real general", "0 2 0", np.zeros((0, 2))),
        ("matrix array integer general", "2 3|1|2|3|4|5|6", [[1, 3, 5], [2, 4, 6]]),
        ("matrix array real symmetric", "2 2|1|2|3", [[1.0, 2], [2, 3]]),
        ("matrix array integer skew-symmetric", "3 3|1|2|3", [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("matrix array complex hermitian", "2 2|1 0|2 5|3 0", [[1, 2 - 5j], [2 + 5j, 3]]),
        ("matrix array unsigned-integer general", f"1 1|{2**64 - 1}", [[2**64 - 1]]),
        ("vector coordinate real general", "3 1|2 5", [0.0, 5, 0]),
        ("vector array real general", "2|4|5", [4.0, 5]),
        ("tensor coordinate real general", "1 2 2 1|1 2 1 5", [[[0.0, 0], [5, 0]]]),
        ("tensor array real general", "2 1 2|1|2|3|4", [[[1.0, 3]], [[2, 4]]]),
    ],
)
def test_each_object_field_and_symmetry(read_text, banner, body, expected):
    tensor = read_text(f"%%MatrixMarket {banner}\n" + body.replace("|", "\n"))
    np.testing.assert_array_equal(tensor.to_numpy(), np.array(expected), strict=True)


def test_a_symmetric_diagonal_is_stored_once_and_zeros_are_kept(read_text):
    assert read_text(BANNER.replace("general", "symmetric") + "2 2 2\n1 1 4\n2 1 0\n").nnz == 3


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\xa0 "),
        "\n" + CLEAN.replace("\n", "  \n\n \t"),
        "% above\n" + CLEAN.replace("\n", "\n% between, 1 1 1\n  # too\n"),
        CLEAN.replace("\n", " % after\n"),
        CLEAN.replace("\n", "\n% Jos\xe9\n", 1).encode("latin-1"),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.rstrip(),
        CLEAN.replace("1 2 0.25", "1.0e+00 +2 +.25"),
    ],
)
def test_a_file_as_people_save_it(read_text, content):
    assert read_text(content).to_numpy().tolist() == DENSE


@pytest.mark.parametrize(
    ("name", "pack"), [("a.mtx.gz", gzip.compress), ("A.MTX.BZ2", bz2.compress)]
)
def test_compressed(read_text, name, pack):
    packed = pack(CLEAN.encode())
    assert read_text(packed, name).to_numpy().tolist() == DENSE
    for damaged in (packed[:-9], packed[:20] + b"\xff" * 9 + packed[29:], CLEAN):
        with pytest.raises(RarefyError, match=f"{name}: "):
            read_text(damaged, name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5", "1,5", "line 3: '1,5' is not a number; put spaces"),
        ("1.5", "15%", "line 3: '15%' is not a number"),
        ("1.5", "1.5-3", "line 3: '1.5-3' is not a number"),
        ("1.5", "1_5", "line 3: '1_5' is not a number"),
        ("1.5", "0x10", "line 3: '0x10' is not a number"),
        ("1.5", "1.5\0", "line 3: .* is not a number"),
        ("1.5", "1.5 9", "line 3: expected 2 indices and a value, found '1 1 1.5 9'"),
        ("1.5", "", "line 3: expected 2 indices and a value"),
        ("1.5", "1e310", "line 3: '1e310' is too large for a float64"),
        ("1 2 0", "0 2 0", "line 5: the index '0' is outside 1 to 2; indices start at 1"),
        ("1 2 0", "1 4 0", "line 5: the index '4' is outside 1 to 3"),
        ("1 2 0", "1 1.5 0", "line 5: the index '1.5' is not a whole number"),
        ("1 2 0", "1 1e999999999 0", "line 5: the index '1e999999999' is outside"),
        ("2 3 3", "2 3 2", "line 5: more entries than the 2 in the header"),
        ("2 3 3", "2 3 4", "line 5: the file ends after 3 of its 4 entries"),
        ("2 3 3", "2 3 4000000000000", "line 2: the header calls for 4000000000000 entries"),
        ("2 3 3", "2 3", "line 2: expected the matrix's rows and columns, then its number"),
        ("2 3 3", "-2 3 3", "line 2: the size '-2' is outside"),
        ("2 3 3", f"{2**62 + 1} 3 3", "line 2: the size .* is outside"),
        ("real", "integer", "line 3: the integer value '1.5' is not a whole number"),
        ("real", "pattern", "line 3: expected 2 indices and no value"),
        ("real", "rational", "line 1: unknown field 'rational'"),
        ("coordinate real", "array pattern", "line 1: an array lists values"),
        ("general", "symmetric", "line 2: only a square matrix can be symmetric"),
        (" general", "", "line 1: expected a banner"),
        (BANNER, "", "line 1: expected a banner .* found '2 3 3'"),
        (CLEAN, "", "line 1: expected a banner .* found nothing"),
        (CLEAN, BANNER + "% nothing\n", "line 2: the file ends before its size line"),
        pytest.param("1.5", "1" * 2**22, "line 3: the line is longer than", id="endless"),
    ],
)
def test_a_malformed_file_gets_its_name_line_and_cause(read_text, old, new, message):
    with pytest.raises(ValueError, match=f"a.mtx: {message}") as caught:
        read_text(CLEAN.replace(old, new))
    assert isinstance(caught.value, RarefyError)


def test_a_compressed_file_gets_no_memory_for_its_claim(read_text):
    packed = gzip.compress(CLEAN.replace("2 3 3", f"2 3 {2**60}").encode())
    with pytest.raises(RarefyError, match="line 5: the file ends after 3 of"):
        read_text(packed, "a.mtx.gz")


def test_a_symmetric_file_with_both_triangles_is_ambiguous(read_text):
    with pytest.raises(RarefyError, match=r"both \(2, 1\) and \(1, 2\) are listed"):
        read_text(BANNER.replace("general", "symmetric") + "2 2 2\n1 2 7\n2 1 7\n")


def test_a_mirror_image_that_overflows(read_text):
    with pytest.raises(RarefyError, match="int64 cannot negate"):
        read_text(f"%%MatrixMarket matrix array integer skew-symmetric\n2 2\n{-(2**63)}\n")


def test_the_format_follows_the_file_unless_given(read_text):
    assert read_text(CLEAN).format == Format("csr")
    assert read_text("%%MatrixMarket matrix array real general\n1 1\n4\n").format == Format("dense")
    chosen = read_text(CLEAN, format="csc", dtype="float32")
    assert (chosen.format, chosen.dtype) == (Format("csc"), np.float32)
    assert chosen.to_numpy().tolist() == DENSE
    assert read_text(CLEAN, format="dense").to_numpy().tolist() == DENSE


def test_memory_follows_the_entries(read_text):
    tensor = read_text(BANNER + f"{2**62} {2**62} 1\n{2**62} {2**62 - 1} 3\n")
    assert tensor.format == Format("dcsr")
    assert tensor.to_coords()[0].tolist() == [[2**62 - 1], [2**62 - 2]]
