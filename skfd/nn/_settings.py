"""skorch's way of passing settings on: ``optimizer__momentum``, ``module__dropout``."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, Self

import torch

from skfd.utils import check_choice

_PREFIXES = ("module", "optimizer")
_OPTIMIZERS = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
_SGD_MOMENTUM = 0.9  # the customary value. Without momentum, 20 epochs are too few.


class PrefixedSettings:
    """Mixin by which ``optimizer__x`` is the entry ``x`` of ``optimizer_params``, and so on.

    The dictionaries are ordinary parameters, so ``clone`` and model files keep them.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Also list those of nested estimators, and each ``module__*`` and ``optimizer__*``.

        Returns
        -------
        dict
            The values by name.
        """
        params = super().get_params(deep)  # type: ignore[misc]
        for prefix in _PREFIXES if deep else ():
            if isinstance(entries := params.get(f"{prefix}_params"), Mapping):
                params |= {f"{prefix}__{name}": value for name, value in entries.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters.

        Parameters
        ----------
        **params
            The new values, which may include any ``module__*`` and ``optimizer__*``.

        Returns
        -------
        self
            The estimator.
        """
        for prefix in _PREFIXES:
            holder = f"{prefix}_params"
            if keys := [key for key in params if key.startswith(f"{prefix}__")]:
                old = params.get(holder, getattr(self, holder, None)) or {}
                params[holder] = {
                    **old,
                    **{key.partition("__")[2]: params.pop(key) for key in keys},
                }
        return super().set_params(**params)  # type: ignore[misc]


def check_accepts(
    function: Any, settings: Mapping[str, Any], prefix: str, names: Any = None
) -> None:
    """Raise if a setting is none of the function's arguments, or of ``names`` if given."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    names = list(names or parameters)
    if unknown := [name for name in settings if name not in names]:
        owner = getattr(function, "__name__", function)
        raise ValueError(f"{prefix}__{unknown[0]} is no setting of {owner}, which takes {names}.")


def optimizer_settings(
    optimizer: Any, weight_decay: float, given: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return skorch's keywords for an optimizer's name or class."""
    if not callable(optimizer):
        check_choice(optimizer, "optimizer", _OPTIMIZERS)
    kind, given = _OPTIMIZERS.get(optimizer, optimizer), given or {}
    check_accepts(kind, {k: v for k, v in given.items() if k != "param_groups"}, "optimizer")
    settings: dict[str, Any] = {}
    if "weight_decay" in inspect.signature(kind).parameters:
        settings["weight_decay"] = weight_decay
    if optimizer == "sgd":
        settings["momentum"] = _SGD_MOMENTUM
    # Fused SGD fails on weights whose first gradient comes late, as a discriminator's does.
    if kind in (torch.optim.AdamW, torch.optim.Adam) and not given.get("foreach"):
        settings["fused"] = True
    return {"optimizer": kind} | {f"optimizer__{k}": v for k, v in {**settings, **given}.items()}
