"""A pipeline's source that is written in Python."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator

from inferry import _inputs
from inferry._errors import Error, UsageError
from inferry._inputs import Input, InputLike, Pixels
from inferry._library import POLL_SECONDS, logger, native

Producer = Iterable[InputLike] | Callable[[], InputLike | Iterator[InputLike] | None]


def _items(producer: Producer) -> Iterator[InputLike]:
    if isinstance(producer, Iterable):
        yield from producer
        return
    while (item := producer()) is not None:
        if isinstance(item, Iterator):  # It was a generator function.
            yield from item
            return
        yield item


class Feeder:
    """Takes inputs from the producer, on a thread of its own, as fast as the pipeline wants them."""

    def __init__(
        self,
        name: str,
        producer: Producer,
        pixels: Pixels | None,
        feed: native.Feed,
        earlier: "Feeder | None",
    ) -> None:
        """`earlier` had the same name. Results of it may still be on their way."""
        self.name = name
        self.has_ended = False
        self.unread: list[str] = earlier.unread if earlier else []
        """Why each file or URL that it gave could not be read."""
        self.failure: BaseException | None = earlier.failure if earlier else None
        self._generation: int = earlier._generation + 1 if earlier else 0
        self._producer = producer
        self._pixels = pixels
        self._feed = feed
        self._notes: OrderedDict[tuple[int, int], tuple[str, object]] = (
            earlier._notes if earlier else OrderedDict()
        )
        self._lock: threading.Lock = earlier._lock if earlier else threading.Lock()

    def start(self, run: native.Run, keeps_notes: bool) -> None:
        threading.Thread(
            target=self._work, args=(run, keeps_notes), name=f"inferry {self.name}", daemon=True
        ).start()

    def note_of(self, result: native.Result) -> tuple[str, object]:
        """The name and attachment of an input. Results come in order, so earlier inputs are let go."""
        key = (native.generation_of(result), result.frame)
        with self._lock:
            while self._notes and next(iter(self._notes)) < key:
                self._notes.popitem(last=False)
            return self._notes.get(key, ("", None))

    def _work(self, run: native.Run, keeps_notes: bool) -> None:
        try:
            self._push_all(keeps_notes)
        except BaseException as error:
            if self.has_ended:  # It was removed, and the run is no longer its to stop.
                logger.error("%s: %s", self.name, error)
            else:
                self.failure = error
        self._feed.close()
        self._producer = ()
        self.has_ended = True
        if self.failure is not None:  # What it gave before is still delivered.
            while not self._is_settled(run):
                time.sleep(POLL_SECONDS)
            run.stop()

    def _push_all(self, keeps_notes: bool) -> None:
        frame, unread_before = 0, len(self.unread)
        for item in _items(self._producer):
            try:
                given, name = _inputs.to_native(item, self._pixels)
            except UsageError:
                raise
            except Error as error:
                logger.error("%s", error)
                self.unread.append(str(error))
                continue
            given.after_gap |= len(self.unread) > unread_before
            unread_before = len(self.unread)
            attachment = item.attachment if isinstance(item, Input) else None
            if keeps_notes and (name or attachment is not None):
                with self._lock:
                    if not self.has_ended:  # Else it was removed, and the notes may be its successor's.
                        self._notes[self._generation, frame] = (name, attachment)
            if not self._feed.push(given, self._generation):
                return
            frame += 1

    def _is_settled(self, run: native.Run) -> bool:
        return all(
            own.read == own.processed + own.dropped + own.failed
            for own in run.stats().sources
            if own.source == self.name
        )
