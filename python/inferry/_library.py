"""Loads the native library, and calls it so that its log reaches `logging` and Ctrl-C is heard."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from _inferry_command import announce_runtimes

try:
    import inferry._native as native
except ImportError as error:
    raise ImportError(
        f"inferry's library does not load ({error}). A wheel that was built from source uses the libraries "
        "of the system that built it; install a release's wheel, or build it on this system"
    ) from error

__all__ = ["POLL_SECONDS", "Caller", "call", "forward_log", "logger", "native"]

T = TypeVar("T")

POLL_SECONDS = 0.05
LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)

announce_runtimes()
logger = logging.getLogger("inferry")


def forward_log() -> None:
    """Passes on what the library has logged, and tells it how much is wanted."""
    native.set_log_level(0 if logger.isEnabledFor(logging.DEBUG) else 1)
    for level, origin, text in native.take_log():
        logger.log(LEVELS[level], "%s", text if origin == "inferry" else f"{origin}: {text}")


def call(function: Callable[..., T], *arguments: Any) -> T:
    """Runs a native call that may take long. Ctrl-C leaves it to finish unheeded."""
    forward_log()
    try:
        if threading.current_thread() is not threading.main_thread():
            return function(*arguments)
        outcome: Future[T] = Future()

        def work() -> None:
            try:
                outcome.set_result(function(*arguments))
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name="inferry", daemon=True).start()
        while not wait([outcome], POLL_SECONDS).done:
            forward_log()
        return outcome.result()
    finally:
        forward_log()


class Caller:
    """`call` for something that is done over and over: while that is quick, it needs no second thread."""

    QUICK_SECONDS = 0.2

    def __init__(self) -> None:
        self._is_quick = False

    def __call__(self, function: Callable[..., T], *arguments: Any) -> T:
        began = time.monotonic()
        try:
            return function(*arguments) if self._is_quick else call(function, *arguments)
        finally:
            self._is_quick = time.monotonic() - began < self.QUICK_SECONDS
            forward_log()
