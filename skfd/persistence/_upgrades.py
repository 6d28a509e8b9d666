"""Every change to what is stored, as a step from one format version to the next.

A step spells out the values of its time. It must not read them from today's code.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from skfd.model_selection import NamedDistribution
from skfd.persistence._kinds import KINDS, kind_of
from skfd.recordings import parse_unit
from skfd.utils import FORMAT_VERSION

State = dict[str, Any]

_ENVELOPE_RECIPE_1 = {
    "low_hz": 500, "low_share": 1 / 6, "high_share": 0.95, "edge_seconds": 0.004, "block_hz": 25,
    "level_blocks": 5, "tone_limit": 4, "dynamic_range": 1e-5, "floor_blocks": 13,
    "floor_quantile": 0.1, "gain_blocks": 7, "least_gain": 0.01, "narrow_hz": 1300,
    "envelope_taper": 0.1, "dead_band": 0.01, "span": (0.2, 3.4), "slip": 0.07,
    "focus_width": 1.2, "floor_below": 0.55,
}  # fmt: skip
_RECIPES_1: dict[str, State] = {
    "EnvelopeTransformer": _ENVELOPE_RECIPE_1,
    "STFTTransformer": {"log_floor": 1e-5},
    "WPDTransformer": {"log_floor": 1e-5, "residue": 0.1},
    "WaveletFeatures": {},
}
_N_BANDS_3, _N_INDICATORS_3 = 25, 34  # the last indicator was the velocity


def upgrade(cls: type, state: State, version: int) -> State:
    """Return the state of an object of ``cls`` in today's format."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {cls.__name__} has format version {version}, from a newer skfd. This one reads "
            f"up to version {FORMAT_VERSION}: upgrade skfd."
        )
    kinds = {kind for base in cls.__mro__ if (kind := kind_of(base))}
    for old in range(version, FORMAT_VERSION):
        state = _STEPS[old](kinds, dict(state))
    return state


def _from_1(kinds: set[str], state: State) -> State:
    """Format 1 left recipes and architectures to the code, and kept no sketch or report."""
    if "output_shape_" in state:
        for kind in kinds & _RECIPES_1.keys():
            state["recipe_"] = dict(_RECIPES_1[kind])
    if isinstance(state.get("module"), nn.Module):
        _restore_tensors_1(state["module"])
    if "weights" in state and kinds & {"AdaptationClassifier", "MOTLClassifier"}:
        state["architecture_"] = {
            "module": _default_backbone_1(state) if state["module"] is None else state["module"],
            "width": state["width"],
            "depth": state["depth"],
        }
        if "AdaptationClassifier" in kinds:
            state["source_sketch_"] = state["adaptation_"] = None
        else:
            state["transfer_loss_"] = None
    if "RandomizedSearchCV" in kinds:
        state["param_distributions"] = _freeze_distributions_1(state["param_distributions"])
    return state


def _from_2(kinds: set[str], state: State) -> State:
    """Format 2 kept neither the healthy recordings' impacts nor the rate of the sensors."""
    if "EnvelopeTransformer" in kinds and "output_shape_" in state:
        state["sensor_fs_"] = None
    if "BearingDiagnoser" in kinds and "healthy_levels_" in state:
        state["healthy_levels_"] = [(*row, float("nan")) for row in state["healthy_levels_"]]
        state["sensor_fs_"] = None
    return state


def _from_3(kinds: set[str], state: State) -> State:
    """Format 3 had no points or modes, and a diagnoser kept levels in place of baselines."""
    if "Monitor" in kinds and "baselines_" in state:
        state["baselines_"] = {
            machine: [
                period | {"point": None, "baselines": list(map(_baseline_3, period["baselines"]))}
                for period in periods
            ]
            for machine, periods in state["baselines_"].items()
        }
    if "weights" in state and kinds & {"AdaptationClassifier", "MOTLClassifier"}:
        state["modes_"] = None
    if "BearingDiagnoser" in kinds and "healthy_levels_" in state:
        state["baselines_"] = _baselines_of_levels_3(state.pop("healthy_levels_"))
    return state


def _baseline_3(old: State) -> State:
    """Add what was not measured. A slow shaft's velocity had another band, and is learned anew."""
    new = {
        "load": np.nan,
        "overall": np.nan,
        "impacts": np.nan,
        "floors": np.full(_N_BANDS_3, np.nan),
    }
    if old["rpm"] < 860:
        old = old | {name: np.r_[old[name][:-1], np.nan] for name in ("level", "reach")}
    return new | old


def _baselines_of_levels_3(levels: list[tuple[str, float, float, float]]) -> State:
    """Pool each machine's levels at about one speed. They are those of its loudest channel."""
    table = pd.DataFrame(levels, columns=["key", "rpm", "rms", "kurtosis"])
    baselines: State = {}
    for (key, _), own in table.groupby(["key", np.rint(np.log(table["rpm"]) / 0.08)], dropna=False):
        # The key is the machine, the outer race's order and any unit, with spaces between them.
        machine, order, text = re.findall(r"(?s)(.*) (nan|\d+\.\d{3})(?: (.*))?$", key)[0]
        unit, unknown = parse_unit(text), np.full(_N_INDICATORS_3, np.nan)
        baseline = dict.fromkeys(["level", "reach", "margin", "scatter"], unknown) | {
            "channel": None, "quantity": unit.quantity, "rpm": float(own["rpm"].median()),
            "sensor_fs": np.nan, "n_recordings": len(own), "fault": None,
            "overall": 20 * float(np.log10(own["rms"].quantile(0.5, "higher") * unit.scale)),
            "impacts": float(own["kurtosis"].quantile(0.25)),
        }  # fmt: skip
        baselines.setdefault(f"{machine} {order} ", []).append(_baseline_3(baseline))
    return baselines


def _default_backbone_1(state: State) -> str:
    shape = state["input_shape_"]
    if state["raw_fs_"] or (len(shape) == 2 and shape[1] > 2048):
        return "waveform"
    return {1: "table", 2: "spectrum", 3: "image"}[len(shape)]


def _restore_tensors_1(module: nn.Module) -> None:
    """A user's module held (array, requires_grad) in place of each tensor."""
    for part in module.modules():
        for store in part._parameters, part._buffers:
            for name, value in store.items():
                if isinstance(value, tuple):
                    tensor = torch.tensor(value[0])
                    store[name] = (
                        tensor if store is part._buffers else nn.Parameter(tensor, value[1])
                    )


def _freeze_distributions_1(space: Any) -> Any:
    if isinstance(space, list):
        return [_freeze_distributions_1(part) for part in space]
    if isinstance(space, dict):
        return {key: _freeze_distributions_1(value) for key, value in space.items()}
    return space.freeze() if isinstance(space, NamedDistribution) else space


def rename_format_1(node: dict[str, Any]) -> dict[str, Any]:
    """Point a node of a format-1 file, which named skfd's private modules, at today's exports."""
    kind = str(node.get("__class__")).removeprefix("_")
    if str(node.get("__module__")).startswith("skfd.") and kind in KINDS:
        return node | {"__module__": KINDS[kind], "__class__": kind}
    return node


_STEPS = {1: _from_1, 2: _from_2, 3: _from_3}
