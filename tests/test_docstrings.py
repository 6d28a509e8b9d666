"""Every public callable has a numpydoc docstring that names its parameters and its result."""

import inspect
import re
from pkgutil import resolve_name

import pytest

import skfd
from tests.helpers import ROOT


def public_callables():
    """Return what skfd exports or the reference lists, and the methods that skfd defines there."""
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs" / "api.rst").read_text(), re.MULTILINE)
    found = {}
    for name in {*listed, *skfd.__all__}:
        item = resolve_name(f"skfd.{name}")
        if callable(item):
            found[name] = item
        for base in getattr(item, "__mro__", ()):
            for attribute in vars(base) if base.__module__.startswith("skfd.") else ():
                if not attribute.startswith("_") and inspect.isroutine(getattr(item, attribute)):
                    found[f"{name}.{attribute}"] = getattr(item, attribute)
    return {name: item for name, item in found.items() if item.__module__.startswith("skfd.")}


def sections(docstring):
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def problems(item):
    """Yield what is wrong with a callable's docstring."""
    # A method that overrides another may leave its docstring to that one. A class may not.
    docstring = item.__doc__ if inspect.isclass(item) else inspect.getdoc(item)
    if not docstring:
        yield "it has no docstring"
        return
    found, signature = sections(docstring), inspect.signature(item)
    entries = re.split(r"\n(?=\S)", found.get("Parameters", "").strip())
    documented = set()
    for heading, _, description in (entry.partition("\n") for entry in entries if entry):
        documented |= {name.strip("* ") for name in heading.partition(":")[0].split(",")}
        if not description.strip():
            yield f"{heading} has no description"
    parameters = set(signature.parameters) - {"self"}
    if inspect.isclass(item):  # torch's Module lists these only to reject them
        parameters -= {"args", "kwargs"}
    yield from (f"{name} is not documented" for name in sorted(parameters - documented))
    yield from (f"{name} is not a parameter" for name in sorted(documented - parameters))
    returns = not inspect.isclass(item) and signature.return_annotation not in ("None", None)
    if returns and not found.keys() & {"Returns", "Yields"}:
        yield "it has no Returns"


PUBLIC = public_callables()


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_the_docstring_is_complete(name):
    assert list(problems(PUBLIC[name])) == []


def test_the_check_sees_inherited_methods_and_finds_gaps():
    assert {"WDAClassifier.predict", "Pipeline.adapt", "nn.losses.mmd"} <= PUBLIC.keys()

    def example(a, b) -> int:
        """Add.

        Parameters
        ----------
        a, c : int
        """

    assert list(problems(example)) == [
        "a, c : int has no description",
        "b is not documented",
        "c is not a parameter",
        "it has no Returns",
    ]
