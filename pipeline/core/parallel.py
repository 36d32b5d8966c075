"""Prepare items in background threads while the caller works on earlier ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pipeline.core import runtime

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on a thread for each core, for work that releases the GIL."""
    with ThreadPoolExecutor(runtime.threads()) as pool:
        yield from pool.map(work, items)
