"""Each older spelling of an encoding is the same type as its present one."""

import pytest

import rarefy as rf

pytest.importorskip("lark")

BLOCKS = "i floordiv 2, j floordiv 3, i mod 2, j mod 3"
INNER = "i mod 2 : dense, j mod 3 : dense"
BSR = f"map = (i, j) -> (i floordiv 2 : dense, j floordiv 3 : compressed, {INNER})"
BSC = f"map = (i, j) -> (j floordiv 3 : dense, i floordiv 2 : compressed, {INNER})"
FOUR = '["dense", "compressed", "dense", "dense"]'
COO = "map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered))"
LOOSE = "map = (i, j) -> (i : dense, j : loose_compressed)"
GROUPS = "map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : "
CSC = "map = (i, j) -> (j : dense, i : compressed)"
SLICE = (
    "map = (i : #sparse_tensor<slice(1, 4, 1)>, j : #sparse_tensor<slice(?, ?, ?)>) "
    "-> (i : dense, j : compressed)"
)


def load_with(given, returned):
    return rf.mlir.load(f"""
        !A = type tensor<4x12xf32, #sparse_tensor.encoding<{{ {given} }}>>
        !B = tensor<4x12xf32, #sparse_tensor.encoding<{{ {returned} }}>>
        func.func @same(%a: !A) -> !B {{ return %a : !B }}
    """)


@pytest.mark.parametrize(
    ("older", "present"),
    [
        ('dimLevelType = ["compressed-nu-no", "singleton-no"]', COO),
        ('lvlTypes = ["compressed_nu_no", "singleton_no"],', COO),
        ('lvlTypes = ["dense", "compressed-hi"]', LOOSE),
        ("map = (a, b) -> (a : dense, b : compressed(high))", LOOSE),
        (f"{GROUPS} block2_4)", f"{GROUPS} structured[2, 4])"),
        (f"lvlTypes = {FOUR}, dimToLvl = affine_map<(i, j) -> ({BLOCKS})>", BSR),
        (
            f"dimLevelType = {FOUR}, higherOrdering = affine_map<(i, j) -> ({BLOCKS})>, "
            "dimOrdering = affine_map<(a, b, c, d) -> (b, a, c, d)>",
            BSC,
        ),
        (
            'lvlTypes = ["dense", "compressed"], dimOrdering = affine_map<(i, j) -> (j, i)>, '
            "pointerBitWidth = 16, crdWidth = 8",
            f"{CSC}, posWidth = 16, crdWidth = 8",
        ),
        ("map = {a, b} (i = b, j = a) -> (a = j : dense, b = i : compressed)", CSC),
        (f"{CSC}, explicitVal = 1.0 : f32, implicitVal = 0.0 : f32", CSC),
        ('dimLevelType = ["dense", "compressed"], slice = [(1, 4, 1), (?, ?, ?)]', SLICE),
        ('lvlTypes = ["dense", "compressed"], dimSlices = [(1, 4, 1), (?, ?, ?)]', SLICE),
    ],
)
def test_same_type(older, present):
    assert "same" in load_with(older, present)


@pytest.mark.parametrize(("one", "other"), [(BSR, BSC), (CSC, f"{CSC}, crdWidth = 32")])
def test_different_types(one, other):
    with pytest.raises(rf.RarefyError, match="%a has type"):
        load_with(one, other)
