"""`make demo-server`: an owner, an operator and an analyst on loopback, each with the commands they would type."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from duckseal.deploy.run.child import free_port
from scripts.loopback import demo_server
from scripts.loopback.commands import play

ROLES = """
[roles.north.views]
staff = "SELECT id, region, pseudonym(email) AS email FROM staff WHERE region = 'north'"

[roles.partner.queries.payroll]
sql = "SELECT sum(salary) AS total FROM staff WHERE region = $region HAVING count(*) >= 20"
parameters = { region = { type = "VARCHAR", choices = ["north", "south"] } }
"""


def prepare(address: str) -> None:
    rows = (f"{n},{('north', 'south')[n % 2]},user{n}@example.test,{1000 + n}\n" for n in range(1000))
    Path("staff.csv").write_text("id,region,email,salary\n" + "".join(rows))
    play("owner", "keys", "new", "main", "pii", "--keys", "keys.toml")
    play("owner", "encrypt", "staff.csv", "data", "--keys", "keys.toml", "--key", "main", "--column-key", "pii=email")
    play("owner", "owner", "init", "--dataset", "data", "--keys", "keys.toml")
    play("operator", "init", "--kind", "server", "--data", "data", "--owner", "owner/owner.crt")
    play("owner", "owner", "expect", *demo_server.build(address))


def grant() -> None:
    print(f"\nThe owner adds two roles to owner/policy.toml:\n{ROLES}", end="")
    with Path("owner/policy.toml").open("a") as policy:
        policy.write(ROLES)
    for role in ("analyst", "north", "partner"):
        play("owner", "owner", "add-user", f"{role}1", "--role", role)
    play("owner", "owner", "check")
    play("owner", "owner", "preview", "--role", "north", "-c", "FROM staff LIMIT 3")


def use_view_and_query(address: str, trust: list[str]) -> None:
    def ask(role: str, sql: str, must_fail: bool = False) -> None:
        play(
            role,
            "sql",
            "--server",
            address,
            "--identity",
            f"owner/users/{role}1",
            *trust,
            "-c",
            sql,
            must_fail=must_fail,
        )

    ask("north", "SELECT region, count(*), min(email) FROM staff GROUP BY ALL")
    ask("partner", "FROM payroll(region := 'south')")
    ask("partner", "FROM payroll(region := 'east')", must_fail=True)
    ask("partner", "FROM staff", must_fail=True)


def main() -> None:
    address = f"127.0.0.1:{free_port()}"
    prepare(address)
    grant()
    with demo_server.running() as server:
        trust = server.trust
        identity = ["--identity", "owner/users/analyst1", *trust]
        query = ["sql", "--server", address, *identity, "-c"]
        if server.runtime == "direct":
            play("owner", "owner", "unlock", address, must_fail=True)
        play("analyst", *query, "SHOW TABLES", must_fail=True)
        play("owner", "owner", "unlock", address, *trust)
        strings = play("analyst", "attest", address, *identity)
        if shutil.which("psql"):
            print("\nanalyst$ psql '...' -c '\\d staff'", flush=True)
            subprocess.run(
                ["psql", "-X", strings.partition("psycopg:")[2].splitlines()[0].strip(), "-c", "\\d staff"],
                check=True,
            )
        play("analyst", *query, "SELECT region, count(*), avg(salary) FROM staff GROUP BY ALL ORDER BY ALL")
        play("analyst", *query, "SELECT email FROM staff", must_fail=True)
        use_view_and_query(address, trust)
        play("owner", "owner", "lock", address, *trust)
        play("owner", "owner", "log", server.audit)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="duckseal-demo-") as folder:
        os.chdir(folder)
        main()
