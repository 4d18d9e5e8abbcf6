"""Running graphs with ONNX Runtime: a batch on each core, with as little padding as pays."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Larger batches were slower, as their states outgrow a core's own cache.
BATCH_TOKENS, BASE_WIDTH = 256, 768
# Reading the weights once more costs about as much as this many tokens do, so a batch that is
# still small takes that much padding before it ends.
MAX_PADDING = 24
SMALL_BATCH_TOKENS = 128


def open_session(file: Path) -> Any:
    """Weights that lie beside the graph are memory-mapped."""
    # ONNX Runtime reports its use to its makers unless it finds this when it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_mem_pattern = False  # it plans for each shape, and shapes seldom recur
    return onnxruntime.InferenceSession(
        file,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # slower than the two operators apart
    )


def core_count() -> int:
    """Those that this process may use, or as many as OMP_NUM_THREADS says."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def core_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count())


def tight_batches(
    lengths: Sequence[int], may_pad: bool, width: int = BASE_WIDTH
) -> Iterator[list[int]]:
    """Indices of texts of one length, or nearly if `may_pad`. The longest come first.

    An encoder of half the `width` takes twice the tokens at a time.
    """
    most = BATCH_TOKENS * max(1, BASE_WIDTH // width)
    batch, longest, padding = list[int](), 0, 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        tokens, gap = longest * len(batch), longest - lengths[index]
        padding += gap
        pays = may_pad and tokens < SMALL_BATCH_TOKENS and padding <= MAX_PADDING
        if batch and (tokens + longest > most or (gap and not pays)):
            yield batch
            batch = []
        if not batch:
            longest, padding = lengths[index], 0
        batch.append(index)
    if batch:
        yield batch
