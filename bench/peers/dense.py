"""Pushes and pulls 64 MiB ten times, and prints the seconds and the last value."""

import time

import numpy as np
import urmia

tensor = urmia.Worker().tensor("t", [16 << 20])
ones, pulled = np.ones(tensor.shape, np.float32), np.zeros(tensor.shape, np.float32)
tensor.set(pulled)
tensor.pull(pulled)
started = time.perf_counter()
for _ in range(10):
    tensor.push(ones)
    tensor.pull(pulled)
print(time.perf_counter() - started, pulled[-1])
