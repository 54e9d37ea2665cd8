"""Collecting garbage in short steps, since the collector stops every thread."""

import gc
import sys

_modules_frozen = 0


def collect_in_short_steps() -> None:
    gc.set_threshold(1_000, 1, 300)


def collect_after_work() -> None:
    """What lives on after an import is set aside, so that later collections pass over it."""
    global _modules_frozen
    gc.collect()
    if len(sys.modules) != _modules_frozen:
        _modules_frozen = len(sys.modules)
        gc.freeze()
