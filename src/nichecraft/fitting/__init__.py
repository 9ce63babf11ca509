"""Recipes, the one validation loop, tuning, explanation and saved models."""

import lazy_loader

# Reading a study's settings should not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
