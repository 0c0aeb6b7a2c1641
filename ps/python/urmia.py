"""The parameter server, for a Python program that is a train phase: urmia run -t 'python3 train.py' ...

The program is started once for each worker, with its share of the records on standard input.
"""

from __future__ import annotations

import json
import math
import os
import select
import socket
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Keys = NDArray[np.uint64]

# The operations, the flags and the frame are those of ps/message.go.
_PUSH, _TICK, _, _, _CANCEL, _PULL, _WAIT, _DECLARE, _, _FLUSH, _GATHER, _, _STATUS, _DONE, _ERROR = range(15)
_AS_RUNS, _OVERWRITE = 1, 2
_FRAME = struct.Struct("<IIIIQIII4x")
_SOCKET = 3
_PART_VALUES = 1 << 17
_NO_KEYS: Keys = np.empty(0, np.uint64)
_NO_VALUES: Floats = np.empty(0, np.float32)


class Error(Exception):
    """A request was refused, or the training has ended."""


class _Reply(NamedTuple):
    round: int
    table: int
    keys: Keys
    data: bytearray


class Worker:
    """This process's place in the training. Make one, and use it from one thread."""

    def __init__(self) -> None:
        if "URMIA_PS" not in os.environ:
            raise Error("this program must be started by a train phase: urmia run -t CMD")
        part = json.loads(os.environ["URMIA_PS"])
        self.index: int = part["index"]
        self.workers: int = part["workers"]
        self.staleness: int = part["staleness"]
        self.rounds = 0
        self._gathers = 0
        self._socket = socket.socket(fileno=os.dup(_SOCKET))
        self._socket.setblocking(True)

    def table(self, name: str, width: int = 1, rule: str = "sum", rate: float = 0, size: int = 0) -> Table:
        """Declares a table of rows. With a size its keys are 0 to size - 1, which is faster."""
        return Table(self, self._declare(name, width, [size] if size else [], rule, rate), width)

    def tensor(self, name: str, shape: Sequence[int], rule: str = "sum", rate: float = 0) -> Tensor:
        """Declares a tensor. The rule "mean" averages each round's pushes."""
        lengths = tuple(map(int, shape)) or (1,)
        return Tensor(self, self._declare(name, 1, lengths, rule, rate), lengths, tuple(map(range, lengths)))

    def end_round(self) -> None:
        """Says that this worker has finished a round."""
        self.rounds += 1
        self._send(_TICK, self.rounds)

    def wait_round(self, timeout: float | None = None) -> bool:
        """Waits until all workers have finished as many rounds as this one. Returns False after the timeout."""
        self._send(_WAIT, self.rounds)
        if not select.select([self._socket], [], [], timeout)[0]:
            self._send(_CANCEL)
        return self._receive().round >= self.rounds

    def gather(self, item: object = None) -> list[Any]:
        """Waits for all workers, and returns each one's item, as JSON carries it. None stands for one that is done."""
        self._gathers += 1
        self._send(_GATHER, self._gathers, data=_as_json(item))
        reply = self._receive()
        ends = np.cumsum(reply.keys).tolist()
        return [json.loads(reply.data[start:end] or "null") for start, end in zip([0, *ends], ends, strict=False)]

    def status(self) -> dict[str, Any]:
        """Returns started, round, ready, tables, pushes and pulls."""
        self._send(_STATUS)
        return dict(json.loads(self._receive().data))

    def _declare(self, name: str, width: int, shape: Sequence[int], rule: str, rate: float) -> int:
        table = {"name": name, "width": width, "shape": shape, "rule": rule, "rate": rate}
        self._send(_DECLARE, data=_as_json(table))
        return self._receive().table

    def _oldest_round(self) -> int:
        return 0 if self.staleness < 0 else max(0, self.rounds - self.staleness)

    def _send(
        self,
        op: int,
        round: int = 0,
        table: int = 0,
        flags: int = 0,
        keys: Keys = _NO_KEYS,
        values: Floats = _NO_VALUES,
        data: bytes = b"",
    ) -> None:
        frame = _FRAME.pack(op, self.index, round, flags, table, keys.size, values.size, len(data))
        self._socket.sendall(frame + keys.tobytes() + data)
        if values.size:
            self._socket.sendall(values.data)

    def _receive(self, into: Floats = _NO_VALUES) -> _Reply:
        frame = bytearray(_FRAME.size)
        self._fill(memoryview(frame))
        op, _, round, _, table, keys, values, size = _FRAME.unpack(frame)
        reply = _Reply(round, table, np.empty(keys, np.uint64), bytearray(size))
        for part in (reply.keys.data, into[:values].data, memoryview(reply.data)):
            if part.nbytes:
                self._fill(part.cast("B"))
        if op == _ERROR:
            raise Error(reply.data.decode(errors="replace"))
        return reply

    def _fill(self, buffer: memoryview) -> None:
        while buffer:
            received = self._socket.recv_into(buffer, 0, socket.MSG_WAITALL)
            if not received:
                raise Error("the training has ended")
            buffer = buffer[received:]


def _as_json(value: object) -> bytes:
    return json.dumps(value, default=lambda numpy_value: numpy_value.tolist()).encode()


