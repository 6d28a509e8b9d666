"""The recommended recipe, as one estimator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skfd.diagnosis._correction import CorrectionClassifier
from skfd.diagnosis._healthy import Baselines, healthy_baselines
from skfd.diagnosis._reader import FaultLineReader
from skfd.diagnosis._training_set import LabelledFeatures, blend, simulated_rows
from skfd.diagnosis._votes import running_windows
from skfd.evidence import measure, simulated_examples
from skfd.features import stated_facts
from skfd.nn import PrefixedSettings
from skfd.recordings import (
    CONDITIONS,
    as_samples,
    conditions_of,
    require_windows,
    rows_by_recording,
)
from skfd.utils import (
    Indices,
    TargetMixin,
    Versioned,
    check_count,
    guarded_fit,
    join_labels,
    map_in_threads,
    source_labels,
    target_labels,
    unwrap,
)

_MOST_SIMULATED = 10**6  # rows, which take minutes to train on
# Windows of an unlabelled target that are enough to adapt to, and the least of each recording.
_ENOUGH_WINDOWS, _FEWEST_WINDOWS = 400, 4
_OWN_PARAMETERS = ("label_map", "n_simulated", "n_jobs")


class BearingDiagnoser(PrefixedSettings, TargetMixin, Versioned, ClassifierMixin, BaseEstimator):
    """Name the condition of a rolling bearing: normal, inner race, outer race or ball.

    It comes pretrained on simulated machines, so it needs no labelled faults at all. The speed
    may be a nameplate's, and the bearing unknown. ``fit`` briefly adapts it, by WDA, to your
    labelled machines and to the target. These may differ in rate, window length and number of
    channels.

    The classes are those of the labels, in the user's own spelling. With text labels,
    normal, inner and outer are always among them. Without a source, all four are.

    Parameters
    ----------
    label_map : mapping, optional
        From your labels to ``"normal"``, ``"inner"``, ``"outer"`` or ``"ball"``. Common
        spellings such as ``"Healthy"``, ``"IR"`` and ``"outer race"`` need no entry. Of
        several labels for one condition, the most frequent is predicted.
    n_simulated : int, default=2400
        Simulated rows that are trained on beside the real ones, so that the pretraining is not
        forgotten. 2,400 ship with skfd, and more repeat them. 0 adapts on the source alone.
    max_epochs : int, default=4
        Passes over the real and simulated windows.
    alignment_weight, width, depth, batch_size, lr, optimizer, optimizer_params, weight_decay
        As in :class:`WDAClassifier`.
    device, precision, callbacks, validation_fraction, verbose
        Likewise.
    random_state : int, RandomState or None, default=0
        Fixed by default, so that the same recordings get the same verdicts.
    n_jobs : int, optional
        Threads for the envelope spectra.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that can be predicted.
    conditions_ : dict
        The condition that each of them stands for.
    target_proportions_ : ndarray of shape (n_classes,) or None
        The target's estimated class mix, in the order of ``classes_``.
    baselines_ : dict
        The levels of the target's healthy recordings, with which :func:`diagnose` compares later
        ones.
    transformer_ : transformer
        The pretrained front end.
    classifier_ : WDAClassifier
        The network that ``fit`` trains on top of it. Its ``history_`` and ``net_`` are
        attributes of the diagnoser too.

    See Also
    --------
    diagnose : Checked verdicts on whole recordings.

    Examples
    --------
    >>> from skfd import make_windows
    >>> from skfd.datasets import simulate_recordings
    >>> X, y = make_windows(simulate_recordings(n_recordings=1, random_state=0), duration=0.5)
    >>> model = BearingDiagnoser().fit(None, None, X_target=X)
    >>> model.predict(X[::10]).tolist()
    ['normal', 'inner', 'outer']
    """

    def __init__(
        self,
        *,
        label_map: Mapping[Any, str] | None = None,
        n_simulated: int = 2400,
        alignment_weight: float | str = "auto",
        width: int = 16,
        depth: int = 1,
        max_epochs: int = 4,
        batch_size: int = 64,
        lr: float = 0.003,
        optimizer: Any = "adamw",
        optimizer_params: Mapping[str, Any] | None = None,
        weight_decay: float = 0.01,
        device: str = "auto",
        precision: str = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_fraction: float | str = "auto",
        random_state: Any = 0,
        verbose: int | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.label_map = label_map
        self.n_simulated = n_simulated
        self.alignment_weight = alignment_weight
        self.width = width
        self.depth = depth
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.lr = lr
        self.optimizer = optimizer
        self.optimizer_params = optimizer_params
        self.weight_decay = weight_decay
        self.device = device
        self.precision = precision
        self.callbacks = callbacks
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @guarded_fit
    def fit(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        X_target: ArrayLike | None = None,
        y_target: ArrayLike | None = None,
    ) -> Self:
        """Learn from whatever there is: a source, a target, or both.

        Parameters
        ----------
        X : windows or None
            Labelled windows from :func:`make_windows`, of one machine or several.
        y : array-like of shape (n,) or None
            Their labels.
        X_target : windows, optional
            Windows of the machine or fleet to diagnose.
        y_target : array-like of shape (m,), optional
            Their labels, with ``None`` for an unlabelled row.

        Returns
        -------
        self
            The fitted diagnoser.
        """
        classifier = self._new_classifier()
        if X is None and (X_target is None or y is not None or not self.n_simulated):
            raise ValueError(
                "With X=None, pass y=None and X_target=, and leave n_simulated above 0: the "
                "pretrained model is then adapted to the target."
            )
        source = None if X is None else require_windows(X, "X")
        target = None if X_target is None else require_windows(X_target, "X_target")
        labelled, known = target_labels(target, y_target)
        labels = known if source is None else join_labels(source_labels(source, y), known)
        encoded = self._choose_classes(labels.tolist(), has_source=source is not None)
        n_source = len(labels) - len(known)

        whole = target
        if target is not None and not len(known):  # labels are tied to the rows as they came
            whole = self._running(target)
            target = _sample_of(whole)
        like = target if target is not None else require_windows(source, "X")
        reader = FaultLineReader(list(self.conditions_.values()), n_jobs=self.n_jobs)
        self.transformer_ = reader.fit(like)
        self.sensor_fs_: float | None = float(stated_facts(like).sensor_fs.min())
        features = None if target is None else self.transformer_.transform(target)
        parts = {}
        if source is not None:
            parts["source"] = LabelledFeatures(
                self.transformer_.transform(source), encoded[:n_source], source["recording"]
            )
        if target is not None and features is not None and len(known):
            parts["target"] = LabelledFeatures(
                features[labelled], encoded[n_source:], target["recording"][labelled]
            )
        if self.n_simulated:
            parts["simulated"] = simulated_rows(reader, self.n_simulated)

        is_normal = np.array([name == "normal" for name in self.conditions_.values()])
        rows, weights = blend(parts, is_normal)
        self.classifier_ = classifier.fit(
            rows.features,
            rows.classes,
            X_target=features,
            sample_weight=weights,
            source_groups=rows.recordings,
            target_groups=None if target is None else target["recording"],
        )
        self.target_proportions_: NDArray[np.float64] | None = None
        self.baselines_: Baselines = {}
        if whole is not None and target is not None and features is not None:
            self._describe_target(whole, target, features)
        return self

    def adapt(self, X_target: ArrayLike) -> Self:
        """Move the fitted model to another machine or fleet, without the source's windows.

        Parameters
        ----------
        X_target : windows
            Unlabelled windows of the new target.

        Returns
        -------
        self
            The adapted diagnoser.
        """
        check_is_fitted(self)
        whole = self._running(require_windows(unwrap(X_target), "X_target"))
        target = _sample_of(whole)
        features = self.transformer_.transform(target)
        self.classifier_.adapt(features, target_groups=target["recording"])
        self.sensor_fs_ = float(stated_facts(target).sensor_fs.min())
        self._describe_target(whole, target, features)
        return self

    def make_transformer(self) -> FaultLineReader:
        """Build the pretrained front end, with which an unfitted diagnoser can compare windows.

        Returns
        -------
        transformer
            Not yet fitted. It needs no labels.
        """
        return FaultLineReader(n_jobs=self.n_jobs)

    def _new_classifier(self) -> CorrectionClassifier:
        """Check the settings, and return the unfitted network that they describe."""
        if check_count(self.n_simulated, "n_simulated", at_least=0) > _MOST_SIMULATED:
            size = self.n_simulated * simulated_examples()[0][0].nbytes / 1e9
            raise ValueError(
                f"n_simulated={self.n_simulated:,} rows would take {size:,.1f} GB. Use at most "
                f"{_MOST_SIMULATED:,}; beyond 2,400 they only repeat."
            )
        settings = {
            k: v for k, v in self.get_params(deep=False).items() if k not in _OWN_PARAMETERS
        }
        classifier = CorrectionClassifier(
            "correction", class_weight=None, label_smoothing=0, **settings
        )
        classifier.check_settings()
        return classifier

    def _describe_target(
        self, whole: NDArray[np.void], sample: NDArray[np.void], features: NDArray[np.float32]
    ) -> None:
        """Keep the target's class mix, and the baselines of its healthy recordings."""
        self.target_proportions_ = self.classifier_.target_proportions_
        conditions = np.array(list(self.conditions_.values()))[self.classifier_.predict(features)]
        healthy = [
            samples
            for samples, rows in zip(as_samples(whole), rows_by_recording(sample), strict=True)
            if np.mean(conditions[rows] == "normal") > 0.5
        ]
        levels = map_in_threads(lambda samples: measure(samples, None), healthy, self.n_jobs)
        self.baselines_ = healthy_baselines(levels)

    def _running(self, target: NDArray[np.void]) -> NDArray[np.void]:
        """Leave out windows with nothing to learn from. If all are such, let them raise."""
        running = running_windows(target)
        return target if running.all() or not running.any() else target[running]

    def _choose_classes(self, labels: list[Any], *, has_source: bool) -> NDArray[np.intp]:
        """Set the classes, and return each label's number among them."""
        counts = Counter(labels)
        understood = conditions_of(counts, self.label_map)
        # Later entries win: a canonical name, then the mapping's label, then the most frequent.
        expected = CONDITIONS[:3] if has_source else CONDITIONS
        mapped = conditions_of(self.label_map or {}, self.label_map)
        is_text = all(isinstance(label, str) for label in [*counts, *mapped])
        names = {name: name for name in expected if is_text and self.n_simulated}
        names |= {c: label for label, c in mapped.items() if c in expected and self.n_simulated}
        names |= {understood[label]: label for label, _ in reversed(counts.most_common())}
        if len(names) < 2:
            raise ValueError(
                f"The labels name only {list(names)}. Leave n_simulated above 0, and give "
                "label_map a label for each fault."
            )
        self.conditions_ = dict(sorted((label, name) for name, label in names.items()))
        self.classes_ = np.array(list(self.conditions_), dtype=object if is_text else None)
        order = list(self.conditions_.values())
        return np.array([order.index(understood[label]) for label in labels], dtype=np.intp)

    def _features(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.transformer_.transform(require_windows(X, "X"))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Name each window's condition. :func:`diagnose` gives checked verdicts per recording.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`.

        Returns
        -------
        ndarray of shape (n,)
            One of ``classes_`` for each window.
        """
        features = self._features(X)
        return self.classes_[self.classifier_.predict(features)]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Estimate each window's probability of each class.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`.

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        features = self._features(X)
        return self.classifier_.predict_proba(features)

    def embed(self, X: ArrayLike) -> NDArray[np.floating]:
        """Compute the features that the last layer classifies.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`.

        Returns
        -------
        ndarray of shape (n, n_features)
            The learned features.
        """
        features = self._features(X)
        return self.classifier_.embed(features)

    @property
    def adaptation_(self) -> dict[str, Any] | None:
        """What adapting found and did, as in :class:`WDAClassifier`."""
        return self.classifier_.adaptation_

    @property
    def history_(self) -> list[dict[str, Any]]:
        """One entry per epoch."""
        return self.classifier_.history_

    @property
    def net_(self) -> Any:
        """The trained skorch net."""
        return self.classifier_.net_


def _sample_of(target: NDArray[np.void]) -> NDArray[np.void]:
    """Thin out a large target. Its recordings keep their order and their shares."""
    if (step := len(target) // _ENOUGH_WINDOWS) < 2:
        return target
    return target[np.concatenate([_thinned(target, r, step) for r in rows_by_recording(target)])]


def _thinned(X: NDArray[np.void], rows: Indices, step: int) -> Indices:
    """Return every ``step``-th of one recording's windows in time, or more if that is too few."""
    in_order = rows[np.argsort(X["start"][rows], kind="stable")]
    return np.sort(in_order[:: max(1, min(step, len(rows) // _FEWEST_WINDOWS))])
