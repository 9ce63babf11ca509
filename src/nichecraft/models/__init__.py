"""Suitability models, each a scikit-learn classifier."""

import lazy_loader

# Loading a saved model needs only `scorers`, and should not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
