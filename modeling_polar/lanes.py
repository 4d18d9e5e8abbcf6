"""Two batches at a time on a CPU, each on half of torch's threads.

Threads that share a batch wait for one another after each of its many small operations.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

LANES = 2

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def in_lanes(
    work: Callable[[Batch], Result], batches: Sequence[Batch], device: torch.device
) -> Iterator[Result]:
    """`map(work, batches)` without gradients. `work` must change nothing that batches share."""
    threads, work = torch.get_num_threads(), torch.no_grad()(work)
    # A caller's autocast holds in its own thread only.
    is_plain_cpu = device.type == "cpu" and not torch.is_autocast_enabled("cpu")
    if not is_plain_cpu or threads % LANES or len(batches) < 2 * LANES:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(LANES, initializer=_use_threads, initargs=(threads // LANES,))
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    # A thread's first call takes the count that any thread set last, so that call comes first.
    torch.get_num_threads()
    torch.set_num_threads(count)
