"""From a plant's files to a table: mixed machines, rates and lengths, in bounded memory."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
