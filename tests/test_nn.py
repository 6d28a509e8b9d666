import copy
from itertools import permutations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from skorch.callbacks import Callback, EarlyStopping
from torch import nn

from skfd import MOTLClassifier, WDAClassifier
from skfd.nn._batches import RowSampler
from skfd.nn._fused import ConvNormPool
from skfd.nn._network import build_network, seeded
from skfd.nn.losses import coral, mmd, reverse_gradient, wasserstein_distance
from tests.helpers import QUICK, blobs

X, y = blobs()
BOTH = pytest.mark.parametrize("kind", [WDAClassifier, MOTLClassifier])


def features(seed, n=5, m=5):
    rng = np.random.default_rng(seed)
    return [torch.tensor(rng.normal(size=(rows, 3)), requires_grad=True) for rows in (n, m)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("metric", ["angular", "euclidean"])
def test_wasserstein_equals_brute_force_and_has_its_gradient(seed, metric):
    a, b = features(seed, n=3 + seed % 3)
    A, B = a.detach(), b.detach()
    cost = np.arccos(1 - cdist(A, B, "cosine")) / np.pi if metric == "angular" else cdist(A, B)
    best = min(cost[range(len(a)), order].mean() for order in permutations(range(5), len(a)))
    assert wasserstein_distance(a, b, metric=metric).item() == pytest.approx(best)
    assert torch.autograd.gradcheck(lambda a, b: wasserstein_distance(a, b, metric=metric), (a, b))


@pytest.mark.parametrize(("other", "expected"), [([1.0, 0], 0), ([-1.0, 0], 1), ([0.0, 0], 0.5)])
def test_the_angle_has_a_bounded_gradient_where_arccos_has_none(other, expected):
    a, b = (torch.tensor([row], requires_grad=True) for row in ([2.0, 0], other))
    distance = wasserstein_distance(a, b)
    distance.backward()
    assert distance.item() == pytest.approx(expected, abs=1e-6)
    assert a.grad.abs().max() <= 1 and b.grad.abs().max() <= 1


def test_only_allowed_pairs_are_matched():
    a, b = torch.tensor([[0.0], [10], [20]]), torch.tensor([[1.0], [11], [50]])
    allowed = np.array([0, 1, 1])[:, None] == np.array([1, 0, 2])
    assert wasserstein_distance(a, b, metric="euclidean", allowed=allowed) == (11 + 9) / 2


def test_the_other_losses_equal_their_definitions():
    a, b = features(0, 6, 4)
    A, B = a.detach().numpy(), b.detach().numpy()
    assert coral(a, b).item() == pytest.approx(((np.cov(A.T) - np.cov(B.T)) ** 2).sum() / 36)
    scale = 2 * pdist(np.r_[A, B], "sqeuclidean").sum() / 100

    def k(P, Q):
        return np.mean([rbf_kernel(P, Q, gamma=g / scale) for g in (0.25, 1, 4)])

    assert mmd(a, b).item() == pytest.approx(k(A, A) + k(B, B) - 2 * k(A, B))
    reverse_gradient(a, 0.3).sum().backward()
    assert_allclose(a.grad, -0.3)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(2), nn.MaxPool2d(4, 2, 1)])
def test_the_fused_layer_equals_the_three_layers(pool):
    torch.manual_seed(0)
    fused = ConvNormPool(2, 5, 3, pool).double()
    nn.init.normal_(fused.norm.weight)  # with negative gains too
    nn.init.normal_(fused.norm.bias)
    plain = copy.deepcopy(fused)
    x = torch.randn(37, 2, 11, 12, dtype=torch.double, requires_grad=True)
    results = []
    for layer, out in (fused, fused(x)), (plain, plain.pool(plain.norm(plain.conv(x))).relu()):
        gradients = torch.autograd.grad(
            out.square().sum(), [x, layer.conv.weight, *layer.norm.parameters()]
        )
        results.append([out, *gradients, layer.norm.running_mean, layer.norm.running_var])
    torch.testing.assert_close(*results)


def stage_shapes(name, shape):
    network = build_network(name, shape, 2, width=0, depth=0, seed=0).eval()
    x, shapes = torch.zeros(1, *shape), []
    for stage in network.backbone:
        x = stage(x)
        shapes.append(tuple(x.shape[1:]))
    return network, shapes


def test_the_papers_networks_have_the_shapes_of_their_tables():
    assert stage_shapes("wda_paper", (1, 63, 63))[1] == [(16, 30, 30), (64, 14, 14), (96,)]
    network, shapes = stage_shapes("resnet50", (3, 224, 224))
    assert shapes == [
        (64, 56, 56),
        (256, 56, 56),
        (512, 28, 28),
        (1024, 14, 14),
        (2048, 7, 7),
        (2048,),
    ]
    assert sum(p.numel() for p in network.parameters()) == 23_512_130


