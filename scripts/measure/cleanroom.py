"""Times a joint query against the same query of one owner: `python -m scripts.measure.cleanroom FOLDER RUNTIME`.

One server has two parties. The other has one owner with both tables. They take turns. Data are generated in the folder.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb
import psycopg

import duckseal
from duckseal.base.sizes import format_size
from duckseal.deploy.run.child import free_port
from duckseal.keys.key_file import add_keys
from duckseal.owner.policy.agreement_file import Agreement
from scripts.loopback.commands import DUCKSEAL

ROWS, ROUNDS, MEMORY = 10_000_000, 11, "4G"
TABLES = {
    "shop": ("orders", "hash(range) % {rows} AS person, (5 + hash(range, 1) % 200)::INT AS amount", "amount"),
    "press": ("readers", "(range * 7919) % {rows} + {rows} // 2 AS person, (range % 40)::INT AS campaign", "campaign"),
}
QUERY = """
sql = '''
SELECT campaign, count(*) AS orders, sum(amount) AS revenue FROM {0}orders o JOIN {1}readers USING (email) GROUP BY 1'''
min_group = 20
unit = "o.email"
"""
UNATTESTED = "--allow-unattested"


def run(folder: str, *arguments: str) -> str:
    return subprocess.run([DUCKSEAL, *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def make_owner(name: str, parties: list[str]) -> None:
    """With the tables of those parties."""
    Path(name).mkdir()
    add_keys(keys := Path(name, "keys.toml"), ["main", "pii"])
    for table, columns, other in map(TABLES.__getitem__, parties):
        source = f"SELECT {columns.format(rows=ROWS)} FROM range({ROWS})"
        rows = duckdb.sql(f"SELECT 'person' || person || '@example.test' AS email, {other} FROM ({source})")
        duckseal.encrypt(rows, f"{name}/data", keys=keys, key="main", table=table, column_keys={"pii": "email"})
    run(name, "owner", "init")


def agree(name: str, *options: str) -> Path:
    file, recipient = Path(f"{name}.toml").absolute(), run(".", "identity", "show", "analyst").strip()
    query = QUERY.format("shop.", "press.")
    file.write_text(f'name = "{name}"\nexpires = 2099-01-01\nrecipients.analyst = "{recipient}"\n[queries.q]{query}')
    for party, (table, _, other) in TABLES.items():
        run(party, "owner", "offer", str(file), "--as", party, f"--columns={table}.email,{table}.{other}", *options)
    for party in TABLES:
        run(party, "owner", "approve", str(file), "--yes", Agreement.load(file).id)
    return file


@contextmanager
def server(folder: str, runtime: str, settings: str, owners: list[str]) -> Iterator[tuple[str, int]]:
    """Yields its address and its process."""
    address = f"127.0.0.1:{free_port()}"
    Path(folder, "duckseal.toml").write_text(f'listen = "{address}"\nmemory = "{MEMORY}"\n{settings}')
    if runtime != "native":
        run(folder, "build", "--unsigned")
    command = [DUCKSEAL, "run", "duckseal.toml" if runtime == "native" else "deployment", "--runtime", runtime]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout or () if "listening on" in line)
            for owner in owners:
                run(owner, "owner", "unlock", address, UNATTESTED)
            yield address, int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        finally:
            process.terminate()


def timed(connection: psycopg.Connection[Any]) -> tuple[float, list[Any]]:
    start = time.perf_counter()
    rows = connection.execute("FROM q()").fetchall()
    return time.perf_counter() - start, rows


def compare(name: str, alone: psycopg.Connection[Any], joint: psycopg.Connection[Any], pids: list[int]) -> None:
    rounds = [(timed(alone), timed(joint)) for _ in range(ROUNDS + 1)][1:]
    assert all(one[1] == other[1] != [] for one, other in rounds)
    medians = [statistics.median(each[side][0] for each in rounds) for side in (0, 1)]
    ratios = sorted(other[0] / one[0] for one, other in rounds)
    print(f"{name}: {medians[1]:.2f} s against {medians[0]:.2f} s with one owner", end=", ")
    print(f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f}-{ratios[-1]:.2f})")
    peaks = (re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0] for pid in pids)
    print(f"  the processes' peaks, one owner first: {', '.join(format_size(int(peak) * 1024) for peak in peaks)}")


def main(runtime: str) -> None:
    for name, parties in (("alone", list(TABLES)), ("shop", ["shop"]), ("press", ["press"])):
        make_owner(name, parties)
    with Path("alone/owner/policy.toml").open("a") as policy:
        policy.write(f"[roles.partner.queries.q]{QUERY.format('', '')}")
    run("alone", "owner", "add-user", "partner", "--role", "partner")
    run(".", "identity", "new", "analyst")
    files = {"joint": agree("loose"), "joint and pinned": agree("pinned", "--pin")}
    parties = [f'[parties.{name}]\nowner = "{name}/owner/owner.crt"\ndata = "{name}/data"\n' for name in TABLES]
    with ExitStack() as stack:
        lone, lone_pid = stack.enter_context(
            server("alone", runtime, 'owner = "owner/owner.crt"\ndata = "data"', ["alone"])
        )
        room, room_pid = stack.enter_context(server(".", runtime, "".join(parties), list(TABLES)))
        options: dict[str, Any] = {"allow_unattested": True, "autocommit": True}
        alone = stack.enter_context(duckseal.connect_server(lone, "alone/owner/users/partner", **options))
        for name, file in files.items():
            joint = stack.enter_context(duckseal.connect_server(room, "analyst", agreement=file, **options))
            compare(name, alone, joint, [lone_pid, room_pid])
        print("memory_limit:", *joint.execute("SELECT current_setting('memory_limit')").fetchall()[0])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    main(sys.argv[2])
