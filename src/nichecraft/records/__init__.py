"""Occurrence records: reading them as people have them, filtering, cleaning and fetching."""

import lazy_loader

# Reading a file should not wait for the libraries that cleaning or downloading need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
