"""Multi-objective instance weighting for transfer with a few labels."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import clone
from skorch.callbacks import LRScheduler

from skfd.modes import UNLABELLED, Modes, match_modes
from skfd.nn import (
    SETTLING_EPOCHS,
    History,
    Network,
    NeuralClassifier,
    Objective,
    Origins,
    RowSampler,
    SourceBatches,
    Stage,
    check_rows,
    fill_docstring,
    infer,
    instances,
    sample_source,
    sample_target,
    uses_checkpoints,
)
from skfd.utils import (
    Indices,
    check_choice,
    check_count,
    check_number,
    check_sample_weight,
    guarded_fit,
    join_labels,
    serial_blas,
    source_labels,
    target_labels,
)
from skfd.weighting._discriminant import fit_discriminant
from skfd.weighting._finetuning import (
    FineTuneObjective,
    check_freeze,
    finetuning_rows,
    freeze_layers,
    transfer_loss,
)
from skfd.weighting._indicators import rescale_by_class
from skfd.weighting._weighter import InstanceWeighter

_KLD_WEIGHTS = {None: 0.5, "kld": 1.0, "mmd": 0.0}
_UNWEIGHTED = ("uniform", "target_dropout")


class MOTLClassifier(NeuralClassifier):
    """Transfer to a machine with a few labels, trusting only the source rows that help it.

    A network is pretrained on the source and fine-tuned on the target. Its predictions and
    features weigh the source's rows. A new network is then pretrained with the weighted loss and
    fine-tuned.

    A class with no target label is kept alive by source rows. A target label that the
    source lacks becomes a new class.

    Parameters
    ----------
    module : str, torch module or its class, optional
        The feature extractor, as in :class:`WDAClassifier`.
    weighter : InstanceWeighter or str, optional
        By default ``InstanceWeighter()``. The paper's ablations are ``"uniform"`` (no
        weights), ``"kld"``, ``"mmd"`` and ``"target_dropout"``, which drops
        the target rows that the pretrained network gets wrong.
    rescale_weights : bool, default=True
        Give each class's weights a mean of 1, so that they choose among its rows and leave the
        classes' shares alone. The paper uses them as they are.
    finetune : {"auto", "target"}, default="auto"
        ``"target"`` fine-tunes on the labelled target rows alone, as the paper does. ``"auto"``
        pools them with the source, and gives them more weight the worse the pretrained network
        does on them. If it does fail and the classes are compact, the nearest target class
        centre gets a vote too, and the unlabelled rows refine those centres.
    freeze : {"stem", "backbone"}, int or None, default="stem"
        What fine-tuning leaves alone. A number counts stages from the stem on.
    scoring_share : float, default=0.3
        Length of the first round, as a share of the second. A long one would memorise the
        wrong labels that it is meant to find.
    finetune_epochs : int, optional
        By default ``max_epochs``.
    finetune_lr : float, default=0.001
        Initial learning rate of fine-tuning.
    patience : int, default=3
        Epochs without improvement after which fine-tuning halves its rate.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels of both machines.
    source_weights_ : ndarray of shape (n_source_rows,)
        The weight of each source row, from 0 to 1.
    weighter_ : InstanceWeighter or None
        The fitted weighter, with ``kld_`` and ``mmd_``.
    transfer_loss_ : float or None
        The share of its source accuracy that the pretrained network lost on the labelled target
        rows, less one standard error. 0 means that the source carried over. None without labels.
    history_ : list of dict
        One entry per epoch, with its ``stage`` and ``train_loss``.
    net_ : skorch.NeuralNetClassifier
        The trained net, with which you can go on training.

    See Also
    --------
    InstanceWeightedClassifier : The same weights, with any classifier.
    WDAClassifier : For a target with no labels.

    References
    ----------
    Lee et al., "Multi-Objective Instance Weighting-Based Deep Transfer Learning Network for
    Intelligent Fault Diagnosis", Applied Sciences 11:2370 (2021).

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> model = MOTLClassifier(max_epochs=5, random_state=0)
    >>> model.fit(X, y, X_target=X[:6] + 1, y_target=y[:6]).score(X + 1, y)
    1.0
    """

    __doc__ = fill_docstring(__doc__)

    def __init__(
        self,
        module: Any = None,
        *,
        weighter: InstanceWeighter | str | None = None,
        rescale_weights: bool = True,
        finetune: str = "auto",
        freeze: str | int | None = "stem",
        scoring_share: float = 0.3,
        finetune_epochs: int | None = None,
        finetune_lr: float = 0.001,
        patience: int = 3,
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
        self.weighter = weighter
        self.rescale_weights = rescale_weights
        self.finetune = finetune
        self.freeze = freeze
        self.scoring_share = scoring_share
        self.finetune_epochs = finetune_epochs
        self.finetune_lr = finetune_lr
        self.patience = patience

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
    ) -> Self:
        """Pretrain on the weighted source, and fine-tune on the labelled target rows.

        Parameters
        ----------
        X : array-like of shape (n, ...)
            Source rows: a table, spectra, images or raw windows.
        y : array-like of shape (n,)
            Their labels.
        X_target : array-like of shape (m, ...), optional
            Target rows. Without them this is a plain classifier.
        y_target : array-like of shape (m,), optional
            Their labels, with ``None`` for an unlabelled row. Without any, the source is
            weighted by MMD alone and there is no fine-tuning.
        sample_weight : array-like of shape (n,), optional
            How often each source row is drawn.
        source_groups : array-like of shape (n,), optional
            Each source row's recording, which a validation split keeps whole.
            :class:`~skfd.Pipeline` passes it on from windows.

        Returns
        -------
        self
            The fitted estimator.
        """
        device, rng = self._start()
        weighter = self._check_settings()
        rows = check_rows(self, X, reset=True)
        labelled, known = target_labels(X_target, y_target)
        encoded = self._encode(join_labels(source_labels(X if self.raw_fs_ else rows, y), known))
        labels, known = encoded[: len(rows)], encoded[len(rows) :]
        target = rows[:0] if X_target is None else check_rows(self, X_target, name="X_target")
        weights = check_sample_weight(sample_weight, len(rows))
        groups = X if source_groups is None and self.raw_fs_ else source_groups
        source = self._source_batches(RowSampler(rows, device), labels, weights, groups, rng)

        history: History = []
        self.weighter_, self.source_weights_ = None, np.ones(len(rows))
        if weighter is not None and len(target):
            scorer, _ = self._transfer(source, target[labelled], known, history, scoring=True)
            self.weighter_ = self._weigh(weighter, scorer, source, target, labelled, known)
            self.source_weights_ = self.weighter_.weights_
            source.loss_weights = self.source_weights_
            if self.rescale_weights:
                source.loss_weights = rescale_by_class(self.source_weights_, labels)
        network, self.transfer_loss_ = self._transfer(source, target[labelled], known, history)
        if self.finetune == "auto" and self.transfer_loss_:
            prototypes = fit_discriminant(source, target, labelled, known, len(self.classes_))
            network.prototypes = prototypes and prototypes.to(device)
        self.modes_ = self._find_modes(source, Origins.of(rows, groups), target, labelled, known)
        self._finish(network, history)
        return self

    def _find_modes(
        self,
        source: SourceBatches,
        origins: Origins,
        target: NDArray[Any],
        labelled: Indices,
        known: Indices,
    ) -> Modes:
        """Return the modes that ``score_samples`` reads. The labels leave no doubt to share."""
        sample, y = None, np.full(len(target), UNLABELLED)
        y[labelled] = known
        if len(target):
            sample = sample_target(RowSampler(target, torch.device("cpu")), y, Origins())
        match = match_modes(sample_source(source, origins), sample, len(self.classes_))
        return match.modes | {"target": None}

    def _check_settings(self) -> InstanceWeighter | None:
        """Check MOTL's own settings, and return a fresh weighter if one is to be used."""
        check_choice(self.finetune, "finetune", ["auto", "target"])
        check_freeze(self.freeze)
        check_number(self.scoring_share, "scoring_share", above=0, at_most=1)
        check_number(self.finetune_lr, "finetune_lr", above=0)
        check_count(self.patience, "patience", at_least=0)
        if self.finetune_epochs is not None:
            check_count(self.finetune_epochs, "finetune_epochs")
        if isinstance(self.weighter, InstanceWeighter):
            self.weighter.check_settings()
            return clone(self.weighter)
        check_choice(
            self.weighter, "weighter, unless an InstanceWeighter,", [*_KLD_WEIGHTS, *_UNWEIGHTED]
        )
        if self.weighter in _UNWEIGHTED:
            return None
        return InstanceWeighter(kld_weight=_KLD_WEIGHTS[self.weighter])

    def _transfer(
        self,
        source: SourceBatches,
        X_target: NDArray[Any],
        y_target: Indices,
        history: History,
        *,
        scoring: bool = False,
    ) -> tuple[Network, float | None]:
        """Pretrain a new network and fine-tune it. Return it with :func:`transfer_loss`."""
        # A checkpoint of the scoring round would overwrite that of the model itself.
        callbacks = [c for c in instances(self.callbacks) if not (scoring and uses_checkpoints(c))]
        fingerprint = source.rows.fingerprint + zlib.crc32(X_target.tobytes() + y_target.tobytes())

        def run(stage: Stage) -> None:
            stage.fingerprint = fingerprint
            if scoring:
                stage.title = f"scoring {stage.title}"
                stage.max_epochs = math.ceil(stage.max_epochs * self.scoring_share)
            done, entries = len(history), self._train(network, stage)
            history.extend(e | {"stage": stage.title, "epoch": done + e["epoch"]} for e in entries)

        network = self._new_network(source, X_target)
        objective = Objective(self.label_smoothing)
        run(Stage("pretrain", objective, source, self.max_epochs, self.lr, callbacks))
        if not len(y_target):
            return network, None
        loss = None if scoring else transfer_loss(network, source, X_target, y_target)
        # The scoring network judges the source, so the source must have no say in its tuning.
        lead = loss if self.finetune == "auto" and loss is not None else 1.0
        run(self._finetuning(network, source, X_target, y_target, lead, callbacks))
        return network, loss

    def _finetuning(
        self,
        network: Network,
        source: SourceBatches,
        X: NDArray[Any],
        y: Indices,
        lead: float,
        callbacks: list[Any],
    ) -> Stage:
        """Freeze the network's first layers, and return the stage that trains it on these rows."""
        if self.weighter == "target_dropout":
            right = infer(network, X).argmax(axis=1) == y
            kept = right | ~np.isin(y, y[right])  # no class loses all its rows
            X, y = X[kept], y[kept]
        rows, labels, weights = finetuning_rows(source, X, y, len(self.classes_), lead)
        batches = self._batches(RowSampler(rows, source.rows.device), labels, weights, source.rng)
        if lead < 1:  # an epoch is a pass over the target, however many source rows come along
            batches.shape = max(-(-len(X) // self.batch_size), self.min_steps), batches.shape[1]
        if source.held_out is not None:
            # The labels are too few to spare, and the source's score would only fall.
            batches.held_out = np.arange(len(rows))
        freeze_layers(network, self.freeze)
        is_plain = isinstance(self.architecture_["module"], str) and not callbacks
        return Stage(
            "finetune",
            FineTuneObjective(network, self.label_smoothing, reuse=is_plain),
            batches,
            self.finetune_epochs or self.max_epochs,
            self.finetune_lr,
            callbacks,
            scheduler=LRScheduler(
                "ReduceLROnPlateau", factor=0.5, patience=self.patience, event_name=None
            ),
            first_judged_epoch=SETTLING_EPOCHS,
            number=1,
        )

    @serial_blas
    def _weigh(
        self,
        weighter: InstanceWeighter,
        network: Network,
        source: SourceBatches,
        target: NDArray[Any],
        labelled: Indices,
        known: Indices,
    ) -> InstanceWeighter:
        features, target_features = (
            infer(network, X, features=True) for X in (source.rows.X, target)
        )
        proba = None
        if weighter.estimator is None:
            weight, bias = (p.detach().cpu().numpy() for p in network.head.parameters())
            proba = softmax((features @ weight.T + bias).astype(float), axis=1)
        y_target = np.full(len(target), None)
        y_target[labelled] = self.classes_[known]
        return weighter.fit(
            features, self.classes_[source.y], target_features, y_target, proba=proba
        )
