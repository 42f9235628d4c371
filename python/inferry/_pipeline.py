import atexit
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np

from inferry import _options, _pillow
from inferry._errors import Error, UsageError
from inferry._feeder import Feeder, Producer
from inferry._inputs import Input, InputLike, Pixels
from inferry._library import POLL_SECONDS, call, forward_log, native
from inferry._model import Model
from inferry._paths import PathLike, refuse_name
from inferry._requests import Requests
from inferry._results import Event, Result, event_from, from_native
from inferry._stats import Stats

Source = PathLike | Producer
Sources = Source | Sequence[Source]
Sink = PathLike | Callable[[Result], object]
Sinks = Sink | Sequence[Sink]


def _is_input(item: object) -> bool:
    return (
        isinstance(item, Input | Mapping | bytes)
        or _pillow.is_image(item)  # Asking for its array would decode it.
        or hasattr(item, "__array_interface__")
        or hasattr(item, "__array__")
    )


def _each_source(sources: Any) -> list[Any]:
    """A list of paths and producers is several sources; a list of pictures or tensors is one.

    So is an empty list, which gives no results and does not mean the plugins' sources.
    """
    is_list = isinstance(sources, list | tuple) and sources and not any(map(_is_input, sources))
    return list(sources) if is_list else [sources]


def _call_each(sinks: Sequence[Callable[[Any], object]], news: Result | Event) -> None:
    for sink in sinks:
        try:
            sink(news)
        except StopIteration as error:  # It would pass for the end of the results.
            raise RuntimeError("a sink raised StopIteration") from error


_running: "weakref.WeakSet[Pipeline]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for pipeline in list(_running):
        pipeline.close()


