#!/usr/bin/env python3
"""A network with one hidden layer, trained by averaging each worker's weights after every round.

    urmia run -t 'network.py 10' -s network.py --workers 2 --save network.npz train.csv
    ./network.py score network.npz test.csv

A row is a class from 0 to 9, and then values from 0 to 255, with commas between.
"""

import sys
import warnings
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
CLASSES, HIDDEN, BATCH, ROUNDS_PER_EPOCH = 10, 128, 64, 20


def read(rows: TextIO | str) -> tuple[Floats, NDArray[np.int64]]:
    """Returns the inputs, with a constant in place of the class, and the classes."""
    with warnings.catch_warnings(action="ignore"):  # a worker may have no rows
        table = np.loadtxt(rows, np.float32, delimiter=",", ndmin=2)
    classes = table[:, 0].astype(np.int64)
    table[:, 0] = 255
    return table / np.float32(255), classes


def step(first: Floats, second: Floats, inputs: Floats, classes: NDArray[np.int64], rate: float) -> None:
    hidden = np.maximum(inputs @ first, 0)
    scores = hidden @ second
    error = np.exp(scores - scores.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(classes)), classes] -= 1
    error *= rate / len(classes)
    first -= inputs.T @ ((error @ second.T) * (hidden > 0))
    second -= hidden.T @ error


def train(epochs: int) -> None:
    import urmia

    worker = urmia.Worker()
    inputs, classes = read(sys.stdin)
    width = max(worker.gather(inputs.shape[1]))
    tensors = [worker.tensor("first", (width, HIDDEN), "mean"), worker.tensor("second", (HIDDEN, CLASSES), "mean")]
    random = np.random.default_rng(worker.index)
    if worker.index == 0 and not tensors[0].pull().any():  # unless --from has given them
        for tensor in tensors:
            tensor.set(random.normal(0, (2 / tensor.shape[0]) ** 0.5, tensor.shape))
    worker.end_round()
    for epoch in range(epochs if len(classes) else 0):
        for rows in np.array_split(random.permutation(len(classes)), ROUNDS_PER_EPOCH):
            first, second = (tensor.pull() for tensor in tensors)
            for start in range(0, len(rows), BATCH):
                batch = rows[start : start + BATCH]
                step(first, second, inputs[batch], classes[batch], 0.15 * (1 - epoch / epochs))
            tensors[0].push(first)
            tensors[1].push(second)
            worker.end_round()


def score(model: str, rows: str) -> None:
    weights = np.load(model)
    inputs, classes = read(rows)
    predicted = (np.maximum(inputs @ weights["first"], 0) @ weights["second"]).argmax(axis=1)
    print(f"{(predicted == classes).mean():.4f}")


if __name__ == "__main__":
    if sys.argv[1] == "score":
        score(*sys.argv[2:])
    else:
        train(int(sys.argv[1]))
