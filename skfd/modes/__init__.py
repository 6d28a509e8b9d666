"""The clusters that classes form, and which of the target's is which of the source's."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
