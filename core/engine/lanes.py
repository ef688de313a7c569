"""Runs each session's work in order, and lets no session wait for another's."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_THREADS = 8  # a new one is started only while all the others are busy


class Lanes:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS)
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[Callable[[], None]]] = {}  # for each lane that is busy
        self._began: dict[str, float] = {}

    def submit(self, lane: str, work: Callable[[], None]) -> None:
        with self._lock:
            if lane in self._waiting:
                self._waiting[lane].append(work)
                return
            self._waiting[lane] = deque([work])
        self._pool.submit(self._drain, lane)

    def durations(self) -> list[float]:
        """For how many seconds each busy lane has been on its present work."""
        with self._lock:
            return [time.monotonic() - began for began in self._began.values()]

    def finish(self) -> None:
        self._pool.shutdown()

    def _drain(self, lane: str) -> None:
        while work := self._next(lane):
            work()

    def _next(self, lane: str) -> Callable[[], None] | None:
        with self._lock:
            if self._waiting[lane]:
                self._began[lane] = time.monotonic()
                return self._waiting[lane].popleft()
            del self._waiting[lane], self._began[lane]
            return None
