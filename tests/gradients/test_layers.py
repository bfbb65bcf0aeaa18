"""`Points` and the layers on them, against dense PyTorch forward and backward."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest

import rarefy as rf

pytest.importorskip("torch.autograd")
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from rarefy.torch import Points, _sites

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

SHAPES = {1: (2, 23), 2: (2, 9, 11), 3: (2, 7, 6, 8)}


def cloud(shape, channels=4, density=0.3):
    coords = (torch.rand(shape) < density).nonzero()
    features = torch.randn(len(coords), channels, dtype=torch.float64, requires_grad=True)
    return Points(coords, features, shape)


def weights(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def occupied(x):
    return x.with_features(torch.ones(len(x.features), 1, dtype=torch.float64)).to_dense()


def dense(name, x, *args, **options):
    """PyTorch's function, on and to a tensor with its channels last."""
    function = getattr(F, f"{name}{x.ndim - 2}d")
    return function(x.movedim(-1, 1), *args, **options).movedim(1, -1)


def dense_conv(x, w, **options):
    return dense("conv", x, w.movedim((-1, -2), (0, 1)), **options)


def dense_transpose(x, w, **options):
    return dense("conv_transpose", x, w.movedim((-2, -1), (0, 1)), **options)


def assert_same(found, wanted, *inputs):
    assert_close(found := found.to_dense(), wanted)
    incoming = torch.randn_like(wanted)
    assert_close(*(torch.autograd.grad(y, inputs, incoming, True) for y in (found, wanted)))


GEOMETRY = [
    (1, (4,), {"stride": 3, "padding": 5, "dilation": 2}),
    (1, (2,), {"dilation": 7}),
    (2, (3, 2), {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 3)}),
    (2, (1, 1), {"stride": 2}),
    (3, (3, 3, 3), {"padding": 1}),
    (3, (2, 2, 2), {"stride": 2}),
]


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(("rank", "window", "options"), GEOMETRY)
def test_conv(rank, window, options, groups):
    x, w = cloud(SHAPES[rank]), weights(*window, 4 // groups, 6)
    y = rf.torch.conv(x, w, groups=groups, **options)
    assert_same(y, dense_conv(x.to_dense(), w, groups=groups, **options), x.features, w)
    reached = dense_conv(occupied(x), w.new_ones(*window, 1, 1), **options)
    assert torch.equal(y.coords, reached[..., 0].nonzero())


@pytest.mark.parametrize(
    ("shape", "window", "dilation"),
    [
        (SHAPES[3], (3, 3, 3), 1),
        (SHAPES[2], (5, 3), (2, 1)),
        ((3, 4, 1), (3, 5), 1),
        (SHAPES[2], (2, 3), 2),
        (SHAPES[1], (4,), 2),
    ],
)
def test_submanifold_conv(shape, window, dilation):
    x, w = cloud(shape, density=0.5), weights(*window, 4, 6)
    y = rf.torch.conv(x, w, dilation=dilation, submanifold=True)
    wanted = dense_conv(x.to_dense(), w, dilation=dilation, padding="same") * occupied(x)
    assert torch.equal(y.coords, x.coords)
    assert_same(y, wanted, x.features, w)


@pytest.mark.parametrize(("rank", "window", "options"), GEOMETRY)
def test_conv_transpose_freely_and_onto_other_sites(rank, window, options):
    x, w = cloud(SHAPES[rank]), weights(*window, 4, 6)
    wanted = dense_transpose(x.to_dense(), w, **options)
    assert_same(rf.torch.conv_transpose(x, w, **options), wanted, x.features, w)
    sites = cloud(wanted.shape[:-1])
    y = rf.torch.conv_transpose(x, w, sites=sites, **options)
    assert torch.equal(y.coords, sites.coords)
    assert_same(y, wanted * occupied(sites), x.features, w)


def test_a_u_net_works_out_each_neighbour_list_once(monkeypatch):
    x, near, down, up = cloud((1, 9, 8)), weights(3, 3, 4, 6), *weights(2, 2, 2, 4, 6)

    def network():
        rf.torch.conv(x.with_features(x.features.relu()), near, submanifold=True)
        coarse = rf.torch.conv(x, down, stride=2)
        coarse = coarse.with_features(coarse.features[:, :4])
        return rf.torch.conv_transpose(coarse, up, stride=2, sites=x)

    y = network()
    coarse = dense_conv(x.to_dense(), down, stride=2)[..., :4]
    wanted = dense_transpose(coarse, up, stride=2)
    assert_same(y, F.pad(wanted, (0, 0, 0, 0, 0, 1)) * occupied(x), x.features, down, up)
    monkeypatch.delattr(_sites, "Pairs")
    network().features.sum().backward()


@pytest.mark.parametrize("groups", [1, 2])
def test_a_dense_tensor(groups):
    x, w, options = weights(2, 9, 4), weights(3, 4 // groups, 6), {"stride": 2, "padding": 1}
    y = rf.torch.conv(x, w, groups=groups, **options)
    assert_same(y, dense_conv(x, w, groups=groups, **options), x, w)
    if groups == 1:
        y = rf.torch.conv_transpose(x, w, **options)
        assert_same(y, dense_transpose(x, w, **options), x, w)


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_a_sparse_tensor_gives_one(depth):
    image, w = cloud(SHAPES[2]).to_dense().detach().relu().requires_grad_(), weights(3, 3, 4, 6)
    y = rf.torch.conv(image.to_sparse(depth), w)
    assert (y.layout, y.dense_dim()) == (torch.sparse_coo, 1)
    assert_same(y, dense_conv(image, w), w)
    assert rf.torch.conv(image.to_sparse(depth), w, format="dense").layout == torch.strided


def dense_pool(kind, x, window, stored_only, mask, **options):
    def total(x):
        ones = x.new_ones(*window, 1, x.shape[-1])
        return dense_conv(x, ones, groups=x.shape[-1], **options)

    if kind in ("sum", "avg"):
        count = total(mask).clamp(1) if stored_only else np.prod(window)
        return total(x) / (count if kind == "avg" else 1)
    sign = 1 if kind == "max" else -1
    best = dense(
        "max_pool", (sign * x).where((mask > 0) | (not stored_only), -9), window, **options
    )
    return (sign * best).where(total(mask) > 0, 0)


@pytest.mark.parametrize("stored_only", [False, True])
@pytest.mark.parametrize(
    ("form", "kind"),
    [
        *((form, kind) for form in ("points", "dense") for kind in ("avg", "max")),
        *(("points", "sum"), ("points", "min"), ("elements", "avg")),
    ],
)
def test_pooling(form, kind, stored_only):
    options = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)}
    points = cloud(SHAPES[2], density=1 if form == "dense" else 0.8)
    x, image, mask = points, points.to_dense(), occupied(points)
    if form == "elements":
        mask = mask * (torch.rand(image.shape) < 0.8)
        image = image * mask
    if form != "points":
        x = image.to_sparse() if form == "elements" else image
    y = getattr(rf.torch, f"{kind}_pool")(x, (3, 2), stored_only=stored_only, **options)
    assert_same(y, dense_pool(kind, image, (3, 2), stored_only, mask, **options), points.features)


