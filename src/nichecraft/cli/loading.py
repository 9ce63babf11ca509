"""Importing the bulk of the package, for a process that only runs one command."""

import gc
import sys
from importlib import import_module


def load(module: str) -> None:
    """Imports make many objects and no garbage. Searching them took a fifth of a small run."""
    if module not in sys.modules:
        gc.disable()
        try:
            import_module(module)
        finally:
            gc.freeze()
            gc.enable()
