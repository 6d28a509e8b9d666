"""The estimator that the unlabelled-target methods share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skfd._checks import check_choice, check_number
from skfd._fitting import guarded_fit
from skfd._labels import recording_numbers, source_labels
from skfd.adaptation._class_mix import Mix, class_mix
from skfd.adaptation._training import AlignedObjective, Alignment, PairedBatches
from skfd.nn._batches import Rows, SourceBatches
from skfd.nn._classifier import PARAMETERS, NeuralClassifier
from skfd.nn._inputs import apply_class_weight, check_rows, check_sample_weight
from skfd.nn._net import infer
from skfd.nn._network import seeded

_SHARED_DOC = f"""\
module : str, torch module or its class, optional
        The feature extractor: ``"table"``, ``"spectrum"``, ``"image"``, ``"waveform"``,
        ``"wda_paper"``, ``"motl_mlp"``, ``"resnet50"`` or your own. A linear head is added
        to it. By default it is chosen from the shape of the input.
    alignment_weight : float or "auto", default="auto"
        Weight of the alignment loss. 0 gives the source-only model.
    target_proportions : "estimate", "source" or mapping, default="estimate"
        The target's class mix. ``"source"`` assumes the source's, as the papers do, and
        raises false alarms on a mostly healthy machine. A mapping gives each label's share.
    warmup : float, default=0.3
        Share of the epochs that train on the source alone.
    target_batch_norm : bool, default=True
        Normalise the target by its own batch statistics.
{PARAMETERS}"""

_ATTRIBUTES = """\
classes_ : ndarray of shape (n_classes,)
        The labels.
    target_proportions_ : ndarray of shape (n_classes,) or None
        The target's class mix, in the order of ``classes_``. None without a target.
    history_ : list of dict
        One entry per epoch, with ``train_loss``, ``class_loss`` and ``alignment_loss``.
    net_ : skorch.NeuralNetClassifier
        The trained net."""


class AdaptationClassifier(NeuralClassifier):
    """Base of the methods that align a labelled source with an unlabelled target.

    A method overrides ``_alignment`` and sets ``_default_weight``.
    """

    _default_weight: float
    alignment_weight: float | str
    target_proportions: str | Mapping[Any, float]
    warmup: float
    target_batch_norm: bool

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__:
            text = cls.__doc__.replace("{parameters}", _SHARED_DOC)
            cls.__doc__ = text.replace("{attributes}", _ATTRIBUTES)

    def __init__(
        self,
        module: Any = None,
        *,
        alignment_weight: float | str = "auto",
        target_proportions: str | Mapping[Any, float] = "estimate",
        warmup: float = 0.3,
        target_batch_norm: bool = True,
        width: int = 16,
        depth: int = 1,
        max_epochs: int = 20,
        min_steps: int = 10,
        batch_size: int = 64,
        lr: float = 0.003,
        lr_decay: str | float = "cosine",
        optimizer: Any = "adamw",
        weight_decay: float = 0.01,
        label_smoothing: float = 0.02,
        class_weight: Any = "balanced",
        device: str = "auto",
        precision: str = "auto",
        callbacks: Sequence[Any] | None = None,
        random_state: Any = None,
        verbose: int | str = "auto",
    ) -> None:
        self._store(locals())

    def _alignment(self, n_features: int) -> Alignment:
        """Return the method's loss between source and target features."""
        raise NotImplementedError

    @guarded_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        target_groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the source's classes, and adapt to the target.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Source rows: a table, spectra, images or raw windows.
        y : array-like of shape (n,)
            Their labels.
        X_target : array-like of shape (m, ...), optional
            Unlabelled target rows. Without them this is a plain classifier.
        sample_weight : array-like of shape (n,), optional
            How often each source row is drawn.
        target_groups : array-like of shape (m,), optional
            Each target row's recording. Rows of one recording mostly share a class, which
            steadies the estimate of the mix.
        """
        device, rng = self._start()
        check_number(self.warmup, "warmup", at_least=0, below=1)
        weight = self._default_weight
        if self.alignment_weight != "auto":
            weight = check_number(self.alignment_weight, "alignment_weight", at_least=0)
        source = check_rows(self, X, reset=True)
        labels = self._encode(source_labels(X if self.raw_fs_ else source, y))
        row_weights = check_sample_weight(sample_weight, len(source))
        source_mix = np.bincount(labels, row_weights) / row_weights.sum()
        mix = self._given_mix(source_mix)
        target = None if X_target is None else check_rows(self, X_target, name="X_target")

        draw_weights = apply_class_weight(self.class_weight, self.classes_, labels, row_weights)
        batches = self._batches(Rows(source, device), labels, draw_weights, rng)
        network = self._new_network(batches)
        with seeded(int(rng.integers(2**31))):
            alignment = self._alignment(network.head.in_features)
        objective = AlignedObjective(
            network, alignment, weight=weight,
            target_batch_norm=self.target_batch_norm, label_smoothing=self.label_smoothing,
        )  # fmt: skip
        epochs: SourceBatches | PairedBatches = batches
        if target is not None and weight:
            groups = None if target_groups is None else recording_numbers(target, target_groups)
            # An estimate of the mix needs a network that has had some training.
            n_warmup = max(int(self.warmup * self.max_epochs), mix is None)
            epochs = PairedBatches(batches, Rows(target, device), groups, mix, network, n_warmup)
        history = self._train(
            network, objective, epochs,
            title=type(self).__name__, max_epochs=self.max_epochs, lr=self.lr,
        )  # fmt: skip
        if target is not None and mix is None:
            mix = class_mix(infer(network, target).argmax(axis=1), len(self.classes_))
        self.target_proportions_ = None if target is None else mix
        self._finish(network, history)
        return self

    def _given_mix(self, source_mix: Mix) -> Mix | None:
        """Return the target's mix as the user states it, or None if it is to be estimated."""
        given = self.target_proportions
        if not hasattr(given, "items"):
            check_choice(given, "target_proportions, unless a mapping,", ["estimate", "source"])
            return source_mix if given == "source" else None
        shares = dict(given.items())
        if unknown := set(shares) - set(self.classes_):
            raise ValueError(
                f"target_proportions names {sorted(unknown)}, but the source's classes are "
                f"{self.classes_.tolist()}."
            )
        mix = np.array(
            [
                check_number(shares.get(c, 0), "A target proportion", at_least=0)
                for c in self.classes_
            ]
        )
        return mix / check_number(mix.sum(), "The sum of target_proportions", above=0)
