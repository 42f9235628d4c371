"""Calls a server from one thread, with requests that are ready-made bytes, so that the cores stay the server's."""

import itertools
import re
import selectors
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

LEFT, UNANSWERED = 499, 0


@dataclass
class Request:
    data: bytes
    leaves: bool = False  # It closes its connection as soon as it has sent this.


def post(body: bytes, path: str = "/v1/predict", length: int | None = None, headers: str = "") -> bytes:
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n{headers}\r\n"
    )
    return head.encode() + body


@dataclass
class Caller:
    connection: socket.socket
    unsent: memoryview = field(default_factory=lambda: memoryview(b""))
    received: bytes = b""
    leaves: bool = False
    start: float = 0


class Load:
    """`seconds` has, for each status, how long each reply took; `finished` when each 200 came."""

    def __init__(self, port: int, requests: list[Request]) -> None:
        self.port = port
        self.requests: Iterator[Request] = itertools.cycle(requests)
        self.selector = selectors.DefaultSelector()
        self.idle: list[Caller] = []
        self.seconds: dict[int, list[float]] = defaultdict(list)
        self.finished: list[float] = []
        self.sent = 0

    def in_turn(self, callers: int, count: int) -> None:
        """Each caller asks again as soon as it has its reply."""
        last = self.sent + count
        while self.sent < last or self.selector.get_map():
            while self.sent < last and len(self.selector.get_map()) < callers:
                self.begin(time.perf_counter())
            self.step(60)
        self.hang_up()

    def at_rate(self, rate: float, duration: float, tick: Callable[[], None] = lambda: None) -> None:
        """Requests come on time, whatever the server does, and are timed from when they were due."""
        start = time.perf_counter()
        for number in range(round(rate * duration)):
            due = start + number / rate
            while (pause := due - time.perf_counter()) > 0:
                self.step(pause)
            self.begin(due)
            self.step(0)  # Also when it is late.
            tick()
        while self.selector.get_map():
            self.step(60)
        self.hang_up()

    def hang_up(self) -> None:
        while self.idle:
            self.idle.pop().connection.close()

    def begin(self, start: float) -> None:
        # The server closes a connection that has been idle for a second, if it needs the room.
        if self.idle and time.perf_counter() - self.idle[-1].start > 0.5:
            self.hang_up()
        caller = self.idle.pop() if self.idle else Caller(socket.create_connection(("127.0.0.1", self.port)))
        caller.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        caller.connection.setblocking(False)
        request = next(self.requests)
        caller.unsent, caller.leaves = memoryview(request.data), request.leaves
        caller.received, caller.start = b"", start
        self.sent += 1
        self.selector.register(caller.connection, selectors.EVENT_READ | selectors.EVENT_WRITE, caller)

    def step(self, timeout: float) -> None:
        for key, events in self.selector.select(timeout):
            try:
                (self.read if events & selectors.EVENT_READ else self.write)(key.data)
            except ConnectionError:
                self.end(key.data, UNANSWERED)

    def write(self, caller: Caller) -> None:
        caller.unsent = caller.unsent[caller.connection.send(caller.unsent) :]
        if not caller.unsent and caller.leaves:
            self.end(caller, LEFT)
        elif not caller.unsent:
            self.selector.modify(caller.connection, selectors.EVENT_READ, caller)

    def read(self, caller: Caller) -> None:
        if not (more := caller.connection.recv(1 << 20)):
            raise ConnectionResetError
        caller.received += more
        head, gap, body = caller.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if gap and length and len(body) >= int(length[1]):
            self.end(caller, int(head[9:12]), b"connection: close" not in head.lower() and not caller.unsent)

    def end(self, caller: Caller, status: int, stays_open: bool = False) -> None:
        now = time.perf_counter()
        self.seconds[status].append(now - caller.start)
        if status == 200:
            self.finished.append(now)
        self.selector.unregister(caller.connection)
        caller.start = now
        if stays_open:
            self.idle.append(caller)
        else:
            caller.connection.close()
