"""`make demo-cleanroom`: a shop and a publisher join their customers, and only an agency's analyst gets the totals.

Each has a folder of its own, and types its commands there. The data are made up.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from duckseal.deploy.run.child import free_port
from scripts.loopback import demo_server
from scripts.loopback.commands import DUCKSEAL, play

# By party: its table, the columns that it offers, and its rows.
TABLES = {
    "shop": (
        "orders",
        "orders.email,orders.day,orders.amount",
        "SELECT 'person' || hash(range) % 8000 || '@example.test' AS email, "
        "DATE '2026-09-01' + (range % 90)::INT AS day, (5 + hash(range, 1) % 200)::INT AS amount, "
        "'card ' || range AS card FROM range(20000)",
    ),
    "press": (
        "readers",
        "readers.email,readers.campaign,readers.seen",
        "SELECT 'person' || range || '@example.test' AS email, CASE WHEN range < 5008 THEN 'invitation' "
        "ELSE ['autumn', 'travel', 'gifts'][1 + range % 3] END AS campaign, "
        "DATE '2026-09-01' + (range % 60)::INT AS seen FROM range(5000, 30000)",
    ),
}
REVENUE = """
SELECT r.campaign, count(DISTINCT o.email) AS buyers, sum(o.amount) AS revenue
FROM shop.orders o JOIN (SELECT email, campaign, min(seen) AS seen FROM press.readers GROUP BY 1, 2) r USING (email)
WHERE o.day - r.seen BETWEEN 0 AND $days
GROUP BY 1 ORDER BY 1"""
SQL = f"""
[views.overlap]
sql = "SELECT count(DISTINCT o.email) AS people FROM shop.orders o JOIN press.readers r USING (email)"
min_group = 20
unit = "o.email"

[queries.revenue]
sql = '''{REVENUE}'''
parameters = {{ days = {{ type = "INTEGER", choices = [7, 30] }} }}
min_group = 20
unit = "o.email"
max_calls = 3
"""
AGREEMENT = "../campaigns.toml"


def at(who: str, *arguments: str, must_fail: bool = False) -> str:
    return play(who, *arguments, must_fail=must_fail, folder=who)


def prepare(address: str) -> None:
    parties = []
    Path("host").mkdir()
    for party, (table, _, rows) in TABLES.items():
        Path(party).mkdir()
        duckdb.execute(f"COPY ({rows}) TO '{party}/{table}.csv'")
        at(party, "keys", "new", "main", "pii", "--keys", "keys.toml")
        at(
            party,
            "encrypt",
            f"{table}.csv",
            "data",
            "--keys",
            "keys.toml",
            "--key",
            "main",
            "--column-key",
            "pii=email",
        )
        at(party, "owner", "init")
        at(party, "push", "data", f"../host/{party}", "--keys", "keys.toml")
        parties += ["--party", party, f"{party}/owner/owner.crt", f"host/{party}"]
    play("operator", "init", *parties)
    expected = demo_server.build(address)
    for party in TABLES:
        at(party, "owner", "expect", *expected)
    at("shop", "owner", "add-user", "clerk", "--role", "analyst")


def draft() -> None:
    Path("agency").mkdir()
    fingerprint = at("agency", "identity", "new", "analyst").split()[-1]
    shutil.copy("shop/owner/trust.toml", "agency/analyst")
    for party, (_, columns, _) in TABLES.items():
        at(party, "owner", "offer", AGREEMENT, "--as", party, "--columns", columns, "--pin")
    print(f"\nThey add the agency's analyst to campaigns.toml, and this:\n{SQL}", end="")
    file = Path("campaigns.toml")
    text = file.read_text().replace("[recipients]", f'[recipients]\nanalyst = "{fingerprint}"')
    file.write_text(text.replace('name = "agreement"', 'name = "campaigns"') + SQL)
    sample = "SELECT 'person' || range || '@example.test' AS email, 'made up' AS campaign, DATE '2026-10-01' AS seen"
    duckdb.execute(f"COPY ({sample} FROM range(500)) TO 'shop/sample.csv'")
    options = ["--agreement", AGREEMENT, "--sample", "press.readers=sample.csv"]
    at("shop", "owner", "preview", *options, "-c", "FROM revenue(days := 30)")


def approve(party: str) -> None:
    """At a terminal it would ask."""
    shown = at(party, "owner", "approve", AGREEMENT, must_fail=True)
    agreement = re.findall(r"--yes (\w+)", shown)[0]
    print(f"\n{party}$ duckseal owner approve {AGREEMENT} --yes {agreement}\n...", flush=True)
    command = [DUCKSEAL, "owner", "approve", AGREEMENT, "--yes", agreement]
    output = subprocess.run(command, cwd=party, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(output[output.index("Approved") :], end="")


@contextmanager
def service(party: str, address: str, trust: list[str]) -> Iterator[None]:
    print(f"\n{party}$ duckseal owner serve {address} {' '.join(trust)} &", flush=True)
    command = [DUCKSEAL, "owner", "serve", address, *trust]
    with subprocess.Popen(command, cwd=party, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout is not None
        try:
            print(next(line for line in process.stdout if "unlocked" in line), end="")
            yield
        finally:
            process.terminate()


def await_force() -> None:
    command = [DUCKSEAL, "owner", "status"]
    while "in force" not in subprocess.run(command, cwd="shop", capture_output=True, text=True, check=False).stdout:
        time.sleep(0.2)


def in_the_clear() -> list[tuple[object, ...]]:
    """What nobody in this story can compute."""
    connection = duckdb.connect()
    for party, (table, _, rows) in TABLES.items():
        connection.execute(f"CREATE SCHEMA {party}; CREATE VIEW {party}.{table} AS {rows}")
    return connection.execute(f"FROM ({REVENUE}) WHERE buyers >= 20", {"days": 30}).fetchall()


def main() -> None:
    address = f"127.0.0.1:{free_port()}"
    prepare(address)
    draft()
    with demo_server.running() as server, ExitStack() as services:
        for party in TABLES:
            services.enter_context(service(party, address, server.trust))
        ask = ["sql", "--server", address, *server.trust, "--identity", "analyst", "--agreement", AGREEMENT]
        approve("shop")
        at("press", "owner", "status")
        at("agency", *ask, "-c", "FROM overlap", must_fail=True)
        approve("press")
        await_force()
        at("agency", *ask, "-c", "FROM overlap")
        lines = at("agency", *ask, "-csv", "-c", "FROM revenue(days := 30)").splitlines()
        if lines[lines.index("campaign,buyers,revenue") + 1 :] != [",".join(map(str, row)) for row in in_the_clear()]:
            sys.exit("That is not what DuckDB finds in the plaintext.")
        print('DuckDB finds the same in the plaintext. The campaign "invitation" has too few buyers to be shown.')
        at("agency", *ask, "-c", "FROM shop.orders", must_fail=True)
        at("shop", "owner", "log", "--column", "orders.email")
        at("press", "owner", "withdraw", AGREEMENT, *server.trust)
        at("agency", *ask, "-c", "FROM overlap", must_fail=True)
        own = ["sql", "--server", address, *server.trust, "--identity", "owner/users/clerk"]
        at("shop", *own, "-c", "SELECT count(*) AS orders FROM orders")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="duckseal-demo-") as folder:
        os.chdir(folder)
        main()
