"""Uses each part of the client module as one of two workers, and passes its records on."""

import sys

import numpy as np
import urmia

worker = urmia.Worker()
rows, keys = worker.table("rows", width=2), [0, 2**64 - 1]
rows.push(keys, [[1, 2], [3, 4]])

cube = worker.tensor("cube", (40, 50, 100))
values = np.arange(200_000, dtype=np.float32).reshape(cube.shape)
if worker.index == 0:
    cube.set(values)
    cube[1:, :, 7:9].push(np.ones((39, 50, 2)))
    worker.end_round()
    assert not worker.wait_round(timeout=0.001)
    assert not worker.status()["ready"]
assert worker.gather({"from": np.float32(worker.index)}) == [{"from": 0}, {"from": 1}]
if worker.index == 1:
    worker.end_round()
assert worker.wait_round()

values[1:, :, 7:9] += 1
assert rows.pull(keys).tolist() == [[2, 4], [6, 8]]
for part in np.s_[:], np.s_[3:4], np.s_[:, 10:], np.s_[:, :, 1:], np.s_[5:9, 2:3, -3:], np.s_[2:2]:
    assert np.array_equal(cube[part].pull(), values[part]), part
try:
    worker.tensor("cube", (3,))
except urmia.Error as error:
    assert "is declared as cube" in str(error)
else:
    raise AssertionError("a second shape was taken")
sys.stdout.write(sys.stdin.read())
