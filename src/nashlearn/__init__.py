"""Learn Nash equilibria from noisy feedback.

Names load on first use, so that the command line starts without JAX. `__init__.pyi` is the one list of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