@pytest.mark.parametrize("seed", range(5))
def test_rows_are_drawn_as_often_as_their_weights_say(seed):
    rng = np.random.default_rng(seed)
    weights, labels = rng.integers(0, 5, 40), rng.integers(0, 3, 40)
    drawn = RowSampler(rng.normal(size=(40, 2)), torch.device("cpu")).draw(
        rng, (10, 32), labels, weights
    )
    assert (
        np.abs(np.bincount(drawn.ravel(), minlength=40) - 320 * weights / weights.sum()).max() < 1
    )
    per_batch = [np.bincount(labels[batch], minlength=3) for batch in drawn]
    assert np.abs(per_batch - 32 * np.bincount(labels, weights) / weights.sum()).max() < 2


@pytest.mark.parametrize("shape", [(6,), (1, 6), (2, 3), (1, 2, 3), (1, 6, 1)])
def test_any_shape_of_row_is_learned(shape):
    rows = np.resize(X.T, (np.prod(shape), len(X))).T.reshape(-1, *shape)
    assert WDAClassifier(**QUICK).fit(rows, y, X_target=rows).score(rows, y) > 0.95


class OwnModule(nn.Module):
    def __init__(self, input_shape=(6,)):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(input_shape[0], 32), nn.ReLU(), nn.Dropout(0.2))

    def forward(self, x):
        return self.layers(x)


@BOTH
@pytest.mark.parametrize("module", [None, OwnModule, OwnModule()])
def test_a_seed_gives_one_model_and_touches_nothing_else(kind, module):
    own = copy.deepcopy(module)
    state = torch.get_rng_state()
    first, second, other = (
        kind(module, max_epochs=3, random_state=s).fit(X, y, X + 1) for s in (0, 0, 1)
    )
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))
    assert torch.equal(state, torch.get_rng_state())
    if isinstance(module, nn.Module):
        torch.testing.assert_close(module.state_dict(), own.state_dict())


class Raises(Callback):
    def __init__(self, error):
        self.error = error

    def on_epoch_end(self, net, **kwargs):
        raise self.error


@BOTH
def test_ctrl_c_leaves_no_fitted_model(kind):
    model = kind(**QUICK).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[EarlyStopping("train_loss"), Raises(KeyboardInterrupt)]).fit(
            X, y
        )
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_early_stopping_is_not_ctrl_c():
    stopper = EarlyStopping("train_loss", patience=2, threshold=0.999)
    assert len(WDAClassifier(callbacks=[stopper], random_state=0).fit(X, y).history_) == 3


def test_bad_input_leaves_the_old_model():
    model = WDAClassifier(**QUICK).fit(X, y)
    with pytest.raises(ValueError, match="X_target has rows of shape"):
        model.fit(X[:, :3], y, X_target=X)
    assert model.score(X, y) == 1


@BOTH
def test_divergence_is_an_error(kind):
    with pytest.raises(FloatingPointError, match="Lower lr"):
        kind(optimizer="sgd", lr=1e12, **QUICK).fit(X, y, X_target=X)


def test_running_out_of_gpu_memory_names_the_setting():
    with pytest.raises(torch.OutOfMemoryError, match=r"batch_size \(now 64\)"):
        WDAClassifier(callbacks=[Raises(torch.OutOfMemoryError())]).fit(X, y)


def test_the_net_history_features_and_bar(capsys):
    model = WDAClassifier(verbose=1, width=4, **QUICK).fit(X, y, X_target=X)
    assert "5/5" in capsys.readouterr().err
    assert [epoch["epoch"] for epoch in model.history_] == [1, 2, 3, 4, 5]
    assert model.history_[-1]["class_loss"] < model.history_[0]["class_loss"]
    assert model.embed(X).shape == (180, 16)
    assert_allclose(
        model.net_.predict_proba(X.astype(np.float32)), model.predict_proba(X), atol=1e-5
    )


def test_a_memory_map_is_read_in_place(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    found, expected = (WDAClassifier(**QUICK).fit(A, y, A).predict_proba(A) for A in (mapped, X))
    assert_array_equal(found, expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
)
def test_devices_and_precisions(device, precision):
    images = np.repeat(np.repeat(X[:, None, :, None], 2, axis=2), 12, axis=3)
    settings = {"device": device, "precision": precision, **QUICK}
    for model in (
        WDAClassifier("wda_paper", **settings).fit(images, y, images),
        MOTLClassifier(**settings).fit(images, y, images[::20], y[::20]),
    ):
        assert model.score(images, y) > 0.95
        assert model.net_.module_.head.weight.device.type == device
        assert_array_equal(copy.deepcopy(model).predict(images), model.predict(images))


def test_the_fused_layer_has_the_same_gradients_in_bfloat16():
    with seeded(0):
        layer, x = ConvNormPool(16, 64, 3, torch.nn.MaxPool2d(2)), torch.randn(40, 16, 12, 12)

    def gradient(is_cast):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_cast):
            out = layer(x)
        assert out.dtype == (torch.bfloat16 if is_cast else torch.float32)
        return torch.autograd.grad(out.float().square().mean(), layer.conv.weight)[0].flatten()

    assert torch.cosine_similarity(gradient(True), gradient(False), dim=0) > 0.97
