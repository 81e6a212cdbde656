"""Learn causal theories: what causes what, what kinds of thing there are, and how sure we can be."""

import lazy_loader

from causal_ppl.results import display as _display

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _pages() -> _display.Pages:
    from causal_ppl.report import page

    return page


# How `Result.report` reaches report/, which results/ may not import.
_display.pages = _pages
