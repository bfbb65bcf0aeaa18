"""The named `linalg` operations. A convolution's or a pool's maps follow from its name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir import literals
from rarefy.mlir.dialects.linalg import (
    OPERANDS,
    RESULTS,
    indexing_maps,
    output_rank,
    structured,
    without,
)
from rarefy.mlir.ir import Meaning
from rarefy.mlir.nests import Step, Subscripts, loops
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.scalars import UNIFORM
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, compute, converted
from rarefy.mlir.types import I1, INDEX, Scalar, Shaped, element_of

DIALECT = Dialect()

_FORM = f"{OPERANDS} {RESULTS}"

# Each operand's subscripts. An empty one is a scalar: a zero point, or the result of `dot`.
_CONTRACTIONS = {
    "dot": "k,k,",
    "matvec": "ik,k,i",
    "vecmat": "k,kj,j",
    "matmul": "ik,kj,ij",
    "matmul_unsigned": "ik,kj,ij",
    "matmul_transpose_a": "ki,kj,ij",
    "matmul_transpose_b": "ik,jk,ij",
    "quantized_matmul": "ik,kj,,,ij",
    "mmt4d": "ikac,jkbc,ijab",
    "batch_matvec": "bik,bk,bi",
    "batch_vecmat": "bk,bkj,bj",
    "batch_matmul": "bik,bkj,bij",
    "batch_matmul_transpose_a": "bki,bkj,bij",
    "batch_matmul_transpose_b": "bik,bjk,bij",
    "batch_reduce_matmul": "bik,bkj,ij",
    "quantized_batch_matmul": "bik,bkj,,,bij",
    "contract": ",,",
}
_CONVOLUTIONS = """
    conv_1d conv_2d conv_3d conv_1d_nwc_wcf conv_1d_ncw_fcw conv_2d_nhwc_hwcf conv_2d_nhwc_fhwc
    conv_2d_nchw_fchw conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw conv_2d_nhwgc_gfhwc
    conv_3d_ndhwc_dhwcf conv_3d_ncdhw_fcdhw conv_2d_nhwc_hwcf_q conv_2d_nhwc_fhwc_q
    conv_2d_nchw_fchw_q conv_2d_ngchw_gfchw_q conv_2d_nhwgc_gfhwc_q conv_3d_ndhwc_dhwcf_q
    depthwise_conv_1d_nwc_wc depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwcm
