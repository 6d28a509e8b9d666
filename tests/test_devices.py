"""The GPU's path, without a GPU. Torch's meta device stands in for one, and holds no values."""

from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import skfd
from skfd.nn import _devices
from skfd.nn._backbones import BACKBONES
from tests.helpers import blobs

META = torch.device("meta")
METHODS = [
    skfd.WDAClassifier, skfd.DDCClassifier, skfd.CORALClassifier, skfd.DANNClassifier,
    skfd.DCTLNClassifier, skfd.MOTLClassifier,
]  # fmt: skip
SHAPES = {1: (6,), 2: (2, 128), 3: (1, 12, 12)}
aten = torch.ops.aten


class Traffic(TorchDispatchMode):
    """Counts what crosses between the devices, and refuses an operation that mixes them."""

    def __init__(self):
        super().__init__()
        self.counts, self.precisions = Counter(), set()
        self.rng = np.random.default_rng(0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        if operation is aten.convolution.default and args[0].is_meta:
            self.precisions.add(torch.backends.cudnn.conv.fp32_precision)
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            self.counts["waits"] += 1
            return 1
        if operation is aten._to_copy.default and kwargs.get("device") not in (
            None,
            args[0].device,
        ):
            self.counts["waits" if args[0].is_meta else "uploads"] += 1
            if args[0].is_meta:
                values = torch.from_numpy(np.asarray(self.rng.random(tuple(args[0].shape))))
                return values.to(kwargs.get("dtype") or args[0].dtype)
        elif len({t.device for t in tensors if t.dim()}) > 1:
            assert operation is aten.copy_.default and args[0].is_meta, f"{operation} mixes devices"
            self.counts["uploads"] += 1
        return operation(*args, **kwargs)


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("skfd.nn._classifier.resolve_device", lambda device: META)
    monkeypatch.setattr("skfd.nn._batches.free_memory", lambda device: 2**30)
    monkeypatch.setattr("torch.autocast", lambda *args, **kwargs: nullcontext())
    monkeypatch.setattr("torch.inference_mode", torch.no_grad)  # which hides the copies
    # On the meta device alone, this makes its tensor without a copy.
    as_tensor = torch.as_tensor
    monkeypatch.setattr("torch.as_tensor", lambda x, device, **k: as_tensor(x, **k).to(device))


def traffic(method, backbone, steps=1, **settings):
    """Fit and predict, with this many steps in each epoch."""
    X = np.random.default_rng(0).normal(size=(12, *SHAPES[BACKBONES[backbone][1][-1]]))
    y, X = np.arange(12) % 2, X.astype(">f4")[::-1]  # which torch takes in neither respect
    settings = {"max_epochs": 2, "min_steps": steps, "batch_size": 12, "verbose": 0} | settings
    settings = {"optimizer": "sgd", "precision": "float32", "random_state": 0} | settings
    if method is skfd.MOTLClassifier:
        model, target = method(backbone, weighter="uniform", **settings), (X, y)
    else:  # a distant target that lacks a class takes every branch
        model, target = method(backbone, target_proportions={0: 1}, **settings), (X + 9,)
    with Traffic() as mode:
        assert model.fit(X, y, *target).predict_proba(X).shape == (12, 2)
    return mode


@pytest.mark.parametrize("method", METHODS)
def test_each_step_waits_once_and_the_assignment_once_more(gpu, method):
    few, many = (traffic(method, "table", steps).counts for steps in (1, 6))
    epochs, aligned = (4, 0) if method is skfd.MOTLClassifier else (2, 2)
    assignments = aligned * (method is skfd.WDAClassifier)
    assert (many["waits"] - few["waits"]) / 5 == epochs + assignments
    assert (many["uploads"] - few["uploads"]) / 5 == assignments


@pytest.mark.parametrize(
    ("method", "backbone"),
    [(m, b) for m in METHODS for b in BACKBONES if b != "resnet50" or m is skfd.MOTLClassifier],
)
def test_no_backbone_mixes_devices_or_rounds_float32(gpu, method, backbone):
    before = torch.backends.cudnn.conv.fp32_precision
    convolves = backbone not in ("table", "correction", "motl_mlp")
    assert traffic(method, backbone).precisions == ({"ieee"} if convolves else set())
    assert torch.backends.cudnn.conv.fp32_precision == before


@pytest.mark.parametrize("method", [skfd.WDAClassifier, skfd.MOTLClassifier])
def test_the_default_recipe_mixes_no_devices(gpu, method):
    (X, y), (target, labels) = blobs(), blobs(shift=4, seed=1)
    model = method(max_epochs=3, min_steps=1, optimizer="sgd", precision="float32", random_state=0)
    with Traffic():
        if method is skfd.MOTLClassifier:
            model.fit(X, y, target, labels)
        else:
            model.fit(X, y, target).adapt(target)
        assert model.embed(X).shape == (180, 64)


def test_rows_that_do_not_fit_are_sent_batch_by_batch(gpu, monkeypatch):
    monkeypatch.setattr("skfd.nn._batches.free_memory", lambda device: 0)
    few, many = (traffic(skfd.DDCClassifier, "table", steps).counts for steps in (1, 6))
    assert (many["uploads"] - few["uploads"]) / 5 == 2 * 3  # epochs; source, target and filler


def test_a_card_without_kernels_is_not_chosen(monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(_devices, "_has_kernels", _devices._has_kernels.__wrapped__)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", fail)
    assert _devices.resolve_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="cannot run on device='cuda'"):
        _devices.resolve_device("cuda")


@pytest.mark.parametrize("method", METHODS)
def test_torchs_default_device_changes_nothing(method, tmp_path):
    (X, y), (target, labels) = blobs(), blobs(shift=4, seed=1)
    few = (target[::20], np.roll(labels[::20], 3)) if method is skfd.MOTLClassifier else (target,)

    def run():
        model = method(max_epochs=3, random_state=0, device="cpu").fit(X, y, *few)
        skfd.save(model.adapt(target) if few[1:] == () else model, tmp_path / "model.skfd")
        return skfd.load(tmp_path / "model.skfd").predict_proba(target)

    expected = run()
    with META:
        assert_allclose(run(), expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("method", METHODS)
def test_a_real_gpu_learns_and_predicts_as_the_cpu_does(method, tmp_path):
    (X, y), (target, labels) = blobs(), blobs(shift=1, seed=1)
    model = method(device="cuda", random_state=0).fit(X.astype(">f4")[::-1], y[::-1], target)
    assert model.score(target, labels) > 0.95
    skfd.save(model.set_params(device="cpu"), tmp_path / "model.skfd")
    on_cpu = skfd.load(tmp_path / "model.skfd")
    assert_allclose(on_cpu.predict_proba(target), model.predict_proba(target), atol=1e-4)
