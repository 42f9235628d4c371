"""Requests to a running pipeline, each with a future for its one reply."""

import itertools
import threading
from concurrent.futures import Future
from dataclasses import dataclass

from inferry import _inputs, _options
from inferry._errors import Error, UsageError
from inferry._inputs import Input, InputLike, Pixels
from inferry._library import POLL_SECONDS, forward_log, native
from inferry._paths import refuse_name
from inferry._results import Result, from_native


class Overloaded(Error):
    """Too many requests are waiting, or the pipeline is ending."""

    __module__ = "inferry"


class TooLate(Error):
    """No worker took the request in time."""

    __module__ = "inferry"


class TooLarge(UsageError):
    """The request's picture has more than `max_pixels`."""

    __module__ = "inferry"


_ERRORS = {kind.__name__: kind for kind in (Error, UsageError, Overloaded, TooLate, TooLarge)}


@dataclass(frozen=True)
class _Open:
    future: "Future[Result]"
    name: str
    attachment: object


class Requests:
    """The library's threads never call Python, so while requests are open a thread here fetches the replies."""

    def __init__(self, run: native.Run, keep_pictures: bool) -> None:
        self._run = run
        self._keep_pictures = keep_pictures
        self._numbers = itertools.count()
        self._open: dict[int, _Open] = {}
        self._is_fetching = False
        self._lock = threading.Lock()

    def submit(
        self, source: InputLike, model: str, pixels: Pixels | None, timeout: float, keys: _options.Options
    ) -> "Future[Result]":
        _options.check_scope(keys, "recipe")
        recipe = _options.to_native(keys).recipe()
        encoded = b""
        if isinstance(source, bytes | bytearray):  # A worker decodes them.
            refuse_name(source)
            encoded, source = bytes(source), Input()
        given, name = _inputs.to_native(source, pixels)
        future: Future[Result] = Future()
        with self._lock:
            number = next(self._numbers)
            self._open[number] = _Open(future, name, source.attachment if isinstance(source, Input) else None)
            if not self._is_fetching:
                threading.Thread(target=self._fetch, name="inferry replies", daemon=True).start()
                self._is_fetching = True
        try:
            ticket = self._run.submit(number, given, encoded, model, recipe, timeout)
        except BaseException:
            self._open.pop(number, None)
            raise
        future.add_done_callback(lambda done: ticket.withdraw() if done.cancelled() else None)
        return future

    def _fetch(self) -> None:
        while True:
            if (reply := self._run.next_reply(POLL_SECONDS)) is not None:
                self._answer(*reply)
                continue
            forward_log()
            with self._lock:
                self._is_fetching = bool(self._open)
                if not self._is_fetching:
                    return

    def _answer(self, number: int, result: native.Result, kind: str, error: str) -> None:
        asked = self._open.pop(number, None)
        if asked is None or not asked.future.set_running_or_notify_cancel():
            return
        try:
            if kind:
                raise _ERRORS[kind](error)
            result.source = asked.name
            if not self._keep_pictures:
                result.drop_picture()
            typed = from_native(result, asked.attachment)
        except Exception as failure:
            asked.future.set_exception(failure.with_traceback(None))
        else:
            asked.future.set_result(typed)
