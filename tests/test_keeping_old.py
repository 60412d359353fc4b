"""A table's history in the catalog, replacing it under servers that still read it, and `duckseal vacuum`."""

import base64
from pathlib import Path

import pyarrow as pa
import pytest
from storing import store
from support import arrow_write, people

from duckseal.cli import main
from duckseal.keys.ring import KeyRing

pytestmark = pytest.mark.usefixtures("keys")
KEYED = ["--keys", "keys.toml"]
CATALOG = Path("set/_duckseal_catalog")


def document():
    return KeyRing(Path("keys.toml")).unseal(CATALOG.read_bytes(), "Cannot open it")


def history(name="t"):
    """Also checks that the appended files are the table's last ones."""
    table = document()["tables"][name]
    appended = [file["path"] for file in table["files"]][len(table["files"]) - len(table["appended"]) :]
    return table["created"], table["since"], [table["appended"][path] for path in appended]


def forget_history():
    """Leaves the catalog as a release without history writes it."""
    ring, old = KeyRing(Path("keys.toml")), document()
    for table in old["tables"].values():
        del table["created"], table["since"], table["appended"]
    CATALOG.write_bytes(base64.b64decode(ring.session.call("seal_catalog", old, "Cannot write it")))


def test_the_catalog_remembers_appends_until_the_table_changes_otherwise():
    store(people(3))
    assert history() == (1, 1, [])
    store(people(3, 3), append=True)
    store(people(3), table="other")
    store(people(3, 6), append=True)
    assert (history(), history("other")) == ((1, 1, [2, 4]), (3, 3, []))
    assert main(["keys", "rotate", "set", *KEYED, "--to", "finance"]) == 0
    assert history() == (1, 1, [2, 4])
    store(pa.table({"id": [9], "new": ["column"]}), append=True)
    assert history() == (1, 6, [])
    store(pa.table({"id": [10]}), append=True)
    assert history() == (1, 6, [7])
    assert main(["rekey", "set", "t", *KEYED]) == 0
    assert history() == (8, 8, [])
    store(people(3), overwrite=True)
    assert history() == (9, 9, [])
    assert main(["drop", "set", "t", *KEYED]) == 0
    store(people(3))
    assert (history(), history("other")) == ((11, 11, []), (3, 3, []))


def test_the_order_of_partition_folders_is_no_change_of_schema():
    store(people(2), partition_by=["region", "id"])
    store(people(2, 2), append=True)
    assert history() == (1, 1, [2, 2])


def test_adopting_tells_an_added_file_from_an_exchanged_one():
    arrow_write(people(3), "set/t/0.parquet")
    assert main(["adopt", "set", *KEYED]) == 0
    arrow_write(people(3, 3), "set/t/1.parquet")
    assert main(["adopt", "set", *KEYED, "--overwrite"]) == 0
    assert history() == (1, 1, [2])
    arrow_write(people(3, 6), "set/t/0.parquet")
    assert main(["adopt", "set", *KEYED, "--overwrite"]) == 0
    assert history() == (3, 3, [])


def test_history_starts_at_the_revision_of_a_catalog_without_one():
    store(people(3))
    store(people(3), table="other")
    forget_history()
    store(people(3, 3), append=True)
    assert (history(), history("other")) == ((0, 2, [3]), (0, 2, []))