@pytest.mark.parametrize("axis", [1, (1, 2), (0, 2, 3)])
def test_softmax(axis):
    x = cloud(SHAPES[2], density=0.6)
    large = x.with_features(x.features * 400)
    logits = large.to_dense().where(occupied(x) > 0, -1e9)
    wanted = (logits - logits.logsumexp(axis, keepdim=True)).exp() * occupied(x)
    assert_same(rf.torch.softmax(large, axis), wanted, x.features)


def test_softmax_of_a_sparse_tensor():
    D = weights(4, 5)
    there = (torch.rand(4, 5) < 0.5) | torch.eye(4, 5, dtype=torch.bool)
    y = rf.torch.softmax((D * there).to_sparse())
    assert_same(y, D.where(there, -torch.inf).softmax(1), D)


def test_points_are_sorted_and_duplicates_add_up():
    features, coords = weights(3, 2), torch.tensor([[1, 0], [0, 7], [1, 0]])
    x = Points(coords, features, (2, 8))
    coords += 1
    x.coords.zero_()
    assert (x.coords.tolist(), x.shape) == ([[0, 7], [1, 0]], (2, 8))
    assert_same(x.features, torch.stack([features[1], features[0] + features[2]]), features)
    assert_close(pickle.loads(pickle.dumps(x.with_features(features[:2]))).coords, x.coords)


def test_no_sites():
    x, w = cloud(SHAPES[2], density=0), weights(3, 3, 4, 4)
    y = rf.torch.conv(rf.torch.conv(x, w, submanifold=True), w, stride=2)
    y = rf.torch.softmax(rf.torch.max_pool(rf.torch.conv_transpose(y, w, sites=x), 2), 1)
    y.features.sum().backward()
    assert (y.features.shape, w.grad.abs().sum()) == ((0, 4), 0)


