"""`sparsify` and the layers that it makes."""

import copy
import io
import pickle

import pytest

import rarefy as rf

pytest.importorskip("torch.autograd")
import torch
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close


def pruned(layer, block=(1, 1), density=0.1):
    """With zeros for weights."""
    shape = layer.weight.flatten(1).shape
    kept = torch.rand(shape[0] // block[0], shape[1] // block[1]) < density
    with torch.no_grad():
        layer.weight *= kept.kron(torch.ones(block)).view_as(layer.weight)
    return layer


def mlp(block=(1, 1)):
    return nn.Sequential(pruned(nn.Linear(256, 256), block), nn.GELU(), nn.Linear(256, 3))


def assert_same_layer(sparse, dense, x):
    results = [layer(x.requires_grad_()) for layer in (sparse, dense)]
    assert_close(*results)
    assert results[0].is_contiguous()
    incoming = torch.randn_like(results[0])
    x_found, values = torch.autograd.grad(results[0], (x, sparse.values), incoming)
    x_wanted, weights = torch.autograd.grad(results[1], (x, dense.weight), incoming)
    assert_close(x_found, x_wanted)
    assert_close(values, *torch.autograd.grad(sparse.weight, sparse.values, weights))
    assert torch.equal(sparse.weight, dense.weight)


@pytest.mark.parametrize("block", [(1, 1), (4, 4)])
def test_linear_equals_the_dense_layer(block):
    dense = mlp(block).double()[0]
    sparse = rf.torch.sparsify(copy.deepcopy(dense))
    assert (type(sparse), sparse.values.shape[1:]) == (rf.torch.Linear, block)
    assert_same_layer(sparse, dense, torch.randn(2, 5, 256, dtype=torch.float64))
    assert sparse(torch.ones(0, 256).double()).shape == (0, 256)


@pytest.mark.parametrize(
    ("kind", "shape", "options"),
    [
        (nn.Conv1d, (4, 20), {"kernel_size": 4, "padding": "same", "padding_mode": "reflect"}),
        (nn.Conv2d, (2, 4, 9, 8), {"kernel_size": 3, "padding": 1, "bias": False}),
        (nn.Conv2d, (2, 4, 9, 8), {"kernel_size": (3, 2), "stride": (2, 3), "dilation": (3, 1)}),
        (nn.Conv2d, (2, 4, 9, 8), {"kernel_size": 1, "stride": 2, "padding": 1}),
        (nn.Conv3d, (2, 4, 5, 6, 7), {"kernel_size": 3, "stride": (1, 2, 2), "padding": (0, 1, 2)}),
    ],
)
def test_convolution_equals_the_dense_layer(kind, shape, options):
    dense = pruned(kind(4, 6, **options), density=0.4).double()
    assert_same_layer(rf.torch.PrunedConv(dense), dense, torch.randn(shape, dtype=torch.float64))


def test_sparsify_replaces_only_what_is_safe_and_faster():
    def layer():
        return pruned(nn.Linear(256, 256))

    tied, hooked, twice = layer(), layer(), layer().eval().requires_grad_(False)
    hooked.register_forward_hook(lambda *_: None)
    (table := nn.Embedding(256, 256)).weight = tied.weight
    kept = [
        *(tied, table, hooked, nn.Linear(256, 256), pruned(nn.Linear(8, 8)), layer().half()),
        *(pruned(nn.Conv2d(64, 64, 3, groups=2)), pruned(nn.ConvTranspose2d(64, 64, 3))),
        *(type("Custom", (nn.Linear,), {})(256, 256), nn.Linear(256, 256, device="meta")),
    ]
    masked = prune.l1_unstructured(nn.Conv2d(32, 32, 3), "weight", 0.9)
    model = nn.ModuleList([*kept, twice, nn.Sequential(twice), masked])
    assert rf.torch.sparsify(model) is model
    *same, first, (second,), conv = model
    assert (same, type(first), type(conv)) == (kept, rf.torch.Linear, rf.torch.PrunedConv)
    assert first is second and not first.training and not first.values.requires_grad
    assert torch.equal(conv.weight, masked.weight)


@pytest.mark.parametrize("shape", [(256,), (2, 9, 256)])
def test_inference_through_a_chain_follows_the_weights(shape):
    dense = nn.Sequential(*mlp()[:2], pruned(nn.Linear(256, 256, bias=False))).double()
    sparse, x = rf.torch.sparsify(copy.deepcopy(dense)), torch.randn(shape, dtype=torch.float64)
    with torch.no_grad():
        for _ in range(2):
            assert_close(sparse(x), dense(x))
            assert sparse(x).is_contiguous()
            for parameter in (*sparse.parameters(), *dense.parameters()):
                parameter *= 2


def test_a_transformer_leaves_its_fused_path():
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    pruned(layer.linear1)
    dense = nn.TransformerEncoder(layer, 1).eval()
    sparse, x = rf.torch.sparsify(copy.deepcopy(dense)), torch.randn(1, 5, 128)
    padding = torch.tensor([[False] * 4 + [True]])
    wanted = dense(x, src_key_padding_mask=padding)
    with torch.inference_mode():
        assert_close(copy.deepcopy(sparse)(x, src_key_padding_mask=padding), wanted)


def test_training_keeps_to_the_pattern_and_the_state_round_trips():
    dense, x = mlp(), torch.randn(10, 256)
    sparse, mask = rf.torch.sparsify(copy.deepcopy(dense)), dense[0].weight != 0
    dense[0].weight.register_hook(lambda gradient: gradient * mask)
    for model in (dense, sparse):
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimiser.zero_grad()
            model(x).square().sum().backward()
            optimiser.step()
    assert_close(sparse(x), dense(x))

    for source in (sparse, dense):
        torch.save(source.state_dict(), file := io.BytesIO())
        (other := rf.torch.sparsify(mlp()))(x)
        other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
        assert_close(other(x), dense(x))
    assert b"rarefy.torch._" not in (data := pickle.dumps(sparse))
    assert torch.equal(pickle.loads(data)(x), sparse(x))


def test_a_damaged_state_is_refused():
    layer = rf.torch.Linear(8, 6, density=0.5)
    with pytest.raises(rf.RarefyError, match="not that of a sparse layer"):
        layer.load_state_dict(rf.torch.Linear(8, 7, density=0.5).state_dict())
    layer(torch.ones(2, 8))
    layer.coordinates[0] = 8
    with pytest.raises(rf.RarefyError, match="out of range"):
        layer(torch.ones(2, 8))
    with pytest.raises(rf.RarefyError, match="takes 8 features"):
        layer(torch.ones(2, 4))


def test_compile_export_and_per_sample_gradients():
    dense = nn.Sequential(pruned(nn.Conv1d(4, 6, 3, 2), density=0.4), nn.Linear(4, 8)).double()
    sparse = nn.Sequential(
        rf.torch.PrunedConv(dense[0]), rf.torch.Linear.from_dense(dense[1].weight, dense[1].bias)
    )
    x = torch.randn(2, 4, 9, dtype=torch.float64)
    assert_close(torch.export.export(sparse, (x,)).module()(x), dense(x))
    loss = torch.compile(sparse, backend="aot_eager", fullgraph=True)(x).square().sum()
    total = torch.autograd.grad(loss, [layer.values for layer in sparse])

    def of_one(parameters, sample):
        return torch.func.functional_call(sparse, parameters, sample).square().sum()

    each = torch.vmap(torch.func.grad(of_one), (None, 0))(dict(sparse.named_parameters()), x)
    assert_close([each[f"{n}.values"].sum(0) for n in (0, 1)], total)
    assert_close(sparse(x).square().sum(), loss)


def test_a_masked_state_with_another_pattern_loads_during_training():
    dense, x = prune.l1_unstructured(nn.Linear(8, 6), "weight", 0.5), torch.randn(3, 8)
    layer = rf.torch.Linear(8, 6, density=1)
    values, loss = layer.values, layer(x).sum()
    loss.backward()
    layer.load_state_dict(dense.state_dict())
    assert_close(layer(x), dense(x))
    layer(x).sum().backward()
    assert_close(values.grad.flatten(), x.sum(0).expand(6, 8)[dense.weight_mask.bool()])


def test_the_mask_of_a_convolution_is_checked():
    dense = nn.Conv1d(4, 6, 3)
    layer = rf.torch.PrunedConv(dense, torch.ones(6, 4, 3).numpy())
    assert torch.equal(layer.weight, dense.weight)
    with pytest.raises(rf.RarefyError, match=r"mask has shape \(6, 4, 1\)"):
        rf.torch.PrunedConv(dense, torch.ones(6, 4, 1))


def test_linear_trains_on_a_sparse_input():
    layer, x = rf.torch.Linear(8, 6, density=0.5), torch.randn(3, 8).relu()
    results = [layer(each) for each in (x.to_sparse(), x)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.square().sum(), layer.values) for y in results))


def test_a_tangent_is_refused_and_not_dropped():
    layer, x = rf.torch.Linear(8, 6).requires_grad_(False), torch.randn(3, 8)
    with torch.autograd.forward_ad.dual_level():
        assert layer(x).shape == (3, 6)
        with pytest.raises(rf.RarefyError, match="no forward-mode"):
            layer(torch.autograd.forward_ad.make_dual(x, x))


@pytest.mark.parametrize("name", ["values", "bias"])
def test_inference_follows_a_masked_parameter(name):
    layer, x = prune.l1_unstructured(rf.torch.Linear(8, 6, density=1), name, 0.5), torch.randn(3, 8)
    with torch.no_grad():
        for _ in range(2):
            assert_close(layer(x), nn.functional.linear(x, layer.weight, layer.bias))
            getattr(layer, f"{name}_orig").mul_(2)
