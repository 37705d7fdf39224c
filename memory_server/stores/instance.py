"""One open store on a thread of its own, so that it needs no locks and can hang alone."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from memory_server.errors import MemdockError, Unavailable
from memory_server.stores.contract import Store

T = TypeVar("T")


class Hung(MemdockError):
    """The store did not return in time. Its thread cannot be stopped, only abandoned."""


class Instance:
    def __init__(self, build: Callable[[], Store], timeout: float) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._calls = queue.SimpleQueue()
        self._closed = False
        self.last_used = time.monotonic()
        # A daemon thread: an executor's would keep a hung store's process from exiting.
        threading.Thread(target=self._serve, name="store", daemon=True).start()
        try:
            self.store = self._run(build, timeout)
        except BaseException:
            self._calls.put(None)
            raise

    def call(self, action: Callable[[Store], T], timeout: float) -> T:
        if self._closed:
            raise Unavailable("the store was closed")
        self.last_used = time.monotonic()
        return self._run(lambda: action(self.store), timeout)

    def close(self, timeout: float = 2) -> None:
        self._closed = True
        done: Future[Any] = Future()
        self._calls.put((self.store.close, done))
        self._calls.put(None)
        with suppress(Exception):
            done.result(timeout)

    def _run(self, work: Callable[[], T], timeout: float) -> T:
        result: Future[T] = Future()
        self._calls.put((work, result))
        try:
            result.exception(timeout)
        except TimeoutError:
            result.cancel()
            raise Hung(f"no answer within {timeout:g} s") from None
        return result.result()

    def _serve(self) -> None:
        while call := self._calls.get():
            work, result = call
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work())
                except BaseException as error:
                    exited = not isinstance(error, Exception)
                    result.set_exception(MemdockError("the store exited") if exited else error)
