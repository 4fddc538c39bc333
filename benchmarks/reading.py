"""Time the command's CSV reader beside Arrow's and pandas' own, on a generated file."""

import argparse
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from numahac.cli.reading.dataset import Request
from numahac.cli.reading.formats import read
from numahac.sizes import format_size


def write_table(path: Path, rows: int, columns: int) -> None:
    generator = np.random.default_rng(0)
    features = {f"f{j}": generator.normal(size=rows).round(7) for j in range(columns)}
    pyarrow.csv.write_csv(pa.table({"name": [f"p{i}" for i in range(rows)]} | features), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("columns", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_table(path, options.rows, options.columns)
        print(format_size(path.stat().st_size))
        blocks = pyarrow.csv.ReadOptions(block_size=1 << 24)
        for name, reader in (
            ("numahac", lambda: read(path, Request())),
            ("Arrow", lambda: pyarrow.csv.read_csv(path, blocks)),
            ("pandas", lambda: pd.read_csv(path)),
        ):
            print(f"{name:<8}{min(timeit.repeat(reader, number=1, repeat=3)):6.2f} s")


if __name__ == "__main__":
    main()