class Pipeline:
    """Takes any number of sources through a model to sinks, on all cores. It runs once.

    Iterate over it for the results, which come in order within each source, or call `run`. A failed input
    stops no other; when all are done, `Error` is raised unless `ignore_errors` is set. Without
    `keep_pictures`, results cannot be drawn and take little memory. Several models are given by name.
    The other options are a run file's keys for the run and for all its sources.

    A slow reader holds back the sources. An exception in a Python source or sink ends the run, and is raised as
    it is. With `events=True` every result still arrives, and `add_event_sink` gets the events. Lines and zones
    are dictionaries by name: `line={"door": (0, 0.5, 1, 0.5)}`, or with keys of their own
    `zone={"till": {"points": (0, 0, 0.5, 1), "max_dwell": 60}}`.

    While it runs, any thread may add and remove sources, and submit requests. The end of a `with` block closes
    it, as does dropping it. Closing waits for the requests that it has accepted.
    """

    def __init__(
        self,
        model: Model | Mapping[str, Model],
        sources: Sources | None = None,
        sinks: Sinks = (),
        *,
        pixels: Pixels | None = None,
        ignore_errors: bool = False,
        keep_pictures: bool = True,
        **options: Any,
    ) -> None:
        _options.check_scope(options, "run", "source")
        models = {"": model} if isinstance(model, Model) else model
        defaults = {**(model._defaults if isinstance(model, Model) else {}), **options}
        run = native.Run.empty(_options.to_native(defaults))
        for name, each in models.items():
            run.add_model(each._native, name)
        self._prepare(run, defaults, ignore_errors, keep_pictures)
        for source in () if sources is None else _each_source(sources):
            self.add_source(source, pixels=pixels)
        for sink in [sinks] if callable(sinks) else _options.each_of(sinks):
            self.add_sink(sink)

    @classmethod
    def from_file(
        cls, file: PathLike, /, *, ignore_errors: bool = False, keep_pictures: bool = True, **options: Any
    ) -> "Pipeline":
        """The pipeline that a run file describes. The options, such as `reload`, beat the file's keys."""
        pipeline = cls.__new__(cls)
        run = call(native.Run.of, _options.to_native(options, native.Options.read(file)))
        pipeline._prepare(run, options, ignore_errors, keep_pictures)
        return pipeline

    def _prepare(
        self, run: native.Run, defaults: _options.Options, ignore_errors: bool, keep_pictures: bool
    ) -> None:
        self._run = run
        self._defaults = defaults
        self._ignore_errors = ignore_errors
        self._keep_pictures = keep_pictures
        self._feeders: dict[str, Feeder] = {}
        self._callbacks: list[Callable[[Result], object]] = []
        self._event_callbacks: list[Callable[[Event], object]] = []
        self._requests = Requests(run, keep_pictures)
        self._started = self._closed = self._keeps_results = False
        self._lock = threading.RLock()  # For the start, and for the feeders.

    def add_source(
        self,
        source: Source,
        /,
        *,
        name: str = "",
        models: Sequence[str] = (),
        pixels: Pixels | None = None,
        **options: Any,
    ) -> None:
        """Adds what the command takes as a source, or your own inputs.

        Those come from an iterable, or from a function that is called until it returns None. It runs on a
        thread of its own, and its arrays are copied, so it may fill one buffer again and again.
        A pipeline that runs takes it at once, or raises `UsageError` and stays as it was.
        """
        _options.check_scope(options, "source")
        keys = _options.to_native({**self._defaults, **options})
        models = [models] if isinstance(models, str) else list(models)
        if isinstance(source, str | os.PathLike):
            with self._lock:
                self._run.add_source(os.fsdecode(source), keys, name, models)
            return
        if isinstance(source, bytes):
            refuse_name(source)
        is_batch = isinstance(source, np.ndarray) and source.ndim == 4
        if (_is_input(source) and not is_batch) or not (isinstance(source, Iterable) or callable(source)):
            raise UsageError(
                f"a source is a path, an iterable or a function, not {type(source).__name__}; "
                "for one input, use Model.predict"
            )
        with self._lock:
            name = name or f"python:{len(self._feeders)}"
            earlier = self._feeders.get(name)
            if earlier and not earlier.has_ended:
                raise UsageError(f"{name}: two sources have this name; give each its own")
            feeder = self._feeders[name] = Feeder(
                name, source, pixels, self._run.add_feed(name, keys, models), earlier
            )
            if self._started:
                feeder.start(self._run, self._keeps_results)

    def remove_source(self, name: PathLike, /) -> bool:
        """Takes the sources out of the running pipeline that have this name, or were added as this.

        What the workers hold of them still arrives. Returns False if there is none that still runs.
        """
        name = os.fsdecode(name)
        with self._lock:
            # First, since a feeder that has ended keeps no attachments for what it still pushes.
            was_running = self._run.remove_source(name)
            if feeder := self._feeders.get(name):
                feeder.has_ended = True
            return was_running

    def submit(
        self,
        source: InputLike,
        /,
        *,
        model: str = "",
        pixels: Pixels | None = None,
        timeout: float | None = None,
        **keys: Any,
    ) -> "Future[Result]":
        """Asks for one input's result, beside the sources. It takes what `Model.predict` takes, and copies it.

        The keys, such as `conf`, are for this request alone. The future may fail with `Overloaded`, or with
        `TooLate` if no worker was free for `timeout` seconds. `cancel()` withdraws the request. It is a
        `concurrent.futures.Future`, which `asyncio.wrap_future` makes awaitable.
        The first request starts the pipeline, as `start(keep_results=True)` does.
        """
        self._start(keeps_results=True)
        return self._requests.submit(source, model, pixels, timeout or 0, keys)

    def start(self, *, keep_results: bool = False) -> None:
        """Starts the run in the background, and returns once the models are ready.

        With `keep_results`, or with functions as sinks, the sources' results wait until you iterate or call `run`.
        """
        if self._closed:
            raise UsageError("the pipeline has ended; make a new one for each run")
        self._start(keeps_results=keep_results or bool(self._callbacks))

    def add_sink(self, sink: Sink, /) -> None:
        """Adds what the command takes after -o, or a function, which gets each result on the calling thread."""
        if isinstance(sink, str | os.PathLike):
            self._run.add_sink(os.fsdecode(sink))
        elif callable(sink) and not self._started:
            self._callbacks.append(sink)
        else:
            raise UsageError("a sink is a path or a function, and is added before the pipeline starts")

    def add_event_sink(self, sink: Callable[[Event], object], /) -> None:
        """Adds a function that gets the events of the sources that have `events`, on the calling thread."""
        if not callable(sink) or self._started:
            raise UsageError("an event sink is a function, and is added before the pipeline starts")
        self._event_callbacks.append(sink)

    def run(self) -> Stats:
        """Runs to the end, for the sinks alone."""
        self._start(keeps_results=bool(self._callbacks))
        if self._closed:
            raise UsageError("the pipeline has ended; make a new one for each run")
        while self._next() is not None:
            pass
        return self.stats

    def stop(self) -> None:
        """Ends the run soon; what is finished still arrives. Any thread may call it."""
        self._run.stop()

    def close(self) -> None:
        """Ends the run, drops the results that are not taken yet, and waits until its files are closed."""
        self._closed = True
        self._run.abandon()
        _running.discard(self)
        forward_log()

    @property
    def stats(self) -> Stats:
        """The counters so far."""
        stats = self._run.stats()
        for index, own in enumerate(stats.sources):
            if own.source in self._feeders and (unread := self._feeders[own.source].unread):
                more = len(unread)
                stats.sources[index] = replace(
                    own, read=own.read + more, failed=own.failed + more, error=own.error or unread[0]
                )
        return stats

    def __iter__(self) -> "Pipeline":
        if self._closed:
            raise UsageError("the pipeline has ended; make a new one for each run")
        return self

    def __next__(self) -> Result:
        self._start(keeps_results=True)
        if not self._keeps_results and not self._closed:
            raise UsageError("the pipeline keeps no results to iterate over; use start(keep_results=True)")
        if (result := self._next()) is None:
            raise StopIteration
        return result

    def _next(self) -> Result | None:
        if self._closed:
            return None
        try:
            while not self._run.finished():
                news = self._run.next(POLL_SECONDS)
                forward_log()
                if isinstance(news, native.Event):
                    _call_each(self._event_callbacks, event_from(news, self._keep_pictures))
                elif news is not None:
                    return self._deliver(news)
        except BaseException:
            self.close()
            raise
        self.close()
        self._raise_failures()
        return None

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if getattr(self, "_started", False):  # The feeders hold the run, so it would go on unread.
            self._run.abandon()

    def _start(self, keeps_results: bool) -> None:
        with self._lock:
            if self._started or self._closed:
                return
            self._started = True
            self._keeps_results = keeps_results
            _running.add(self)
            try:
                call(self._run.start, keeps_results, bool(self._event_callbacks))
            except BaseException:
                self.close()
                raise
            for feeder in self._feeders.values():
                feeder.start(self._run, keeps_results)

    def _deliver(self, result: native.Result) -> Result:
        attachment = None
        if feeder := self._feeders.get(result.source):
            name, attachment = feeder.note_of(result)
            result.source = name or result.source
        if not self._keep_pictures:
            result.drop_picture()
        typed = from_native(result, attachment)
        _call_each(self._callbacks, typed)
        return typed

    def _raise_failures(self) -> None:
        for feeder in list(self._feeders.values()):
            if feeder.failure is not None:
                raise feeder.failure
        failed = [source for source in self.stats.sources if source.failed]
        if failed and not self._ignore_errors:
            count = sum(source.failed for source in failed)
            raise Error(failed[0].error + (f" ({count} inputs failed in all)" if count > 1 else ""))
