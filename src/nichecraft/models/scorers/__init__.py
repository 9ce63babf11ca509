"""Fitted models as plain arrays, with the compiled kernels that score them.

Importing this package registers every kind of scorer, so that saved models can be opened.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
