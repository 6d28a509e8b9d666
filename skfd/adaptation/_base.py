"""The estimator that the unlabelled-target methods share."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from skfd.adaptation._alignment import Alignment
from skfd.adaptation._class_mix import Mix, class_mix
from skfd.adaptation._common_shift import NO_SHIFT
from skfd.adaptation._report import describe_adaptation
from skfd.adaptation._sketch import (
    describes,
    draw_features,
    head_network,
    recall_source,
    replace_head,
    sketch_source,
)
from skfd.adaptation._target import survey_target
from skfd.adaptation._training import AlignedObjective, PairedBatches
from skfd.modes import UNLABELLED, match_modes
from skfd.nn import (
    SETTLING_EPOCHS,
    History,
    Network,
    NeuralClassifier,
    Origins,
    RowSampler,
    SourceBatches,
    Stage,
    check_rows,
    fill_docstring,
    infer,
    instances,
    sample_source,
    seeded,
)
from skfd.utils import (
    Indices,
    check_choice,
    check_number,
    check_sample_weight,
    guarded_fit,
    join_labels,
    source_labels,
    target_labels,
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
    always_align : bool, default=False
        Apply the alignment loss to every target row, even where nothing bears their estimated
        classes out. This is for comparing losses. By default such a fit warns, and does not align.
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
        ``target_proportions_`` out. ``doubt`` is the largest chance that one of the target's
        clusters has the wrong name, and ``unexplained`` the share of its rows that are like no
        class of the source.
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
        Whether an estimate of the mix looks for a shift that the whole target shares, of a table or
        of its clusters. True unless a subclass sets it.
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
        always_align: bool = False,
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
        self.always_align = always_align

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
        y_target: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        source_groups: ArrayLike | None = None,
        source_domains: ArrayLike | None = None,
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
            Target rows. Without them this is a plain classifier.
        y_target : array-like of shape (m,), optional
            Labels for any of them, such as the healthy ones, with ``None`` for the rest.
        sample_weight : array-like of shape (n,), optional
            How often each source row is drawn.
        source_groups : array-like of shape (n,), optional
            Each source row's recording, which a validation split keeps whole.
            :class:`~skfd.Pipeline` passes it on from windows.
        source_domains : array-like of shape (n,), optional
            Each source row's machine or sensor. The target is compared with each that shows every
            class. :class:`~skfd.Pipeline` fills it in from windows.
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
        origins, known = Origins.of(source, groups, source_domains), self._known(target, y_target)
        batches = self._source_batches(RowSampler(source, device), labels, row_weights, groups, rng)
        network, history = self._align(
            self._new_network,
            batches,
            origins,
            target,
            known,
            target_groups,
            mix,
            instances(self.callbacks),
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
            Origins(),
            features,
            self._known(features, None),
            target_groups,
            mix,
            [],
        )
        self.source_sketch_, self.modes_ = sketch, (self.modes_ or {}) | {"learned": True}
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
        origins: Origins,
        target: NDArray[Any] | None,
        known: Indices,
        groups: Any,
        mix: Mix | None,
        callbacks: list[Any],
    ) -> tuple[Network, History]:
        """Train a network on both machines, and keep what was found about the target."""
        weight = self.alignment_weight
        weight = self.default_weight if isinstance(weight, str) else weight
        sampler = RowSampler(target, source.rows.device) if target is not None and weight else None
        fingerprint = source.rows.fingerprint + (sampler.fingerprint if sampler else 0)
        n_classes, survey = len(self.classes_), None
        if sampler is None:
            self.modes_ = match_modes(sample_source(source, origins), None, n_classes).modes
        else:
            survey = survey_target(
                source,
                origins,
                sampler,
                known,
                Origins.of(target, groups).recordings,
                n_classes,
                seek_shift=self.seeks_common_shift and mix is None,
                seek_modes=self.seeks_common_shift,
            )
            # A stated mix leaves the naming to the network, so the modes' doubts do not apply.
            self.modes_ = survey.match.modes | ({} if mix is None else {"target": None})
        if survey and survey.shift and survey.shift.kind != NO_SHIFT:
            network = make_network(source, survey.samples[1].X)
        else:
            network = make_network(source)

        with seeded(int(source.rng.integers(2**31))):
            alignment = self.make_alignment(network.head.in_features, n_classes)
        objective = AlignedObjective(
            network,
            alignment,
            weight=weight,
            target_batch_norm=self.target_batch_norm,
            label_smoothing=self.label_smoothing,
        )
        stage = Stage(type(self).__name__, objective, source, self.max_epochs, self.lr, callbacks)
        stage.fingerprint, paired = fingerprint, None
        if survey is not None:
            warmup = self.warmup
            if isinstance(warmup, str):
                warmup = _WARMUP if mix is None or not mix.all() else 0
            n_warmup = max(int(warmup * self.max_epochs), mix is None)
            paired = PairedBatches(source, survey, mix, network, n_warmup, always=self.always_align)
            stage.epoch_batches, stage.first_judged_epoch = paired, n_warmup + SETTLING_EPOCHS
        history = self._train(network, stage)

        self.target_proportions_, self.adaptation_ = None, None
        if target is not None:
            if mix is None:
                mix = class_mix(infer(network, target).argmax(axis=1), len(self.classes_))
            self.target_proportions_ = mix
        if paired is not None:
            self.adaptation_ = describe_adaptation(paired)
            if paired.unseen:
                self.modes_["unseen"] = True
            if not paired.aligns:
                self._say_not_aligned()
        return network, history

    def _say_not_aligned(self) -> None:
        warnings.warn(
            f"{type(self).__name__} did not align the target, so its loss was never applied. "
            "adaptation_['summary'] says why. Label a few rows in y_target, or set "
            "always_align=True to apply the loss regardless.",
            stacklevel=7,
        )

    def _known(self, target: NDArray[Any] | None, y_target: Any) -> Indices:
        """Return each target row's class number, or ``UNLABELLED``."""
        rows, labels = target_labels(target, y_target)
        labels = join_labels(self.classes_, labels)[len(self.classes_) :]
        if new := sorted(set(labels.tolist()) - set(self.classes_.tolist())):
            raise ValueError(
                f"y_target holds {new}, but the source's classes are {self.classes_.tolist()}. "
                "MOTLClassifier can learn a class that only the target has."
            )
        known = np.full(0 if target is None else len(target), UNLABELLED)
        known[rows] = np.searchsorted(self.classes_, labels)
        return known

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
