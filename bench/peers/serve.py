"""The benchmark's side of a peer that stays warm."""

import sys
import time
from collections.abc import Callable


def serve(work: Callable[[str], None]) -> None:
    """Says that the peer is ready. Then, for each path read, does the work and prints its seconds."""
    print(0, flush=True)
    for line in sys.stdin:
        started = time.perf_counter()
        work(line.strip())
        print(time.perf_counter() - started, flush=True)