def _as_keys(keys: ArrayLike) -> Keys:
    if isinstance(keys, list | tuple) and all(isinstance(key, int | np.integer) for key in keys):
        return np.array([int(key) % 2**64 for key in keys], np.uint64)  # NumPy would make floats of large ones
    given = np.asarray(keys)
    if given.size and given.dtype.kind not in "iu":
        raise Error(f"keys must be integers, not {given.dtype}")
    return np.ascontiguousarray(given, np.uint64).reshape(-1)


def _as_values(values: ArrayLike, count: int) -> Floats:
    flat = np.ascontiguousarray(values, np.float32).reshape(-1)
    if flat.size != count:
        raise Error(f"{count} values are needed, not {flat.size}")
    return flat


class Table:
    """Rows of float32 by integer keys. A key that nobody has pushed has a row of zeros."""

    def __init__(self, worker: Worker, table: int, width: int) -> None:
        self._worker, self._table, self.width = worker, table, width

    def pull(self, keys: ArrayLike) -> Floats:
        """Returns a row for each key, once this worker leads by no more than the staleness."""
        wanted = _as_keys(keys)
        rows = np.empty((wanted.size, self.width), np.float32)
        self._worker._send(_PULL, self._worker._oldest_round(), self._table, 0, wanted)
        self._worker._receive(rows.reshape(-1))
        return rows

    def push(self, keys: ArrayLike, rows: ArrayLike) -> None:
        """Applies the table's rule."""
        self._push(0, _as_keys(keys), rows)

    def set(self, keys: ArrayLike, rows: ArrayLike) -> None:
        """Stores rows, whatever the rule."""
        self._push(_OVERWRITE, _as_keys(keys), rows)

    def _push(self, flags: int, keys: Keys, rows: ArrayLike) -> None:
        if np.ndim(rows) > 1 and np.shape(rows)[-1] != self.width and self.width > 1:
            raise Error(f"the rows have shape {np.shape(rows)}, and the table width {self.width}")
        values = _as_values(rows, keys.size * self.width)
        self._worker._send(_PUSH, self._worker.rounds, self._table, flags, keys, values)


class Tensor:
    """A float32 tensor, or a slice of one: tensor[:, 10:20]."""

    def __init__(self, worker: Worker, table: int, whole: tuple[int, ...], ranges: tuple[range, ...]) -> None:
        self._worker, self._table, self._whole, self._ranges = worker, table, whole, ranges
        self.shape = tuple(map(len, ranges))

    def __getitem__(self, slices: slice | tuple[slice, ...]) -> Tensor:
        given = slices if isinstance(slices, tuple) else (slices,)
        if len(given) > len(self.shape) or not all(isinstance(s, slice) and s.step in (None, 1) for s in given):
            raise Error("a tensor takes one slice for each dimension at most, with no step")
        ranges = tuple(r[s] for r, s in zip(self._ranges, given, strict=False)) + self._ranges[len(given) :]
        return Tensor(self._worker, self._table, self._whole, ranges)

    def pull(self, out: Floats | None = None) -> Floats:
        """Returns the values, in out if it is given, once this worker leads by no more than the staleness."""
        if out is None:
            out = np.empty(self.shape, np.float32)
        elif out.shape != self.shape or out.dtype != np.float32 or not out.flags.c_contiguous:
            raise Error(f"out must be a contiguous float32 array of shape {self.shape}")
        # The next part is asked for before this one is read, so both ends keep busy.
        previous = None
        for runs, part in self._parts(out.reshape(-1)):
            if previous is not None and runs.size > 2:  # a long request could block against the reply
                self._worker._receive(previous)
                previous = None
            self._worker._send(_PULL, self._worker._oldest_round(), self._table, _AS_RUNS, runs)
            if previous is not None:
                self._worker._receive(previous)
            previous = part
        if previous is not None:
            self._worker._receive(previous)
        return out

    def push(self, values: ArrayLike) -> None:
        """Applies the tensor's rule."""
        self._push(_AS_RUNS, values)

    def set(self, values: ArrayLike) -> None:
        """Stores values, whatever the rule."""
        self._push(_AS_RUNS | _OVERWRITE, values)

    def _push(self, flags: int, values: ArrayLike) -> None:
        if np.ndim(values) > 1 and np.shape(values) != self.shape:
            raise Error(f"the values have shape {np.shape(values)}, and the tensor {self.shape}")
        for runs, part in self._parts(_as_values(values, math.prod(self.shape))):
            self._worker._send(_PUSH, self._worker.rounds, self._table, flags, runs, part)

    def _parts(self, flat: Floats) -> Iterator[tuple[Keys, Floats]]:
        """Cuts values into messages, each with its runs of consecutive places in the whole."""
        if not flat.size:
            return
        last = max((d for d, length in enumerate(self.shape) if length != self._whole[d]), default=0)
        length = math.prod(self.shape[last:])
        corners = (*self._ranges[:last], *(r[:1] for r in self._ranges[last:]))
        starts = np.ravel_multi_index(np.ix_(*corners), self._whole).reshape(-1)
        rows, step = flat.reshape(-1, length), max(1, _PART_VALUES // length)
        for row in range(0, len(starts), step):
            for column in range(0, length, _PART_VALUES):
                part = rows[row : row + step, column : column + _PART_VALUES]
                runs = np.stack([starts[row : row + step] + column, np.full(len(part), part.shape[1])], axis=1)
                yield runs.astype(np.uint64).reshape(-1), part.reshape(-1)
