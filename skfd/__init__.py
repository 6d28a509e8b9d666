"""Fault diagnosis by transfer from a labelled machine to one with few labels or none."""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
