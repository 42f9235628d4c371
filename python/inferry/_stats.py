"""A run's counters."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Connection:
    """How a camera, broker or server is doing."""

    online: bool
    failures: int
    """Attempts that failed, and connections that were lost."""
    error: str
    """The last one's cause."""


@dataclass(frozen=True)
class LineCounts:
    """For a line that is drawn from left to right, downwards is in."""

    in_: int
    out: int


@dataclass(frozen=True)
class ZoneCounts:
    entered: int
    now: int


@dataclass(frozen=True)
class SourceStats:
    """Once a run has ended, read = processed + dropped + failed."""

    source: str
    read: int
    processed: int
    dropped: int
    failed: int
    error: str
    """The first failure's message."""
    decoder: str
    """Of a video: "software", or the hardware in use."""
    connection: Connection | None
    """Of a camera."""
    still: int = 0
    """Those of the processed for which the model was skipped."""
    sampled: int = 0
    """Those of the dropped that `fps` left out."""
    lines: dict[str, LineCounts] = field(default_factory=dict, hash=False)
    zones: dict[str, ZoneCounts] = field(default_factory=dict, hash=False)
    ended: bool = False
    """It has ended or was removed, and the sinks have all its results."""


@dataclass(frozen=True)
class SinkStats:
    """A sink on the network, or another that has failed beside a live source. It counts messages or pictures."""

    sink: str
    sent: int
    missed: int
    connection: Connection


@dataclass(frozen=True)
class RequestStats:
    """Each request that was received is in one of the other counts."""

    received: int = 0
    waiting: int = 0
    """For a worker, now."""
    working: int = 0
    processed: int = 0
    invalid: int = 0
    """By the caller's fault."""
    failed: int = 0
    overloaded: int = 0
    too_late: int = 0
    withdrawn: int = 0
    waited_seconds: float = 0
    """By all that a worker took."""


@dataclass(frozen=True)
class Stats:
    sources: list[SourceStats]
    sinks: list[SinkStats]
    seconds: float
    workers: int
    threads: int
    """Of each worker."""
    cut_short: bool
    hung_workers: int = 0
    """Workers that did not return from an input in time, and were replaced."""
    requests: RequestStats = field(default_factory=RequestStats)

    @property
    def ok(self) -> bool:
        return not any(source.failed for source in self.sources)
