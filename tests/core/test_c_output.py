"""Emitted C compiles, runs clean under the sanitizers, and agrees with the native kernel."""

import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest

import rarefy as rf
from core.support import sample, tensor

FLAGS = ["-std=c11", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
GUARD_FAILED, OUT_OF_RANGE = 4, 5
# Reads and writes each buffer as its length, then its bytes. Inputs get blocks of their exact
# size, so that the sanitizer sees any read past the end.
MAIN = """
#include <stdio.h>
int main(int argc, char **argv) {
  rarefy_buffer inputs[INPUTS + 1], outputs[OUTPUTS];
  for (int n = 0; n < INPUTS; n++) {
    int64_t sizes[2];
    if (fread(sizes, 8, 2, stdin) != 2) return 99;
    inputs[n] = (rarefy_buffer){malloc(sizes[1]), sizes[0]};
    if (sizes[1] && !fread(inputs[n].data, sizes[1], 1, stdin)) return 99;
  }
  int status = rarefy_kernel(inputs, outputs);
  for (int n = 0; n < OUTPUTS && !status; n++) {
    fwrite(&outputs[n].length, 8, 1, stdout);
    if (outputs[n].length) fwrite(outputs[n].data, atoi(argv[n + 1]), outputs[n].length, stdout);
    free(outputs[n].data);
  }
  for (int n = 0; n < INPUTS; n++) free(inputs[n].data);
  return status;
}
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiler")
    (folder / "empty.c").write_text("int main(void) { return 0; }")
    for name in filter(shutil.which, ("gcc", "cc", "clang")):
        command = f"{name} {' '.join(FLAGS)} empty.c && ./a.out"
        if not subprocess.run(command, shell=True, cwd=folder, capture_output=True).returncode:
            return name
    pytest.skip("needs a C compiler with sanitizers")


def run_as_c(text, arrays, compiler, folder, status=0):
    """The output buffers, or None where the C file says that its plan does not hold."""
    types = [np.dtype(name) for name in re.findall(r"// outputs\[\d+\]: \w+, (\w+)", text)]
    assert len(re.findall(r"// inputs\[\d+\]", text)) == len(arrays)
    (folder / "kernel.c").write_text(text + MAIN)
    counts = [f"-DINPUTS={len(arrays)}", f"-DOUTPUTS={len(types)}"]
    subprocess.run([compiler, *FLAGS, *counts, "kernel.c", "-lm"], cwd=folder, check=True)
    given = b"".join(np.int64([a.size, a.nbytes]).tobytes() + a.tobytes() for a in arrays)
    command = [folder / "a.out", *(str(dtype.itemsize) for dtype in types)]
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode == GUARD_FAILED:
        return None
    assert (done.returncode, done.stderr.decode()) == (status, "")
    outputs, at = [], 0
    for dtype in [] if status else types:
        length = np.frombuffer(done.stdout, "int64", 1, at)[0]
        outputs.append(np.frombuffer(done.stdout, dtype, length, at + 8))
        at += 8 + outputs[-1].nbytes
    return outputs


def buffers(tensor):
    return rf.asarray(tensor)._storage.arrays()


@pytest.mark.parametrize(
    ("source", "format"),
    [
        ("C[i,j] = A[k,i] * A[k,j]", "csr"),
        ("C[i,j] = A[i,j] + exp(A[j,i])", "coo"),
        ("y[i] = A[i,j] * A[j,k] * x[k]", "dcsr"),
        ("C[i,j] = A[i+p, j+q] * A[p+40, q+40] * x[i+10] * x[j+10]", "dcsr"),
    ],
)
def test_common_kernels(source, format, compiler, tmp_path):
    operands = {"A": tensor(sample((50, 50), density=0.1), format), "x": sample(50, 1, 1)}
    operands = {name: value for name, value in operands.items() if f"{name}[" in source}
    kernel = rf.kernel(source)
    inputs = [array for value in operands.values() for array in rf.asarray(value)._operand.arrays]
    outputs = run_as_c(kernel.emit("c", **operands), inputs, compiler, tmp_path)
    for got, wanted in zip(outputs, buffers(kernel(**operands)), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-12)


@pytest.mark.parametrize(
    "source",
    [
        "K[p[i], p[j]] = A[i,j] * x[j]",
        "S[i,j] = topk(sum(A[i,k] * A[p[j],k] * x[k], k), j, 3)",
        "for i in range(50): z[i] = x[p[i]] + argmax(A[i,j], j) - sum(A[i,j] * z[j], j)",
    ],
)
def test_index_arrays_and_loops(source, compiler, tmp_path):
    given = {"A": tensor(sample((50, 50), density=0.1), "csr"), "x": sample(50, 1, 1)}
    given["p"] = np.random.default_rng(0).integers(50, size=50)
    given |= {"z": np.ones(50)} if "z[" in source else {}
    kernel, sizes = rf.kernel(source), {"K": (50, 50)} if "K" in source else {}
    text = kernel.emit("c", sizes=sizes, **given)
    names = dict.fromkeys(re.findall(r"\b([Apxz])\[", source))  # in order of first use
    inputs = [array for name in names for array in rf.asarray(given[name])._operand.arrays]
    outputs = run_as_c(text, inputs, compiler, tmp_path)
    for got, wanted in zip(outputs, buffers(kernel(sizes=sizes, **given)), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-12)
    inputs = [array * 2 if np.array_equal(array, given["p"]) else array for array in inputs]
    run_as_c(text, inputs, compiler, tmp_path, OUT_OF_RANGE)


@pytest.mark.parametrize("seed", range(20))
def test_random_kernels(seed, compiler, tmp_path):
    pytest.importorskip("ml_dtypes")
    from fuzzing.check import compare, describe, kernel_of, run
    from fuzzing.programs import draw_case

    from rarefy.core.operands import take

    case = draw_case(seed)
    print(describe(case))  # shown if the test fails
    if "format" in case.options:  # C builds these levels as plain compressed ones
        spelling = re.sub(
            r"structured\[.*?]|loose_compressed", "compressed", str(case.options["format"])
        )
        case.options["format"] = rf.Format(spelling)
    kernel = kernel_of(case)
    text = kernel.emit("c", case.sizes, **case.operands)
    inputs = [a.copy() for n in kernel._operands for a in take(n, case.operands[n]).arrays]
    native = run(case)
    outputs = run_as_c(text, inputs, compiler, tmp_path)
    if outputs is None:
        assert not all(np.isfinite(array).all() for array in inputs)
        return
    like = rf.asarray(native)
    format = case.options.get("format", like.format)
    *indices, values = outputs
    result = rf.from_buffers(format, like.shape, indices, values, fill_value=like.fill_value)
    if isinstance(native, rf.Tensor):
        assert all(map(np.array_equal, indices, buffers(native)))
    compare(case, result if isinstance(native, rf.Tensor) else result.to_numpy())


def test_named_kernels_link_together(compiler, tmp_path):
    A, x = rf.eye(2, 3), np.ones(3)
    first = rf.kernel("y[i] = A[i,j] * x[j]", name="first").bind(A=A).emit("c", x=x)
    second = pickle.loads(pickle.dumps(rf.kernel("B[i,j] = 2 * A[i,j]", name="second")))
    assert "// t0: shape (2, 3), csr, fill value 0.0\n// t1: shape (3,), dense\n" in first
    assert re.search(r"// \w+: shape \(2,\), dense\n// inputs", first)
    main = "int first(), second(); int main(void) { return first == second; }"
    files = {"first.c": first, "second.c": second.emit("c", A=A), "main.c": main}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    subprocess.run([compiler, "-std=c11", *files, "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run(tmp_path / "a.out").returncode == 0


@pytest.mark.parametrize("name", ["", "1st", "a b", "f(); int g", "größe", "int", "_Bool", 3])
def test_a_name_that_is_not_a_c_identifier(name):
    with pytest.raises(rf.RarefyError, match="a kernel's name is a C identifier"):
        rf.kernel("y[i] = x[i]", name=name)


@pytest.mark.parametrize("name", ["allocate", "calloc", "BUFFERS", "HUGE_PAGES"])
def test_a_name_that_the_file_uses(name):
    with pytest.raises(rf.RarefyError, match=f"uses the name {name} itself"):
        rf.kernel("y[i] = 2 * x[i]", name=name).emit("c", x=np.ones(2))
