"""Times `duckseal encrypt` on CSV against DuckDB's own copy to plain Parquet.

`python -m scripts.measure.csv_import`
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from duckseal.base import installed
from duckseal.base.sizes import format_size
from duckseal.base.text_tables import format_table
from scripts.loopback.commands import DUCKSEAL

REPEATS = 3
# Each is SQL over `h`, a hash of the row and the column.
KINDS = (
    "h % 1000000",
    "(h % 10000000 / 100)::DECIMAL(9, 2)",
    "['north', 'south', 'east', 'west'][1 + (h % 4)::INT]",
    "DATE '2020-01-01' + (h % 2000)::INT",
    "'user' || h % 100000 || '@example.test'",
    "h % 100",
    "(h % 1000000) / 1000",
    "TIMESTAMP '2020-01-01' + to_seconds(h % 100000000)",
    "if(h % 10 = 0, NULL, 'Order ' || h % 1000 || ', as agreed')",
    "h % 2 = 0",
)
SHAPES = ((500_000, 10), (5_000_000, 10), (2_500, 2_000), (25_000, 2_000))


def cost(command: list[str | Path]) -> tuple[float, int]:
    """The CPU seconds and the peak memory of one run."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def measure(rows: int, width: int) -> tuple[object, ...]:
    columns = [f"{KINDS[n % len(KINDS)].replace('h %', f'hash(range, {n}) %')} AS c{n}" for n in range(width)]
    Path("make.sql").write_text(f"COPY (SELECT {', '.join(columns)} FROM range({rows})) TO 't.csv';")
    subprocess.run([installed.duckdb_shell(), "-no-init", "-f", "make.sql"], check=True, stdout=subprocess.DEVNULL)
    commands: list[list[str | Path]] = [
        [installed.duckdb_shell(), "-no-init", "-c", "COPY (FROM 't.csv') TO 'plain.parquet'"],
        [DUCKSEAL, "encrypt", "t.csv", "set", "--keys", "keys.toml", "--key", "main", "--overwrite"],
    ]
    runs = [[cost(command) for command in commands] for _ in range(REPEATS)]
    theirs, ours = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    size, peak = Path("t.csv").stat().st_size, max(run[1][1] for run in runs)
    return (
        f"{rows:,}",
        f"{width:,}",
        format_size(size),
        f"{theirs:.1f}",
        f"{ours:.1f}",
        f"{ours / theirs:.1f}x",
        format_size(peak),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="duckseal-import-", dir=".") as folder:
        os.chdir(folder)
        subprocess.run([DUCKSEAL, "keys", "new", "main", "--keys", "keys.toml"], check=True, stdout=subprocess.DEVNULL)
        heading = ("rows", "columns", "CSV", "DuckDB, CPU s", "duckseal, CPU s", "ratio", "peak memory")
        print(format_table([heading, *(measure(*shape) for shape in SHAPES)]))
        os.chdir("..")
