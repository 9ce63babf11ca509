"""Species distribution models: from messy records and rasters to a validated map and report."""

import lazy_loader

# Names load on first use, so that `nichecraft --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
