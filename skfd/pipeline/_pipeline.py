"""The pipeline that users build."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.base import clone, is_classifier
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skfd.pipeline._carrying import check_step_params, needs_recordings, run_steps, takes
from skfd.pipeline._inspection import final_step, last_step_input
from skfd.pipeline._skada import is_skada, is_skada_regressor
from skfd.pipeline._source_facts import SOURCE_FACTS, split_source_facts
from skfd.utils import TARGET_ARGUMENTS, Versioned, check_all_labelled, is_windows, unwrap


def _stock_has(method: str) -> Any:
    return lambda self: hasattr(super(Pipeline, self), method)


class Pipeline(Versioned, pipeline.Pipeline):
    """A scikit-learn pipeline whose ``fit`` also takes ``X_target`` and ``y_target``.

    Each transformer is fitted on the source and then applied to the target. A step gets
    the target arguments that its own ``fit`` names. It works with metadata routing on or
    off. If a fit fails or is interrupted, the pipeline is left unfitted.

    The last step may also be a ``VotingClassifier`` or a ``CalibratedClassifierCV`` of such
    estimators, or one of skada's classifiers or regressors.

    If the source is windows, a last step that takes ``source_groups`` or ``source_domains`` is told
    each row's recording, or its machine and point.

    Parameters
    ----------
    steps : list of (name, estimator)
        As in :class:`sklearn.pipeline.Pipeline`.
    transform_input : list of str, optional
        Likewise. ``X_target`` need not be listed.
    memory : str or joblib.Memory, optional
        Caches the transformers' fits and their output for both machines.
    verbose : bool, default=False
        Print each step's time.

    See Also
    --------
    make_pipeline : Builds one, and names its steps.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skfd import WDAClassifier
    >>> X, y = make_blobs(200, centers=[[0, 0], [6, 6]], random_state=0)
    >>> model = make_pipeline(StandardScaler(), WDAClassifier(max_epochs=10, random_state=0))
    >>> model.fit(X, y, X_target=X + 1).score(X + 1, y)
    1.0
    """

    def fit(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Self:
        """Fit each step in turn.

        Parameters
        ----------
        X, y : array-like
            The source's rows and labels.
        X_target : array-like, optional
            The target's rows, in the same form as ``X``.
        y_target : array-like, optional
            Their labels, with ``None`` for an unlabelled row.
        **params
            For single steps, as ``step__name`` or through metadata routing. ``source_groups`` and
            ``source_domains``, which give each source row's recording and machine, need no prefix.
            They go to the last step, in place of what the windows say.

        Returns
        -------
        self
            The fitted pipeline.
        """
        self._run("fit", X, y, X_target, y_target, params)
        return self

    @available_if(_stock_has("fit_transform"))
    def fit_transform(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Any:
        """Fit each step in turn, and transform the source.

        Parameters
        ----------
        X, y, X_target, y_target, **params
            As in :meth:`fit`.

        Returns
        -------
        array-like
            The last step's output for ``X``.
        """
        return self._run("fit_transform", X, y, X_target, y_target, params)

    @available_if(_stock_has("fit_predict"))
    def fit_predict(
        self, X: Any, y: Any = None, X_target: Any = None, y_target: Any = None, **params: Any
    ) -> Any:
        """Fit each step in turn, and predict the source.

        Parameters
        ----------
        X, y, X_target, y_target, **params
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n,)
            The last step's prediction for ``X``.
        """
        return self._run("fit_predict", X, y, X_target, y_target, params)

    @available_if(lambda self: hasattr(final_step(self), "adapt"))
    def adapt(self, X_target: Any, **params: Any) -> Self:
        """Move the fitted pipeline to a new target, without the source's rows.

        Parameters
        ----------
        X_target : array-like
            The new target's rows, in the same form as the source's were.
        **params
            For the last step's ``adapt``.

        Returns
        -------
        self
            The adapted pipeline.
        """
        check_is_fitted(self)
        final_step(self).adapt(last_step_input(self, unwrap(X_target)), **params)
        return self

    def _run(
        self, method: str, X: Any, y: Any, X_target: Any, y_target: Any, params: dict[str, Any]
    ) -> Any:
        given = zip(TARGET_ARGUMENTS, (X_target, y_target), strict=True)
        target = {name: unwrap(value) for name, value in given if value is not None}
        for name in target:
            if not takes(self, name):
                example = "WDAClassifier" if name == "X_target" else "MOTLClassifier"
                raise ValueError(
                    f"No step of this pipeline uses {name}. Leave it out, or end the pipeline "
                    f"with an estimator that takes it, such as {example}."
                )
        facts, params = split_source_facts(self, X, params)
        for name in facts:
            if not takes(self.steps[-1][1], name):
                raise ValueError(
                    f"The last step of this pipeline does not use {name}. Leave it out, or end the "
                    "pipeline with an estimator that takes it, such as WDAClassifier."
                )
        target |= facts
        check_step_params(self, params, method)
        if is_windows(X) and y is not None and is_classifier(self):
            # Before the transformers, the error can still name the recording.
            check_all_labelled(X, y)
        with _unfitted_on_failure(self):
            if target or needs_recordings(self, X):
                return run_steps(self, method, X, y, target, params)
            with np.printoptions(threshold=10):  # The cache prints windows, as in run_steps.
                return getattr(super(), method)(X, y, **params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        last = self
        while isinstance(last, pipeline.Pipeline) and last.steps and not is_skada(last):
            last = last.steps[-1][1]
        if is_skada_regressor(last):  # It is not wrapped until it is fitted.
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which metadata the pipeline takes.

        Returns
        -------
        MetadataRouter
            The steps' routing, in which the pipeline itself consumes the target arguments,
            ``source_groups`` and ``source_domains``.
        """
        request = MetadataRequest(owner=type(self).__name__)
        for name in (*TARGET_ARGUMENTS, *SOURCE_FACTS):
            if takes(self, name):
                request.fit.add_request(param=name, alias=True)
        return super().get_metadata_routing().add_self_request(request)


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: Any = None, verbose: bool = False
) -> Pipeline:
    """Build a :class:`Pipeline` whose steps are named after their classes.

    Parameters
    ----------
    *steps : estimators
        The transformers, and then the last step.
    memory, transform_input, verbose
        As in :class:`Pipeline`.

    Returns
    -------
    Pipeline
        Not yet fitted.
    """
    named = pipeline.make_pipeline(*steps).steps
    return Pipeline(named, memory=memory, transform_input=transform_input, verbose=verbose)


@contextmanager
def _unfitted_on_failure(model: pipeline.Pipeline) -> Iterator[None]:
    """Never leave an old classifier behind newly fitted transformers."""
    try:
        yield
    except BaseException:
        name, last = model.steps[-1]
        if hasattr(last, "get_params"):
            model.steps = [*model.steps[:-1], (name, clone(last))]
        raise
