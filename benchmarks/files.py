"""Reading a table of 20 columns, as its rows grow tenfold: python benchmarks/files.py"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import describe_machine, header, row, seconds

from freeprob._cli.files.flags import FileFlags

WRITERS = {
    ".csv": lambda path, data: np.savetxt(path, data, "%.9g", ","),
    ".csv.gz": lambda path, data: np.savetxt(path, data, "%.9g", ","),
    ".npz": np.savez_compressed,
    ".parquet": lambda path, data: pq.write_table(pa.table({f"x{k}": x for k, x in enumerate(data.T)}), path),
}


def cost(path: Path) -> np.ndarray:
    """Seconds, and the peak in MiB of what Python and NumPy allocate."""
    read = partial(FileFlags().read, path, None)
    time = seconds(read, 3)
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([time, peak / 2**20])


if __name__ == "__main__":
    describe_machine()
    header("format", "100,000 rows, s", "MiB", "time ÷ that of 10,000", "memory ÷ that of 10,000")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, write in WRITERS.items():
            costs = []
            for rows in (10_000, 100_000):
                write(path := Path(folder, f"table{suffix}"), np.random.default_rng(0).normal(size=(rows, 20)))
                costs.append(cost(path))
            row(suffix, *costs[1], *costs[1] / costs[0])
