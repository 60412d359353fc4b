"""A server whose roles have views and approved queries."""

import datetime
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow as pa

from duckseal.base import installed
from duckseal.owner import unlocking
from duckseal.owner.folder import Owner
from duckseal.owner.unlocking import require_no_problem
from tests.harness.dataset_storage import located
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.servers import Deployment
from tests.harness.waiting import wait_until

NORTH = "SELECT id, region, pseudonym(email) AS email FROM customers WHERE region = 'north'"
REVENUE = (
    "SELECT region, sum(amount) AS total FROM orders WHERE year(day) = $year GROUP BY ALL "
    "HAVING count(DISTINCT customer) >= 20"
)
ROLES = f"""
[roles.north.views]
customers = "{NORTH}"
buyers = "SELECT DISTINCT pseudonym(email) AS email FROM orders JOIN customers ON customer = customers.id"

[roles.partner.views]
everyone = "SELECT pseudonym(email) AS email FROM customers"

[roles.partner.queries.revenue]
sql = "{REVENUE}"
parameters = {{ year = {{ type = "INTEGER", choices = [2025, 2026] }} }}
"""


def engine_with_meaning():
    """It runs the owner's SQL as a server gets it."""
    engine = duckdb.connect(config={"allow_unsigned_extensions": True, "threads": 1})
    engine.execute(f"LOAD '{installed.server_extension()}'; CALL duckseal_add_postgres_meaning()").fetchall()
    return engine


def customers(ids=range(100)):
    return pa.table(
        {
            "id": list(ids),
            "region": [("north", "south")[n % 2] for n in ids],
            "email": [f"user{n}@example.test" for n in ids],
            "salary": [f"secret-{n}" for n in ids],
        }
    )


def orders():
    """In 2026 the south has too few customers to be shown."""
    rows = [(n, 2025) for n in range(60)] + [(n, 2026) for n in range(60) if n % 2 == 0 or n < 10]
    return pa.table(
        {
            "customer": [n for n, _ in rows],
            "region": [("north", "south")[n % 2] for n, _ in rows],
            "day": [datetime.date(year, 3, 1) for _, year in rows],
            "amount": [10 + n for n, _ in rows],
        }
    )


def store_dataset():
    write_keys("keys.toml", KEYS)
    store(customers(), table="customers", column_keys={"pii": "email", "finance": "salary"})
    store(orders(), table="orders")


def deploy_with(roles, runtime="native", settings=""):
    """In the working folder, which has the dataset. Each role has a user of its name."""
    deployment = Deployment(Path(), runtime, "set", "keys.toml", settings)
    deployment.edit_policy('[roles.analyst]\ntables = ["*"]\nkeys = []', roles)
    for role in {line.strip("[]").split(".")[1] for line in roles.splitlines() if line.startswith("[roles.")}:
        deployment.add_user(role, role)
    return deployment


def owner_with(roles):
    """An owner's folder without a server."""
    Owner.create(Path("owner"), located("set"), Path("keys.toml").absolute())
    head = Path("owner/policy.toml").read_text().partition("# resident =")[0].splitlines()[-3:]
    Path("owner/policy.toml").write_text("\n".join([*head, roles]))
    return Owner(Path("owner"))


def unlock(server):
    owner = Owner(server.owner)
    unlocked = unlocking.unlock(owner, server.address, server.trust)
    require_no_problem(unlocked.problems + owner.await_views(unlocked.server))


def health(server):
    return Owner(server.owner).health(server.address, server.trust)


def faults(server):
    return {(each.role, each.name): each.problem for each in health(server).faults}


def release(server, *, awaits_files=True):
    """An unlock that returns the faults which are left once the views have been tried."""
    owner = Owner(server.owner)
    send_over = unlocking.send_over

    def send(*arguments, **options):
        return send_over(*arguments, **options | {"awaits_files": awaits_files})

    with mock.patch.object(unlocking, "send_over", send):
        unlocking.unlock(owner, server.address, server.trust)
    wait_until(lambda: not health(server).is_loading_views)
    return faults(server)
