import numpy as np
import pytest

import rarefy as rf

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
DENSE = np.array([[0, 2, 0, 0], [3, 0, 0, 4], [0, 0, 0, 0], [0, 0, 5, 0]], float)
LAYOUTS = {
    "dense": lambda t: t.T,
    "coo": lambda t: t.to_sparse(),
    "hybrid": lambda t: t.to_sparse(1),
    "csr": lambda t: t.to_sparse_csr(),
    "csc": lambda t: t.to_sparse_csc(),
    "bsr": lambda t: t.to_sparse_bsr((2, 1)),
    "bsc": lambda t: t.to_sparse_bsc((1, 2)),
}


def values(tensor):
    return tensor if tensor.layout == torch.strided else tensor.values()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_round_trip_shares_the_values(layout):
    source = LAYOUTS[layout](torch.tensor(DENSE))
    tensor = rf.asarray(source)
    np.testing.assert_array_equal(tensor.to_numpy(), source.to_dense())
    back = tensor.to_torch()
    assert back.layout == source.layout and torch.equal(back.to_dense(), source.to_dense())
    assert values(back).data_ptr() == values(source).data_ptr()


def test_a_batch_of_matrices():
    batch = np.stack([DENSE, DENSE.T])
    tensor = rf.asarray(torch.tensor(batch).to_sparse_csr())
    np.testing.assert_array_equal(tensor.to_torch().to_dense(), batch)


def test_duplicates_add_up_after_the_cast():
    source = torch.sparse_coo_tensor([[1, 0, 1]], [0.6, 2.0, 0.6], (3,), check_invariants=True)
    assert rf.asarray(source, dtype=int).to_numpy().tolist() == [2, 0, 0]


def test_views_gradients_and_bfloat16():
    assert rf.asarray(torch.tensor([1 + 2j]).conj()).values[0] == 1 - 2j
    assert rf.asarray(torch.ones(2, requires_grad=True)).shape == (2,)
    pytest.importorskip("ml_dtypes")
    source = torch.tensor([1.5, -2], dtype=torch.bfloat16)
    assert torch.equal(rf.asarray(source).to_torch(), source)


def test_as_an_operand():
    product = rf.asarray(DENSE, "csr") @ torch.arange(4.0, dtype=torch.float64)
    np.testing.assert_array_equal(product, DENSE @ np.arange(4))


def test_refusals():
    with pytest.raises(rf.RarefyError, match="fill value is 1"):
        rf.eye(2).with_fill_value(1).to_torch()
    with pytest.raises(rf.RarefyError, match="cpu"):
        rf.asarray(torch.empty(2, device="meta"))