"""
_POOLS = [
    f"pooling_{layout}_{kind}"
    for layout in ("nwc", "ncw", "nhwc", "nchw", "ndhwc")
    for kind in ("sum", "max", "min", "max_unsigned", "min_unsigned")
]
# The scalar operation for floats, integers and complex numbers.
_ARITHMETIC = {
    "add": ("arith.addf", "arith.addi", "complex.add"),
    "sub": ("arith.subf", "arith.subi", "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", "complex.div"),
    "max": ("arith.maximumf", "arith.maxsi", ""),
    "min": ("arith.minimumf", "arith.minsi", ""),
    **{f"{name}_unsigned": ("", f"arith.{name}ui", "") for name in ("div", "max", "min")},
    "negf": ("arith.negf", "", ""),
    "abs": ("math.absf", "", ""),
    **{
        name: (f"math.{name}", "", "")
        for name in ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf", "powf")
    },
}


def _prefixed(names: Sequence[str]) -> str:
    return " ".join(f"linalg.{name}" for name in names)


def _operation(name: str, element: Scalar) -> str:
    if element == I1 and name == "add":
        return "arith.ori"
    found = _ARITHMETIC[name][("float", "integer", "complex").index(element.family)]
    require(found, f"{name} is not defined for {element}")
    return found


def _arithmetic(name: str, *operands: Term) -> Term:
    return compute(_operation(name, operands[0].type), *operands)


def _is_signed(op: Reading) -> bool:
    return not op.name.endswith("unsigned") and op.get("cast") != "cast_unsigned"


def _multiply_add(op: Reading) -> Step:
    def step(body: Body, elements: Sequence[Term]) -> list[Term]:
        *inputs, total = elements
        a, b, *zero_points = (converted(term, total.type, _is_signed(op)) for term in inputs)
        if zero_points:
            a, b = _arithmetic("sub", a, zero_points[0]), _arithmetic("sub", b, zero_points[1])
        return [_arithmetic("add", total, _arithmetic("mul", a, b))]

    return step


def _lettered(op: Reading, operands: Sequence[Sequence[Affine[str]]], step: Step) -> Meaning:
    """Number the loops, those of the output first."""
    order = [operands[-1], *operands]
    names = list(dict.fromkeys(i for found in order for s in found for i in s.indices))
    maps: list[Subscripts] = [
        tuple(s.substitute(lambda name: Affine.of(names.index(name))) for s in found)
        for found in operands
    ]
    return _with_one_output(op, len(names), maps, step)


def _with_one_output(op: Reading, count: int, maps: Sequence[Subscripts], step: Step) -> Meaning:
    require(len(op.operands("outputs")) == 1, "expected one output")
    return structured(op, count, maps, step)


@DIALECT.operation(_prefixed([*_CONTRACTIONS]), f"<< indexing_maps = [maps] >> {_FORM}")
def contraction(op: Reading) -> Meaning:
    letters = _CONTRACTIONS[op.name.removeprefix("linalg.")].split(",")
    written = [item.content for item in op.entries("maps")] or op.get("indexing_maps")
    if written or op.name == "linalg.contract":
        count, maps = indexing_maps(written)
        require(len(maps) == len(letters), f"expected {len(letters)} indexing maps")
        return _with_one_output(op, count, maps, _multiply_add(op))
    return _lettered(op, [list(map(Affine.of, word)) for word in letters], _multiply_add(op))


@DIALECT.operation(_prefixed(_CONVOLUTIONS.split()), _FORM)
def convolution(op: Reading) -> Meaning:
    words = op.name.removeprefix("linalg.").removeprefix("depthwise_").removesuffix("_q").split("_")
    spatial = "dhw"[-int(words[1][0]) :]
    image, taps = words[2:] or (spatial, spatial)
    # A depthwise convolution keeps its channels, and may multiply them.
    result = image + "m" * ("m" in taps) if "depthwise" in op.name else image.replace("c", "f")
    zero_points: list[list[Affine[str]]] = [[], []] if op.name.endswith("_q") else []
    operands = [*_windowed(op, image, taps), *zero_points, list(map(Affine.of, result))]
    return _lettered(op, operands, _multiply_add(op))


@DIALECT.operation(_prefixed(_POOLS), _FORM)
def pool(op: Reading) -> Meaning:
    _, image, kind = op.name.split("_", 2)
    window = "".join(letter for letter in image if letter in "dhw")

    def step(body: Body, elements: Sequence[Term]) -> list[Term]:
        value, _, total = elements  # the window has a shape, and no values
        combiner = "add" if kind == "sum" else kind
        return [_arithmetic(combiner, total, converted(value, total.type, _is_signed(op)))]

    return _lettered(op, [*_windowed(op, image, window), list(map(Affine.of, image))], step)


def _windowed(op: Reading, image: str, taps: str) -> list[list[Affine[str]]]:
    """The subscripts of the image and of the window. A capital is a place in the window."""
    spatial = [letter for letter in image if letter in "dhw"]
    strides, dilations = (_steps(op, name, len(spatial)) for name in ("strides", "dilations"))
    sliding = {
        letter: Affine.sum([(letter, stride), (letter.upper(), dilation)])
        for letter, stride, dilation in zip(spatial, strides, dilations, strict=True)
    }
    return [
        [sliding.get(letter, Affine.of(letter)) for letter in image],
        [Affine.of(letter.upper() if letter in sliding else letter) for letter in taps],
    ]


def _steps(op: Reading, name: str, count: int) -> list[int]:
    if not op.has(name):
        return [1] * count
    require(isinstance(op.get(name), literals.Elements), f"{name} must be dense<...>")
    steps = literals.dense_constant(op.get(name), Shaped("tensor", (count,), INDEX))
    require((steps > 0).all(), f"{name} must be positive")
    return list(map(int, np.broadcast_to(steps, count)))


@DIALECT.operation(_prefixed([*_ARITHMETIC]), _FORM)
def elementwise(op: Reading) -> Meaning:
    rank, element = output_rank(op), element_of(op.operand("outputs").type)
    name = _operation(op.name.removeprefix("linalg."), element)
    maps = [loops(*range(rank))] * (UNIFORM[name].arity + 1)
    _require_alike(op)
    return _with_one_output(op, rank, maps, lambda _, terms: [compute(name, *terms[:-1])])


def _require_alike(op: Reading) -> None:
    elements = {element_of(v.type) for v in op.operands("inputs") + op.operands("outputs")}
    require(len(elements) == 1, "the operands must have one element type")


def _moved(op: Reading, source: Subscripts) -> Meaning:
    def step(body: Body, elements: Sequence[Term]) -> list[Term]:
        return [converted(elements[0], elements[1].type, _is_signed(op))]

    rank = output_rank(op)
    return _with_one_output(op, rank, [source, loops(*range(rank))], step)


@DIALECT.operation("linalg.copy", _FORM)
def copy(op: Reading) -> Meaning:
    return _moved(op, loops(*range(output_rank(op))))


@DIALECT.operation("linalg.transpose", f"{OPERANDS} permutation = [permutation]")
def transpose(op: Reading) -> Meaning:
    order, rank = op.integers("permutation"), output_rank(op)
    require(sorted(order) == list(range(rank)), f"{order} does not permute {rank} dimensions")
    _require_alike(op)
    return _moved(op, loops(*map(order.index, range(rank))))


@DIALECT.operation("linalg.broadcast", f"{OPERANDS} dimensions = [dimensions]")
def broadcast(op: Reading) -> Meaning:
    _require_alike(op)
    return _moved(op, without(output_rank(op), op.integers("dimensions")))
