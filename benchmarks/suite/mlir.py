"""Kernels built by MLIR's own sparsifier, for the host CPU and the operands' exact shapes.

It needs Debian's `mlir-22-tools` and `llvm-22`, or their folder in MLIR_BIN, and a C compiler to
link. The code has one thread. Operands are borrowed, and every call allocates its result.
"""

import ctypes
import os
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

BIN = Path(os.environ.get("MLIR_BIN", "/usr/lib/llvm-22/bin"))
CSR = "dense", "compressed"
_ELEMENT = {"float32": "f32", "float64": "f64", "int32": "i32"}

ADD = "%sum = arith.addf %acc, %term : $T"
# The sparsifier vectorises no sum into a sparse result, and drops the flags of a plain addition.
# Those inside `sparse_tensor.reduce` survive, and then LLVM vectorises the loop.
REASSOCIATED_ADD = """%id = arith.constant 0.0 : $T
%sum = sparse_tensor.reduce %acc, %term, %id : $T {
^bb0(%u: $T, %v: $T):
  %w = arith.addf %u, %v fastmath<reassoc,contract> : $T
  sparse_tensor.yield %w : $T
}"""


def is_installed():
    return all((BIN / tool).exists() for tool in ("mlir-opt", "mlir-translate", "opt", "llc"))


@dataclass(frozen=True)
class Tensor:
    """A type, which is dense if it has no levels, and an operand's buffers."""

    shape: tuple[int, ...]
    dtype: np.dtype
    levels: tuple[str, ...] = ()
    buffers: tuple[np.ndarray, ...] = ()

    def __str__(self):
        body = "".join(f"{side}x" for side in self.shape) + _ELEMENT[self.dtype.name]
        if not self.levels:
            return f"tensor<{body}>"
        dims = ", ".join(f"d{n}" for n in range(len(self.shape)))
        levels = ", ".join(f"d{n} : {kind}" for n, kind in enumerate(self.levels))
        fields = f"map = ({dims}) -> ({levels}), posWidth = 32, crdWidth = 32"
        return f"tensor<{body}, #sparse_tensor.encoding<{{{fields}}}>>"


def operand(array):
    """A sparse matrix as CSR, and any other sparse array with every level compressed."""
    if not sp.issparse(array):
        return Tensor(array.shape, array.dtype, (), (array,))
    if array.ndim == 2:
        index = (part.astype(np.int32, copy=False) for part in (array.indptr, array.indices))
        return Tensor(array.shape, array.dtype, CSR, (*index, array.data))
    order, index, parents = np.lexsort(array.coords[::-1]), [], [0]
    opens = np.arange(array.nnz) == 0  # whether an entry starts a node of this level
    for coordinates in (axis[order] for axis in array.coords):
        opens[1:] |= coordinates[1:] != coordinates[:-1]
        nodes = np.flatnonzero(opens)
        index += [np.append(np.searchsorted(nodes, parents), len(nodes)), coordinates[nodes]]
        parents = nodes
    buffers = *(part.astype(np.int32) for part in index), array.data[order]
    return Tensor(array.shape, array.dtype, ("compressed",) * array.ndim, buffers)


