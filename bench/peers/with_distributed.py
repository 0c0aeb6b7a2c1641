"""Dask: with_distributed.py DIR MAP REDUCE runs a command on each file, and one on their outputs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from distributed import Client, LocalCluster
from serve import serve


def run_map(path: Path, command: str) -> bytes:
    with path.open("rb") as file:
        return subprocess.check_output(shlex.split(command), stdin=file)


def run_reduce(outputs: list[bytes], command: str) -> bytes:
    return subprocess.check_output(shlex.split(command), input=b"".join(outputs))


def main(directory: str, mapper: str, reducer: str) -> None:
    paths = sorted(Path(directory).iterdir())
    cluster = LocalCluster(host="127.0.0.1", dashboard_address=None, n_workers=os.cpu_count(), threads_per_worker=1)
    with cluster, Client(cluster) as client:

        def job(inputs: list[Path]) -> bytes:
            outputs = client.map(run_map, inputs, command=mapper, pure=False)
            return bytes(client.submit(run_reduce, outputs, reducer, pure=False).result())

        def work(output: str) -> None:
            Path(output).write_bytes(job(paths))

        for _ in range(50):
            job(paths[:2])
        serve(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
