"""`make demo-fleet`: three replicas behind HAProxy, the owner's service, analysts and Spark, all on loopback."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import psycopg

from duckseal.deploy.plan import host, runtimes
from scripts.demos.server import prepare
from scripts.loopback import demo_server, spark_cluster
from scripts.loopback.commands import play
from scripts.loopback.replicas import LoopbackFleet, wait_until

TOTALS = "SELECT count(*), sum(salary) FROM staff"
LEASE_SECONDS = 10


def heading(text: str) -> None:
    print(f"\n\n== {text} ==", flush=True)


def ask(who: str, connection: psycopg.Connection[Any], sql: str) -> list[Any]:
    rows = connection.execute(sql).fetchall()
    print(f"\n{who}=> {sql}", *(" | ".join(map(str, row)) for row in rows), sep="\n", flush=True)
    return rows


def is_ended(connection: psycopg.Connection[Any]) -> bool:
    try:
        connection.execute("SELECT 1")
    except psycopg.OperationalError as error:
        print(str(error).splitlines()[0], flush=True)
        return True
    return False


def require(condition: bool) -> None:
    if not condition:
        sys.exit("The demo went wrong at the step above.")


def start(fleet: LoopbackFleet) -> None:
    heading("Three replicas, a balancer, and the owner's service")
    print(f"\noperator$ cat fleet.toml\n{Path('fleet.toml').read_text()}", end="")
    play("operator", "fleet", fleet.target)
    for name in fleet.replicas:
        fleet.start_replica(name)
    fleet.start_balancer()
    fleet.start_service()
    fleet.await_all("analyst1")
    play("owner", "owner", "status")
    play("analyst1", "attest", fleet.address, "--identity", "owner/users/analyst1", *fleet.trust)


def change_data_and_users(fleet: LoopbackFleet) -> None:
    heading("New data and a removal reach every replica, and other sessions go on")
    with (
        psycopg.connect(fleet.conninfo("analyst1"), autocommit=True) as first,
        psycopg.connect(fleet.conninfo("analyst2"), autocommit=True) as second,
    ):
        before = ask("analyst1", first, TOTALS)
        Path("hired.csv").write_text("id,region,email,salary\n1000,north,user1000@example.test,2000\n")
        play("owner", "encrypt", "hired.csv", "data", "--table=staff", "--append", "--keys=keys.toml", "--key=main")
        play("owner", "owner", "remove-user", "analyst2")
        require(ask("analyst1", first, TOTALS) != before)
        print("\nanalyst2=> SELECT 1")
        require(is_ended(second))


def survive_a_kill(fleet: LoopbackFleet) -> None:
    heading("A killed replica comes back with nobody's help")
    print("\nhost$ kill -9 (the server of r1)", flush=True)
    print(f"It answered the same connection string again after {fleet.kill('r1', 'analyst1'):.1f} s.")


def split_a_query(fleet: LoopbackFleet) -> None:
    heading("Spark splits one query among the replicas")
    query = "SELECT region, count(*) AS people, sum(salary) AS pay FROM staff GROUP BY region"
    trust = {"native": {"root_ca": "root.pem", "collateral": "collateral.json"}, "direct": {"allow_unattested": "true"}}
    options = {"replicas": ",".join(fleet.replicas.values()), "identity": "owner/users/analyst1", "table": "staff"}
    print(f'\nanalyst1>>> parts = spark.read.format("duckseal").options(**{options}).load(query="{query}")')
    print('analyst1>>> parts.groupBy("region").sum().show()', flush=True)
    with spark_cluster.cluster(Path("spark")) as spark:
        parts = spark.read.format("duckseal").options(**options, **trust.get(fleet.runtime, {})).load(query=query)
        merged = parts.groupBy("region").sum().orderBy("region")
        merged.show()
        found = [tuple(row) for row in merged.collect()]
    with psycopg.connect(fleet.conninfo("analyst1")) as connection:
        require(ask("analyst1", connection, f"{query} ORDER BY region") == found)


def lapse_and_lock(fleet: LoopbackFleet) -> None:
    heading(f"Cut off from the owner, the replicas lock themselves within their lease of {LEASE_SECONDS} s")
    with psycopg.connect(fleet.conninfo("analyst1"), autocommit=True) as connection:
        print("\nowner$ kill (the service)", flush=True)
        fleet.stop("service")
        print(f"That was after {wait_until(lambda: is_ended(connection), 'the lease to lapse'):.1f} s.")
    wait_until(lambda: not any(fleet.answers("analyst1", each) for each in fleet.replicas.values()), "all to lock")
    fleet.start_service()
    fleet.await_all("analyst1")
    print("All three answer again.")

    heading("A lock stays in force")
    play("owner", "owner", "lock")
    require(not any(fleet.answers("analyst1", each) for each in fleet.replicas.values()))
    play("owner", "owner", "status")
    print(f"\nThe service's log:\n{Path('service.log').read_text()}", end="")


def main() -> None:
    prepare("127.0.0.1:5433")
    runtime = runtimes.choose("auto", host.probe())
    policy = Path("owner/policy.toml")
    policy.write_text(policy.read_text().replace("seconds = 300", f"seconds = {LEASE_SECONDS}"))
    for user in ("analyst1", "analyst2"):
        play("owner", "owner", "add-user", user, "--role", "analyst")
    if runtime == "direct":
        print("\nThis machine has no SGX. The replicas run under gramine-direct, which has no quote to check.")
    elif runtime == "native":
        print("\nThe replicas run natively, and their quotes are minted under a test root.")
    with LoopbackFleet(runtime, demo_server.mrenclave(), 3) as fleet:
        for step in (start, change_data_and_users, survive_a_kill, split_a_query, lapse_and_lock):
            step(fleet)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="duckseal-demo-") as folder:
        os.chdir(folder)
        main()
