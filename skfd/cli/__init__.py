"""The ``skfd`` command and its report."""

from skfd.cli._main import main

__all__ = ["main"]
