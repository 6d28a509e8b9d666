"""Which classes and functions a file may name without its reader's consent.

A doctored file can call anything that is trusted, with any arguments. So nothing here may read or
write files, reach the network, unpickle or evaluate text.
"""

from __future__ import annotations

import sys
from pkgutil import resolve_name
from typing import Any

import numpy as np

from skfd.persistence._kinds import KINDS

# Classes that are defined in these places only hold settings and numbers. SciPy's distributions
# must stay out, since restoring one executes text, and so must skorch's nets, which unpickle.
_CLASS_HOMES = (
    "sklearn", "skada", "ot.da", "torch.nn.modules", "torch.optim", "skfd.nn._backbones",
    "skorch.callbacks.lr_scheduler", "skorch.callbacks.regularization", "skorch.callbacks.scoring",
    "skorch.callbacks.training", "scipy.interpolate._interpolate", "scipy.interpolate._bsplines",
)  # fmt: skip
_FUNCTION_HOMES = (
    "sklearn.cluster", "sklearn.metrics", "sklearn.feature_selection", "sklearn.preprocessing",
    "sklearn.neural_network._base", "scipy.fft", "scipy.ndimage", "scipy.signal", "scipy.special",
    "scipy.spatial.distance", "scipy.stats._stats_py", "torch.nn.functional", "torch._C._nn",
    "torch.nn.init",
)  # fmt: skip
_EXCLUDED_HOMES = (
    "sklearn.callback", "sklearn.conftest", "sklearn.datasets", "sklearn.externals",
    "sklearn.utils", "skada.datasets", "skada.deep",
)  # fmt: skip
_NAMES = {
    "builtins.abs", "builtins.frozenset", "builtins.print", "functools.partial",
    "numpy.array", "numpy.asarray", "numpy.ascontiguousarray", "numpy.dtype",
    "ot.backend.NumpyBackend", "ot.da.distribution_estimation_uniform", "ot.utils.OTResult",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",  # every spline holds it
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MetadataRouter",
    "sklearn.utils._metadata_requests.MethodMapping",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils._metadata_requests.MethodPair",
    "sklearn.utils._metadata_requests.RouterMappingPair",
    "sklearn.utils._encode.MissingValues",
    "skorch.callbacks.logging.EpochTimer", "skorch.callbacks.logging.PrintLog",
    "skorch.callbacks.logging.ProgressBar",
    "skorch.utils.freeze_parameter", "skorch.utils.noop", "skorch.utils.to_numpy",
    "skorch.utils.unfreeze_parameter",
}  # fmt: skip
_LIBRARIES = {
    "joblib", "numpy", "ot", "pandas", "pywt", "scipy", "skada", "skfd", "sklearn", "skorch",
    "torch",
}  # fmt: skip


def untrusted(needed: list[str], trusted: Any) -> list[str]:
    """Return those of the dotted names that are neither known nor among the user's ``trusted``."""
    items = [trusted] if isinstance(trusted, str) or callable(trusted) else trusted
    allowed = {i if isinstance(i, str) else f"{i.__module__}.{i.__name__}" for i in items}
    return [name for name in needed if name not in allowed and not _is_known(name)]


def is_own_code(name: str) -> bool:
    """Tell whether a dotted name comes from neither Python nor the libraries that skfd knows."""
    package = name.partition(".")[0]
    return package == "__main__" or package not in {*_LIBRARIES, *sys.stdlib_module_names}


def _is_known(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if name in _NAMES or KINDS.get(attribute) == module:
        return True
    # Only these places are imported to look, since importing runs a module's code.
    is_numpy = module in ("numpy", "numpy.fft", "numpy.linalg")
    if not (is_numpy or _lies_in(module, _CLASS_HOMES + _FUNCTION_HOMES)):
        return False
    try:
        item = resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError):
        return False
    if is_numpy:  # its functions of arrays, less those that write files
        return type(item) is type(np.mean) and not attribute.startswith("save")
    # A module also holds whatever it imports, so what counts is where the item was defined.
    home = getattr(item, "__module__", None) or ""
    return callable(item) and _lies_in(
        home, _CLASS_HOMES if isinstance(item, type) else _FUNCTION_HOMES
    )


def _lies_in(module: str, homes: tuple[str, ...]) -> bool:
    def within(places: tuple[str, ...]) -> bool:
        return f"{module}.".startswith(tuple(f"{place}." for place in places))

    is_program = not {"tests", "__main__", "_build_utils"}.isdisjoint(module.split("."))
    return within(homes) and not within(_EXCLUDED_HOMES) and not is_program
