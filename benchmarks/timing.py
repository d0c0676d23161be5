"""The one stopwatch that both sides of a comparison are timed with."""

import time
from collections.abc import Callable

import numpy as np

WARM_UP_CALLS = 20
TIMED_CALLS = 100


def call_times_ms(call: Callable[[np.ndarray], object], frames: np.ndarray) -> list[float]:
    times = []
    for i in range(WARM_UP_CALLS + TIMED_CALLS):
        frame = frames[i % len(frames)]
        start = time.perf_counter()
        call(frame)
        times.append((time.perf_counter() - start) * 1000)
    return times[WARM_UP_CALLS:]
