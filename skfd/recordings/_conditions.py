"""The four bearing conditions, and the labels by which users name them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

CONDITIONS = ("normal", "inner", "outer", "ball")

_SPELLINGS = {
    "normal": "normal n h healthy health ok good baseline none no nofault nominal undamaged",
    "inner": "inner i ir if irf ird bpfi",
    "outer": "outer o or of orf ord bpfo",
    "ball": "ball balls b bf bsf re roller rollers rolling rollingelement element ballspin",
}
_CONDITION_OF = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_FILLER = re.compile(r"[\W_]|race(way)?|ring|faulty?|defect|damage\b|bearing|condition|state")


def condition_of(label: Any, label_map: Mapping[Any, str] | None = None) -> str | None:
    """Return the condition that a label names, or None if it is not understood."""
    label = (label_map or {}).get(label, label)
    if not isinstance(label, str):
        return None
    return _CONDITION_OF.get(_FILLER.sub("", label.casefold().replace("bearing", "")))


def conditions_of(labels: Iterable[Any], label_map: Mapping[Any, str] | None) -> dict[Any, str]:
    """Map each label to its condition, or raise if one is not understood."""
    understood = {label: condition_of(label, label_map) for label in labels}
    if unknown := [label for label, condition in understood.items() if condition is None]:
        raise ValueError(
            f"The labels {unknown} are not understood. Pass label_map={{{unknown[0]!r}: ...}} to "
            f"say which of {list(CONDITIONS)} each means. For other kinds of fault, use "
            "WDAClassifier or MOTLClassifier."
        )
    return {label: condition for label, condition in understood.items() if condition}
