"""Records as they arrive: one at a time from a slow pipe, and many at once from a file."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

_MOST_CHARACTERS = 50_000


def batches(records: Iterable[Any], most: int) -> Iterator[list[Any]]:
    """`records` is read in another thread, one batch ahead, so it may block."""
    change = threading.Condition(threading.Lock())
    ready: list[Any] = []
    size, is_over, failure = 0, False, None

    def read() -> None:
        nonlocal size, is_over, failure
        try:
            for record in records:
                with change:
                    ready.append(record)
                    size += len(record) if isinstance(record, str) else 0
                    if len(ready) == 1:
                        change.notify()
                    while (len(ready) >= most or size >= _MOST_CHARACTERS) and not is_over:
                        change.wait()
                    if is_over:
                        return
        except BaseException as error:
            failure = error
        with change:
            is_over = True
            change.notify()

    threading.Thread(None, read, "edgegram-reader", daemon=True).start()
    try:
        while True:
            with change:
                change.wait_for(lambda: ready or is_over)
                batch, size = ready.copy(), 0
                ready.clear()
                change.notify()
            if not batch:
                break
            yield batch
    finally:
        with change:
            is_over = True
            change.notify()
    if failure:
        raise failure
