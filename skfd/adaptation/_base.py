"""The estimator that the unlabelled-target methods share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from skfd.adaptation._alignment import Alignment
from skfd.adaptation._class_mix import Mix, class_mix, sample_both
from skfd.adaptation._common_shift import NO_SHIFT, MovedRows, find_common_shift
from skfd.adaptation._report import describe_adaptation, target_distance
from skfd.adaptation._sketch import (
    describes,
    draw_features,
    head_network,
    recall_source,
    replace_head,
    sketch_source,
)
from skfd.adaptation._training import AlignedObjective, PairedBatches
from skfd.nn import (
    SETTLING_EPOCHS,
    History,
    Network,
    NeuralClassifier,
    RowSampler,
    SourceBatches,
    Stage,
    check_rows,
    fill_docstring,
    infer,
    instances,
    seeded,
)
from skfd.utils import (
    check_choice,
    check_number,
    check_sample_weight,
    guarded_fit,
    recording_numbers,
    source_labels,
    unwrap,
)

_WARMUP = 0.3  # By default, this share of the epochs trains on the source alone.

_PARAMETERS = """
    module : str, torch module or its class, optional
        The feature extractor: ``"table"``, ``"spectrum"``, ``"image"``, ``"waveform"``,
        ``"wda_paper"``, ``"motl_mlp"``, ``"resnet50"`` or your own. A linear head is added
        to it. By default it is chosen from the shape of the input.
    alignment_weight : float or "auto", default="auto"
        Weight of the alignment loss. 0 gives the source-only model.
    target_proportions : "estimate", "source" or mapping, default="estimate"
        The target's class mix. An estimate also looks for a shift of the whole target, and
        leaves the model unadapted where nothing bears it out. ``"source"`` assumes the source's
        mix, as the papers do, and raises false alarms on a mostly healthy machine. A mapping
        gives each label's share.
    warmup : float or "auto", default="auto"
        Share of the epochs that train on the source alone. ``"auto"`` is 0.3, or 0 if the
        mix is stated and holds every class, since then no trained network need judge the target.
    target_batch_norm : bool, default=True
        Normalise the target by its own batch statistics.
    {parameters}"""

_ATTRIBUTES = """
    classes_ : ndarray of shape (n_classes,)
        The labels.
    target_proportions_ : ndarray of shape (n_classes,) or None
        The target's class mix, in the order of ``classes_``. None without a target.
    adaptation_ : dict or None
        What adapting found and did, or None if there was nothing to adapt to.
        ``summary`` says it in words. ``distance`` is how far a typical target row lies from the
        nearest source row, in the source's class spreads. ``shift`` is ``"none"``,
        ``"offset and gain"``, ``"linear map"``, ``"by class"`` or ``"unknown"``. ``aligned``
        tells whether features were aligned, ``corrected`` is the share of the target's labels
        that its own structure overturned, and ``mix_trusted`` whether anything bears
        ``target_proportions_`` out.
    history_ : list of dict
        One entry per epoch, with ``train_loss``, ``class_loss`` and ``alignment_loss``.
    net_ : skorch.NeuralNetClassifier
        The trained net, with which you can go on training."""


class AdaptationClassifier(NeuralClassifier):
    """Base of the methods that align a labelled source with an unlabelled target.

    To add a method, subclass it and return your :class:`Alignment` from
    :meth:`make_alignment`. The warm-up, the class mix, the batch statistics, the callbacks,
    :meth:`adapt` and model files come with it.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    default_weight : float
        The class's automatic ``alignment_weight``: 1 unless a subclass sets it.
    seeks_common_shift : bool
        Whether an estimate of the mix first looks for one shift of the whole target. True unless a
        subclass sets it.
    """

    __doc__ = fill_docstring(__doc__, parameters=_PARAMETERS)

    default_weight = 1.0
    seeks_common_shift = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__:
            cls.__doc__ = fill_docstring(
                cls.__doc__, parameters=_PARAMETERS, attributes=_ATTRIBUTES
            )

    def __init__(
        self,
        module: Any = None,
        *,
        alignment_weight: float | str = "auto",
        target_proportions: str | Mapping[Any, float] = "estimate",
        warmup: float | str = "auto",
        target_batch_norm: bool = True,
        width: int = 16,
        depth: int = 1,
        max_epochs: int = 20,
        min_steps: int = 10,
        batch_size: int = 64,
        lr: float = 0.003,
        lr_decay: str | float = "cosine",
        optimizer: Any = "adamw",
        optimizer_params: Mapping[str, Any] | None = None,
        module_params: Mapping[str, Any] | None = None,
        weight_decay: float = 0.01,
        label_smoothing: float = 0.02,
        class_weight: Any = "balanced",
        device: str = "auto",
        precision: str = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_fraction: float | str = "auto",
        random_state: Any = None,
        verbose: int | str = "auto",
    ) -> None:
        super().__init__(
            module,
            width=width,
            depth=depth,
            max_epochs=max_epochs,
            min_steps=min_steps,
            batch_size=batch_size,
            lr=lr,
            lr_decay=lr_decay,
            optimizer=optimizer,
            optimizer_params=optimizer_params,
            module_params=module_params,
            weight_decay=weight_decay,
            label_smoothing=label_smoothing,
            class_weight=class_weight,
            device=device,
            precision=precision,
            callbacks=callbacks,
            validation_fraction=validation_fraction,
            random_state=random_state,
            verbose=verbose,
        )
        self.alignment_weight = alignment_weight
        self.target_proportions = target_proportions
        self.warmup = warmup
        self.target_batch_norm = target_batch_norm

    def make_alignment(self, n_features: int, n_classes: int) -> Alignment:
        """Build the method's loss for one fit.

        Parameters
        ----------
        n_features, n_classes : int
            The number of columns of the features and of the logits.

        Returns
        -------
        Alignment
            A new instance, with untrained weights if it has any.
        """
        raise NotImplementedError(
            "Subclass AdaptationClassifier and define make_alignment, or use a built-in method "
            "such as WDAClassifier."
        )

    @guarded_fit
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        source_groups: ArrayLike | None = None,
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
        source_groups : array-like of shape (n,), optional
            Each source row's recording, which a validation split keeps whole.
            :class:`~skfd.Pipeline` passes it on from windows.
        target_groups : array-like of shape (m,), optional
            Each target row's recording. Rows of one recording mostly share a class, which
            steadies the estimate of the mix.

        Returns
        -------
        self
            The fitted estimator.
        """
        device, rng = self._start()
        source = check_rows(self, X, reset=True)
        labels = self._encode(source_labels(X if self.raw_fs_ else source, y))
        row_weights = check_sample_weight(sample_weight, len(source))
        source_mix = np.bincount(labels, row_weights) / row_weights.sum()
        mix = self._given_mix(source_mix)
        target = None if X_target is None else check_rows(self, X_target, name="X_target")
        groups = X if source_groups is None and self.raw_fs_ else source_groups
        batches = self._source_batches(RowSampler(source, device), labels, row_weights, groups, rng)
        network, history = self._align(
            self._new_network, batches, target, target_groups, mix, instances(self.callbacks)
        )
        self.source_sketch_ = sketch_source(network, batches, source_mix)
        self._finish(network, history)
        return self

    def adapt(self, X_target: ArrayLike, *, target_groups: ArrayLike | None = None) -> Self:
        """Move the fitted model to a new target, without the source's rows.

        A sketch of the source's learned features stands in for them. Only the head changes, and
        each call starts again from the model as it was fitted. Callbacks are not run.

        Parameters
        ----------
        X_target : array-like of shape (m, ...)
            Unlabelled rows of the new target.
        target_groups : array-like of shape (m,), optional
            As in :meth:`fit`.

        Returns
        -------
        self
            The adapted estimator.
        """
        check_is_fitted(self)
        _, rng = self._start()
        network = self.network_
        features = self.embed(check_rows(self, unwrap(X_target), name="X_target"))
        sketch = self.source_sketch_
        if sketch is None or not describes(sketch, network):
            sketch = recall_source(network, self.input_shape_, rng)
        X, y = draw_features(sketch, rng)
        batches = self._batches(RowSampler(X, network.mean.device), y, np.ones(len(y)), rng)
        mix = self._given_mix(sketch["mix"])
        top, _ = self._align(
            lambda *_: head_network(sketch).to(network.mean.device),
            batches,
            features,
            target_groups,
            mix,
            [],
        )
        self.source_sketch_ = sketch
        replace_head(network, top)
        return self

    def check_settings(self) -> None:
        """Raise if a parameter is invalid."""
        super().check_settings()
        if self.warmup != "auto":
            check_number(self.warmup, "warmup", at_least=0, below=1)
        if self.alignment_weight != "auto":
            check_number(self.alignment_weight, "alignment_weight", at_least=0)

    def _align(
        self,
        make_network: Callable[..., Network],
        source: SourceBatches,
        target: NDArray[Any] | None,
        groups: Any,
        mix: Mix | None,
        callbacks: list[Any],
    ) -> tuple[Network, History]:
        """Train a network on both machines, and keep what was found about the target."""
        weight = self.alignment_weight
        weight = self.default_weight if isinstance(weight, str) else weight
        sampler = RowSampler(target, source.rows.device) if target is not None and weight else None
        fingerprint = source.rows.fingerprint + (sampler.fingerprint if sampler else 0)
        shift, distance = None, np.nan
        if sampler is not None:
            source_rows, target_rows = sample_both(source, sampler)
            sample = source.rows.X[source_rows], source.y[source_rows], sampler.X[target_rows]
            distance = target_distance(*sample)
            if mix is None and self.seeks_common_shift:
                shift = find_common_shift(*sample, len(self.classes_))
        if shift is not None and shift.kind != NO_SHIFT:
            source.rows = RowSampler(MovedRows(source.rows.X, shift), source.rows.device)
            network = make_network(source, sample[2])
        else:
            network = make_network(source)

        with seeded(int(source.rng.integers(2**31))):
            alignment = self.make_alignment(network.head.in_features, len(self.classes_))
        objective = AlignedObjective(
            network,
            alignment,
            weight=weight,
            target_batch_norm=self.target_batch_norm,
            label_smoothing=self.label_smoothing,
        )
        stage = Stage(type(self).__name__, objective, source, self.max_epochs, self.lr, callbacks)
        stage.fingerprint, paired = fingerprint, None
        if sampler is not None:
            groups = None if groups is None else recording_numbers(target, groups)
            warmup = self.warmup
            if isinstance(warmup, str):
                warmup = _WARMUP if mix is None or not mix.all() else 0
            n_warmup = max(int(warmup * self.max_epochs), mix is None)
            paired = PairedBatches(source, sampler, groups, mix, network, n_warmup, shift, distance)
            stage.epoch_batches, stage.first_judged_epoch = paired, n_warmup + SETTLING_EPOCHS
        history = self._train(network, stage)

        self.target_proportions_, self.adaptation_ = None, None
        if target is not None:
            if mix is None:
                mix = class_mix(infer(network, target).argmax(axis=1), len(self.classes_))
            self.target_proportions_ = mix
        if paired is not None:
            self.adaptation_ = describe_adaptation(paired)
        return network, history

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
