"""Prepare items in a background thread while the caller works on earlier ones."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetch(items: Iterable[Item], ahead: int = 2) -> Iterator[Item]:
    """The same items in the same order; errors surface where their item would have."""
    boxed = ([item] for item in items)
    pool = ThreadPoolExecutor(1)
    try:
        waiting = deque(pool.submit(next, boxed, None) for _ in range(ahead))
        while box := waiting.popleft().result():
            waiting.append(pool.submit(next, boxed, None))
            yield box[0]
    finally:
        pool.shutdown(cancel_futures=True)