@pytest.mark.parametrize("side", [2**18, 2**40])
def test_cost_follows_the_sites(side):
    coords = F.pad(
        torch.randint(20, (10_000, 3)) + torch.randint(2, (10_000, 1)) * (side - 20), (1, 0)
    )
    x, w = Points(coords, weights(10_000, 4), (1, side, side, side)), weights(2, 2, 2, 4, 4)

    def network(x):
        coarse = rf.torch.conv(
            rf.torch.conv(x, weights(3, 3, 3, 4, 4), submanifold=True), w, stride=2
        )
        fine = rf.torch.conv_transpose(coarse, w, stride=2, sites=x)
        mean = rf.torch.avg_pool(fine, x.shape[1:], stored_only=True).features
        assert_close(mean[0], fine.features.mean(0))
        return mean, *torch.autograd.grad(mean.sum(), w)

    def seeded(x):
        torch.manual_seed(1)
        return network(x)

    wanted = seeded(Points(x.coords - (x.coords > 20) * (side - 64), x.features, (1, 64, 64, 64)))
    tracemalloc.start()
    found, (_, peak) = seeded(x), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_close(found, wanted)
    assert peak < 50e6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: Points([[0, 23]], [[1.0]], x.shape), "23 .* column 1 of coords"),
        (lambda x: Points([[0, -1]], [[1.0]], x.shape), "-1 .* out of range"),
        (lambda x: Points([[0.5, 1]], [[1.0]], x.shape), "holds integers"),
        (lambda x: Points([[3]], [[1.0]], x.shape), "batch first"),
        (lambda x: x.with_features(x.features[1:]), "a row for each site"),
        (lambda x: rf.torch.conv(x, weights(3, 5, 2)), "4 channels, but w takes 5"),
        (lambda x: rf.torch.conv_transpose(x, weights(3, 5, 2)), "4 channels, but w takes 5"),
        (lambda x: rf.torch.conv(x, weights(2, 4, 2), submanifold=True), "with a centre"),
        (lambda x: rf.torch.conv(x, "w"), "w is a tensor"),
        (lambda x: rf.torch.Conv(4, 6, 3)(x), "1 spatial dimensions"),
        (lambda x: rf.torch.Conv(4, 6, 3, groups=4), "do not divide"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(rf.RarefyError, match=message):
        make(cloud(SHAPES[1]))


def test_modules_train_pickle_and_load():
    def layers():
        down, up = rf.torch.Conv(4, 6, (2, 2), 2), rf.torch.ConvTranspose(6, 4, 2, 2, rank=2)
        return torch.nn.ModuleList([down, up]).double()

    def loss(model):
        return (model[1](model[0](x), sites=x).features - x.features.detach() - 1).square().mean()

    x, model = cloud((2, 8, 8)), layers()
    before, optimiser = loss(model), torch.optim.SGD(model.parameters(), 0.5)
    for _ in range(15):
        optimiser.zero_grad()
        loss(model).backward()
        optimiser.step()
    assert loss(model) < before / 2
    torch.save(model.state_dict(), file := io.BytesIO())
    (fresh := layers()).load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert b"rarefy.torch._" not in (data := pickle.dumps(model))
    assert loss(fresh) == loss(pickle.loads(data)) == loss(model)


def test_points_under_torch_func():
    x, w = cloud(SHAPES[2]), weights(3, 3, 4, 6)

    def ours(w):
        y = rf.torch.conv(Points(x.coords, x.features, x.shape), w, stride=2)
        return y.features.square().sum()

    def theirs(w):
        return dense_conv(x.to_dense(), w, stride=2).square().sum()

    assert_close(*(torch.vmap(torch.func.grad(f))(torch.stack([w, -w])) for f in (ours, theirs)))


@pytest.mark.parametrize("kind", ["sum", "avg", "max", "min"])
@pytest.mark.parametrize("coords", [[[0, 4]], []])
def test_a_pool_whose_windows_miss_every_site(kind, coords):
    features = weights(len(coords), 3)
    x = Points(torch.tensor(coords, dtype=torch.int64).view(-1, 2), features, (1, 5))
    y = getattr(rf.torch, f"{kind}_pool")(x, 2)
    assert y.features.shape == (0, 3)
    y.to_dense().sum().backward()
    assert not features.grad.any()


@pytest.mark.parametrize(
    ("dtype", "result"), [(torch.float16, torch.float16), (torch.uint8, torch.float32)]
)
def test_an_average_of_a_narrow_type(dtype, result):
    x = torch.full((1, 400, 1), 201, dtype=dtype)
    for image in (x, x.to_sparse(2)):
        y = rf.torch.avg_pool(image, 402, padding=1, stored_only=True)
        assert_close(y.to_dense(), x[:, :1].to(result))
    assert_close(rf.torch.avg_pool(x, 400), x[:, :1].to(result))


def test_a_maximum_may_be_changed_in_place():
    x = cloud(SHAPES[1], density=1)
    wanted = dense("max_pool", x.to_dense(), 2).relu()
    for y in (
        rf.torch.max_pool(x, 2, stored_only=True).features,
        rf.torch.max_pool(x.to_dense(), 2),
    ):
        assert_close(
            *(
                torch.autograd.grad(each.sum(), x.features, retain_graph=True)
                for each in (y.relu_(), wanted)
            )
        )
