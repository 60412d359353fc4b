"""A server that many tests share, while each changes a table of its own and writes the roles that it needs."""

import contextlib
import itertools
import re

import pyarrow as pa
import pytest

import duckseal
from tests.harness import views
from tests.harness.dataset_storage import at
from tests.harness.datasets import store
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.stores import folder_of, indexes, settled

_BEGIN, _END = "# The roles begin.", "# The roles end."
_numbers = itertools.count()


def visits(ids=range(100), note="note"):
    return pa.table(
        {
            "id": pa.array(ids, pa.int32()),
            "day": [n % 2 for n in ids],
            "note": [f"{note}-{n}" for n in ids],
            "email": [f"user{n}@example.test" for n in ids],
        }
    )


def new_table(source=None):
    """Returns its name. `email` has the key "pii"."""
    name = f"visits{next(_numbers)}"
    store(visits() if source is None else source, table=name, column_keys={"pii": "email"})
    return name


def edit(command, table, dataset="set", **options):
    return getattr(duckseal, command)(at(dataset), table, keys="keys.toml", **options)


def deploy(runtime="native"):
    """In the working folder. The roles `whole` and `masked` each have a user of that name."""
    write_keys("keys.toml", KEYS)
    store(pa.table({"n": [1, 2, 3]}), table="other")
    roles = f'{_BEGIN}\n[roles.whole]\ntables = ["other"]\n[roles.masked]\ntables = ["other"]\n{_END}'
    return views.deploy_with(roles, runtime)


def write_roles(server, whole, masked='tables = ["other"]', resident=()):
    """Each role is given as the lines of its entry."""
    path = server.owner / "policy.toml"
    head, _, rest = path.read_text().partition(_BEGIN)
    head = re.sub(r"(?m)^resident = \[.*?\]", f"resident = {list(resident)}", head)
    roles = f"[roles.whole]\n{whole}\n[roles.masked]\n{masked}\n"
    path.write_text(f"{head}{_BEGIN}\n{roles}{_END}{rest.partition(_END)[2]}")


def unlock(server):
    """Returns once all views and resident tables have loaded."""
    views.unlock(server)
    settled(server)


def stores(server):
    """Each load or change of a table or view makes one, with a new name."""
    return {path.name for path in indexes(folder_of(server))}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("edits")):
        deployment = deploy()
    with deployment.running():
        yield deployment


@pytest.fixture
def server(shared_server, monkeypatch):
    monkeypatch.chdir(shared_server.folder)
    return shared_server