def triple_product(subscripts, add):
    """The `linalg.generic` for an einsum of three operands."""
    *ins, out = subscripts.replace("->", ",").split(",")
    loops = sorted(set("".join(ins)))
    maps = ", ".join(f"affine_map<({','.join(loops)}) -> ({','.join(t)})>" for t in (*ins, out))
    kinds = ", ".join('"parallel"' if index in out else '"reduction"' for index in loops)
    return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} $OPERANDS {{
^bb0(%a: $T, %b: $T, %c: $T, %acc: $T):
  %ab = arith.mulf %a, %b : $T
  %term = arith.mulf %ab, %c : $T
  {add}
  linalg.yield %sum : $T
}}"""


def _module(operation, inputs, out):
    """A function over raw buffers around one operation."""
    element, parameters, body = _ELEMENT[out.dtype.name], [], []
    for n, tensor in enumerate(inputs):
        if not tensor.levels:
            parameters.append(f"%in{n}: {tensor}")
            continue
        names = [f"%in{n}_{k}" for k in range(len(tensor.buffers))]
        types = [f"tensor<?x{_ELEMENT[buffer.dtype.name]}>" for buffer in tensor.buffers]
        parameters += map("{}: {}".format, names, types)
        body.append(
            f"%in{n} = sparse_tensor.assemble ({', '.join(names[:-1])}), {names[-1]}"
            f" : ({', '.join(types[:-1])}), {types[-1]} to {tensor}"
        )
    given = f"{', '.join(f'%in{n}' for n in range(len(inputs)))} : {', '.join(map(str, inputs))}"
    operation = operation.replace("$OPERANDS", f"ins({given}) outs(%init : {out})")
    compute = f"%out = {operation.replace('$T', element)} -> {out}"
    if out.levels:
        parts = [
            (f"{array} %out {{level = {level} : index}}", "memref<?xi32>")
            for level, kind in enumerate(out.levels)
            if kind == "compressed"
            for array in ("positions", "coordinates")
        ] + [("values %out", f"memref<?x{element}>")]
        results = {f"%r{k}": memref for k, (_, memref) in enumerate(parts)}
        body += [f"%init = tensor.empty() : {out}", compute]
        body += [f"%r{k} = sparse_tensor.{p} : {out} to {m}" for k, (p, m) in enumerate(parts)]
    else:
        results = {"%out": str(out)}
        body += [
            f"%zero = arith.constant 0.0 : {element}",
            f"%empty = tensor.empty() : {out}",
            f"%init = linalg.fill ins(%zero : {element}) outs(%empty : {out}) -> {out}",
            compute,
        ]
    returned = ", ".join(results.values())
    head = f"func.func @kernel({', '.join(parameters)}) -> ({returned})"
    tail = f"return {', '.join(results)} : {returned}"
    return "\n".join([head, "attributes {llvm.emit_c_interface} {", *body, tail, "}"])


def _compiled(source, lanes):
    options = "enable-runtime-library=false reassociate-fp-reductions=true"
    options += f" enable-index-optimizations=true vl={lanes}"
    host = "-O3", "-mcpu=native", f"-mtriple={platform.machine()}-linux-gnu"
    with tempfile.TemporaryDirectory() as folder:
        code, library = f"{folder}/kernel.o", f"{folder}/kernel.so"
        text = source.encode()
        for command in (
            [BIN / "mlir-opt", "--mlir-disable-threading", f"--sparsifier={options}"],
            [BIN / "mlir-translate", "--mlir-to-llvmir"],
            [BIN / "opt", *host],
            [
                BIN / "llc",
                *host,
                "-fp-contract=fast",
                "-relocation-model=pic",
                "-filetype=obj",
                "-o",
                code,
            ],
            ["cc", "-shared", code, "-o", library],
        ):
            text = subprocess.run(command, input=text, capture_output=True, check=True).stdout
        return ctypes.CDLL(library)._mlir_ciface_kernel


class Kernel:
    """`lanes` is the sparsifier's vector length, or 0 to leave vectors to LLVM."""

    def __init__(self, operation, arrays, shape, levels=(), lanes=0):
        self._inputs, self._out = list(map(operand, arrays)), Tensor(shape, arrays[0].dtype, levels)
        self._call = _compiled(_module(operation, self._inputs, self._out), lanes)
        self._free = ctypes.CDLL(None).free
        self._free.argtypes = [ctypes.c_void_p]
        self._types = [np.dtype(np.int32)] * (2 * levels.count("compressed")) + [self._out.dtype]
        # A memref is its allocated and aligned addresses, an offset, its sizes and its strides.
        self._width = 5 if levels else 3 + 2 * len(shape)
        self._made = (ctypes.c_int64 * (self._width * len(self._types)))()
        self._memrefs = [
            (ctypes.c_int64 * (3 + 2 * b.ndim))(
                b.ctypes.data, b.ctypes.data, 0, *b.shape, *(s // b.itemsize for s in b.strides)
            )
            for tensor in self._inputs
            for b in tensor.buffers
        ]

    def run(self):
        for address in self._made[:: self._width]:
            self._free(address)
        self._call(self._made, *self._memrefs)
        return self

    def result(self):
        """A copy of what the last call made."""
        buffers, out = [], self._out
        for dtype, memref in zip(
            self._types, np.reshape(self._made, (-1, self._width)).tolist(), strict=True
        ):
            _, aligned, offset, *rest = memref
            buffers.append(buffer := np.empty(rest[: len(rest) // 2], dtype))
            ctypes.memmove(buffer.ctypes.data, aligned + offset * dtype.itemsize, buffer.nbytes)
        if not out.levels:
            return buffers[0]
        if out.levels == CSR:
            return sp.csr_array(tuple(reversed(buffers)), out.shape)
        coords = []
        for positions, coordinates in zip(buffers[:-1:2], buffers[1::2], strict=True):
            coords = [*(np.repeat(axis, np.diff(positions)) for axis in coords), coordinates]
        return sp.coo_array((buffers[-1], tuple(coords)), out.shape)
