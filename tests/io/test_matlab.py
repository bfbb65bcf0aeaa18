from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import rarefy as rf

pytest.importorskip("h5py")

from fuzzing.files import DENSE, matlab_7_3, saved

CSC = scipy.sparse.csc_array(DENSE[:2])


def dense(array):
    return array.toarray() if scipy.sparse.issparse(array) else array


@pytest.mark.parametrize(
    "array",
    [CSC, CSC * 1j, CSC != 0, CSC[:, :0], DENSE > 0, np.arange(24, dtype="i2").reshape(2, 3, 4)],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_what_scipy_saves(read_text, array):
    data = saved(scipy.io.savemat, {"note": "text", "n": 3, "M": array}, do_compression=True)
    np.testing.assert_array_equal(read_text(data, "a.mat").to_numpy(), dense(array), strict=True)


def test_what_matlab_saves():
    """SciPy installs files from versions 4 to 7.4, in both byte orders."""
    folder = Path(scipy.io.matlab.__file__).parent / "tests/data"
    kinds = ("testsparse*", "logical_sparse*", "testmatrix*", "test3dmatrix*", "testcomplex*")
    if not (paths := [path for kind in kinds for path in folder.glob(f"{kind}.mat")]):
        pytest.skip("this SciPy is installed without its test files")
    for path in paths:
        name = scipy.io.whosmat(path)[0][0]
        tensor = rf.read(path)
        assert tensor.dtype in (float, complex, bool), path
        assert np.array_equal(tensor.to_numpy(), dense(scipy.io.loadmat(path)[name])), path
    version_7_3 = rf.read(folder / "testhdf5_7.4_GLNX86.mat").to_numpy()
    np.testing.assert_allclose(version_7_3, [np.linspace(0, 2 * np.pi, 9)], strict=True)


def test_the_collections_problem(read_text):
    problem = {"title": "a", "A": CSC, "b": np.ones((2, 1)), "aux": {"xy": np.ones((2, 2))}}
    data = saved(scipy.io.savemat, {"Problem": problem})
    tensor = read_text(data, "a.mat")
    assert (tensor.format, tensor.to_numpy().tolist()) == (rf.Format("csc"), DENSE[:2].tolist())
    assert read_text(data, "a.mat", key="Problem.aux.xy").shape == (2, 2)
    with pytest.raises(
        rf.RarefyError, match=r"no array 'x'; the file has 'Problem.A', 'Problem.b'"
    ):
        read_text(data, "a.mat", key="x")


def test_version_7_3(read_text):
    values = np.array([(1, 2), (3, 4), (9, 9)], [("real", "f8"), ("imag", "f8")])
    nodes = {"Problem/A/jc": np.uint64([0, 0, 2]), "Problem/A/ir": np.uint64([0, 2, 0])}
    nodes |= {"Problem/A/data": values, "Problem/b": np.uint8([[1, 0, 1]]), "Z/jc": [0, 0]}
    attributes = {
        "Problem/A": {"MATLAB_class": np.bytes_("double"), "MATLAB_sparse": np.uint64(3)},
        "Problem/b": {"MATLAB_class": np.bytes_("logical")},
        "Z": {"MATLAB_class": np.bytes_("double"), "MATLAB_sparse": np.uint64(2)},
    }
    data = matlab_7_3(nodes, attributes)
    for key, expected in [
        (None, [[0, 1 + 2j], [0, 0], [0, 3 + 4j]]),
        ("Problem.b", [[True], [False], [True]]),
        ("Z", [[0.0], [0]]),
    ]:
        array = read_text(data, "a.mat", key=key).to_numpy()
        np.testing.assert_array_equal(array, expected, strict=True)


def test_a_file_that_is_ambiguous_or_damaged(read_text):
    data = saved(scipy.io.savemat, {"K": CSC, "M": CSC})
    tag = data.index(CSC.data.tobytes()) - 8
    for content, key, message in [
        (data, None, "the file has several arrays, 'K', 'M'; pick one"),
        (data[:-8], "K", "damaged: the file ends in the middle"),
        (data[:tag] + b"\x0e" + data[tag + 1 :], "K", "damaged: expected numbers"),
        (b"# Created by Octave\n", None, "this is not a binary MATLAB file"),
        (saved(scipy.io.savemat, {"a": "text"}), None, "the file has no array of numbers"),
    ]:
        with pytest.raises(rf.RarefyError, match=f"a.mat: {message}"):
            read_text(content, "a.mat", key=key)
