import io

import numpy as np
import pytest

from rarefy.base.errors import RarefyError
from rarefy.formats.format import Format

PLAIN = "1 1 2 1.5\n2 1 1 -3\n"
DENSE = [[[0, 1.5]], [[-3, 0]]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (PLAIN, DENSE),
        ("3 2\n2 1 2\n" + PLAIN, DENSE),
        ("; extended FROSTT format\n3 2\n2 1 2\n" + PLAIN, DENSE),
        ("\ufeff# a\r\n\r\n3\t2\r\n# b\r\n2 1 2 # c\r\n" + PLAIN.replace("\n", "\r\n\r\n"), DENSE),
        ("3 2\n3 1 2\n" + PLAIN, [*DENSE, [[0, 0]]]),
        ("2 1\n1 2\n1 2 5\n", [[0, 5]]),
        ("1 1\n3\n2 5\n", [0, 5, 0]),
        ("2 1\n1 2\n3 5\n", [2, 1, 5]),
        ("2 1\n1 2\n", [2, 1]),
        ("1 7\n", [7]),
        ("0 0 1 1.5\n1 0 0 -3\n", DENSE),
        ("3 2\n3 1 2\n0 0 1 1.5\n1 0 0 -3\n", [*DENSE, [[0, 0]]]),
        ("3\n3 1 2\n" + PLAIN, [*DENSE, [[0, 0]]]),
        ("3\n1 1 2\n", [[[0, 0]]]),
        ("1\n3\n2 5\n", [0, 5, 0]),
        ("sptensor\n3\n3 1 2\n2\n" + PLAIN, [*DENSE, [[0, 0]]]),
        ("sptensor\n1\n3\n1\n0 5\n", [5, 0, 0]),
        ("# extended FROSTT format\n2 0\n1 2\n", [[0, 0]]),
    ],
)
def test_with_and_without_a_header(read_text, content, expected):
    assert read_text(content, "a.tns").to_numpy().tolist() == expected


def test_the_output_of_savetxt(read_text):
    text = io.StringIO()
    np.savetxt(text, [[1, 1, 2, 1.5], [2, 1, 1, -3]])
    tensor = read_text(text.getvalue(), "a.tns")
    assert (tensor.format, tensor.to_numpy().tolist()) == (Format("csf"), DENSE)


def test_dtype_selects_exact_integers_and_complex_pairs(read_text):
    assert read_text(f"1 1 {2**53 + 1}\n", "a.tns", dtype="int64").values[0] == 2**53 + 1
    assert read_text("2 1\n1 1\n1 1 3 4\n", "a.tns", dtype=complex).values[0] == 3 + 4j


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "line 1: the file has no header and no entries"),
        ("i j k value\n" + PLAIN, "line 1: 'i' is not a number"),
        (PLAIN.replace(" ", ","), "line 1: expected indices and a value.*put spaces"),
        (PLAIN + "1 1 4\n", "line 3: expected 3 indices and a value"),
        (PLAIN + "1 -1 1 4\n", "line 3: the index '-1' is outside"),
        ("3 2\n2 1 2\n0 0 0 1\n2 1 1 1\n", ".*start at 0, but also an index 2 .* start at 1"),
        ("sptensor\n3\n2 1 2\n3\n" + PLAIN, "line 6: the file ends after 2 of its 3 entries"),
        ("3\n2 1\n" + PLAIN, "line 2: .*rank 3, but 2 sizes"),
        ("3 3\n2 1 2\n" + PLAIN, "line 4: the file ends after 2 of its 3 entries"),
        ("3 2\n1 1 2\n" + PLAIN, "line 4: the index '2' is outside 0 to 1"),
        ("2 1\n1 1\n1 1 3 4\n", "line 3: expected 2 indices and a value"),
        ("# extended FROSTT format\n3 2\n2 1\n" + PLAIN, "line 3: .*rank 3, but 2 sizes"),
        ("2 0\n1 2\n", "line 1: this is either an empty matrix or a vector"),
        ("1 " * 40, "line 1: 39 dimensions are more than the limit of 32"),
    ],
)
def test_a_malformed_file(read_text, content, message):
    with pytest.raises(RarefyError, match=f"a.tns: {message}"):
        read_text(content, "a.tns")
