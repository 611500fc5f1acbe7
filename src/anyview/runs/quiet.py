"""Keeping Lightning off the terminal."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_LOGGERS = ("lightning", "lightning.pytorch", "lightning.fabric", "lightning_utilities")


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """It prints through handlers of its own, and gives advice on settings that users do not hold."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            warnings.filterwarnings("ignore", "Grad strides do not match")  # torch's, in distributed runs
            for logger in levels:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
