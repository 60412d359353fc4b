"""`duckseal keys`, `encrypt`, `decrypt` and `inspect` on Parquet."""

import gzip
import json
import os
import random
import re
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption as pe

import duckseal
from duckseal.base.errors import DucksealError
from duckseal.dataset.inspect import inspect
from duckseal.ingest.encrypt import Request, encrypt
from duckseal.keys.ring import KeyRing
from tests.harness.commands import DUCKSEAL, ok, refused, run
from tests.harness.master_keys import KEYS
from tests.harness.paths import FIXTURES
from tests.harness.pyarrow_files import arrow_open, arrow_read, arrow_write, random_layout
from tests.harness.tables import people, random_table, rows_of
from tests.harness.waiting import wait_until

WITH_KEY = ["--keys", "keys.toml", "--key", "footer"]
pytestmark = pytest.mark.usefixtures("keys")


def test_new_keys_are_private_and_never_overwritten():
    assert ok("keys", "new", "a", "b.c", "--keys", "new.toml").count(" 256 ") == 2
    path = Path("new.toml")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text(path.read_text() + "# mine")
    before = path.read_text()
    assert "never overwritten" in refused("keys", "new", "z", "a", "--keys", path)
    assert path.read_text() == before
    ok("keys", "new", "z", "--keys", path)
    assert set(before.splitlines()) < set(path.read_text().splitlines())
    listing = ok("keys", "list", "--keys", path)
    assert [line.split()[0] for line in listing.splitlines()] == ["id", "a", "b.c", "z"]
    assert {secret.reveal().hex()[:8] in listing for secret in KeyRing(path).local_secrets()} == {False}
    arn = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab"
    assert arn in ok("keys", "new", arn, "--keys", path)
    pq.write_table(people(), "t.parquet")
    ok("encrypt", "t.parquet", "set", "--keys", path, "--key", arn, "--column-key", f"{arn}=email")
    assert "every tag is right" in ok("inspect", "set", "--keys", path, "--verify")
    path.chmod(0o644)
    assert "other users can read" in run("keys", "list", "--keys", path).stderr


def test_keys_made_at_the_same_time_are_all_kept():
    makers = [
        subprocess.Popen([DUCKSEAL, "keys", "new", f"k{n}", "--keys", "new.toml"], stdout=subprocess.DEVNULL)
        for n in range(6)
    ]
    assert [maker.wait() for maker in makers] == [0] * 6
    assert len(KeyRing(Path("new.toml")).keys) == 6


@pytest.mark.parametrize("seed", range(40))
def test_any_plain_file_encrypts_to_one_that_pyarrow_reads(con, keys, seed):
    rng = random.Random(seed)
    table, layout = random_table(rng), random_layout(rng)
    pq.write_table(table, "plain.parquet", **layout)
    encrypt("plain.parquet", Path("t.parquet"), Request("footer", {"blob": "pii", "pair.x": "finance"}), KeyRing(keys))
    assert rows_of(arrow_read("t.parquet")) == rows_of(table)
    assert con.execute("FROM 't.parquet' WHERE id >= 610").fetchall() == rows_of(table)[610:]
    assert arrow_open("t.parquet").schema_arrow == pq.read_schema("plain.parquet")


@pytest.mark.parametrize("source", ["standard", "ctr", "duckdb"])
def test_encrypted_sources_and_the_way_back(con, source):
    table = people()
    if source == "duckdb":
        con.register("people", table)
        con.execute(f"PRAGMA add_parquet_key('k', '{KEYS['finance'].decode().replace(chr(39), chr(39) * 2)}')")
        con.execute("COPY people TO 'in.parquet' (ENCRYPTION_CONFIG {footer_key: 'k'})")
    else:
        algorithm = {"standard": "AES_GCM_V1", "ctr": "AES_GCM_CTR_V1"}[source]
        arrow_write(
            table,
            "in.parquet",
            {"pii": ["email"]},
            encryption={"encryption_algorithm": algorithm},
            write_page_index=True,
        )
    before = Path("in.parquet").read_bytes()
    assert "Stored 500 rows" in ok("encrypt", "in.parquet", "out.parquet", *WITH_KEY)
    assert Path("in.parquet").read_bytes() == before
    assert (
        json.loads(ok("inspect", "out.parquet", "--keys", "keys.toml", "--verify", "--json"))["files"][0]["unprotected"]
        == []
    )
    for name in ("in", "out"):
        ok("decrypt", f"{name}.parquet", f"{name}-plain.parquet", "--keys", "keys.toml")
        assert rows_of(pq.read_table(f"{name}-plain.parquet")) == rows_of(table)
    ok("decrypt", "out.parquet", "back.csv", "--keys", "keys.toml")
    assert Path("back.csv").read_text().splitlines()[2] == "1,south,user000001@example.test,1001.5"


@pytest.mark.parametrize(
    "name", ["page_v2", "bloom_small_pages", "nested", "empty", "partitioned", "external_key_material"]
)
def test_sparks_files_encrypt_again(con, keys, name):
    encrypt(str(FIXTURES / "spark" / name), Path("set"), Request("footer"), KeyRing(keys))
    original = con.execute(f"FROM '{FIXTURES}/spark/{name}/**/*.parquet' ORDER BY id").fetchall()
    con.execute("SET duckseal_require_authenticated = true")
    assert con.execute(f"FROM 'set/{name}/**/*.parquet' ORDER BY id").fetchall() == original
    assert sum(arrow_read(path).num_rows for path in Path("set").rglob("*.parquet")) == len(original)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plain.parquet", "out.parquet", "--column-key", "pii=emial"], 'Did you mean "email"?'),
        (["plain.parquet", "out.parquet", "--column-key", "pi=email"], 'Did you mean "pii"?'),
        (["plain.parquet", "out.parquet", "--column-key", "email"], "--column-key pii=email,phone"),
        (["plain.parquet", "set", "--column-key", "pii=region", "--partition-by", "region"], "would reveal its values"),
        (["plain.parquet", "plain.parquet", "--overwrite"], "never changed"),
        (["plain.parquet", "cut.parquet"], "--overwrite"),
        (["plain.parquet", "set", "--table", "../up"], "cannot name a table"),
        (["cut.parquet", "out.parquet"], "not a whole Parquet file"),
        (["nowhere", "set"], "Check the path"),
    ],
)
def test_refusals_leave_nothing_behind(arguments, message):
    pq.write_table(people(), "plain.parquet")
    Path("cut.parquet").write_bytes(Path("plain.parquet").read_bytes()[:-20])
    assert message in refused("encrypt", *arguments, *WITH_KEY)
    assert sorted(path.name for path in Path().iterdir()) == ["cut.parquet", "keys.toml", "plain.parquet"]


def test_a_row_group_without_a_valid_row_count_is_refused(keys):
    pq.write_table(pa.table({"a": ["x"] * 77}), "plain.parquet", store_schema=False)
    # In Thrift, the row group's count is the last field that holds 77. This makes it -77.
    before, found, after = Path("plain.parquet").read_bytes().rpartition(b"\x16\x9a\x01")
    assert found
    Path("plain.parquet").write_bytes(before + b"\x16\x99\x01" + after)
    request = {"path": "plain.parquet", "target": "out.parquet", "write_keys": "footer", "threads": 1}
    with pytest.raises(DucksealError, match="no row count"):
        KeyRing(keys).binding.call("encrypt", request, "Cannot encrypt")


def test_more_columns_than_the_format_allows(keys):
    pq.write_table(
        pa.table({f"c{n}": [1] for n in range(32768)}), "wide.parquet", store_schema=False, write_statistics=False
    )
    request = {"path": "wide.parquet", "target": "out.parquet", "write_keys": "footer", "threads": 1}
    with pytest.raises(DucksealError, match=r"32768 columns.*32,767"):
        KeyRing(keys).binding.call("encrypt", request, "Cannot encrypt")


def test_inspect_with_and_without_keys():
    arrow_write(people(), "hidden.parquet", {"pii": ["email"]}, encryption={"encryption_algorithm": "AES_GCM_CTR_V1"})
    arrow_write(people(), "signed.parquet", {"pii": ["email"]}, encryption={"plaintext_footer": True})

    def report(*arguments):
        return json.loads(ok("inspect", *arguments, "--json"))["files"][0]

    blind = report("hidden.parquet")
    assert (blind["algorithm"], blind["key_ids"], blind["columns"]) == ("AES_GCM_CTR_V1", ["footer"], None)
    assert (
        report("signed.parquet")["key_ids"]
        == report("hidden.parquet", "--keys", "keys.toml")["key_ids"]
        == ["footer", "pii"]
    )
    text = ok("inspect", "hidden.parquet", "--keys", "keys.toml")
    assert "in plaintext: id, region, salary" in text
    assert "AES-CTR pages have no tags" in text
    assert '"footer" is not in the key ring' in refused("inspect", "signed.parquet", "--verify")


def test_inspect_sees_parquet_javas_v2_levels():
    assert "levels of its v2 pages" in ok("inspect", FIXTURES / "spark/page_v2", "--keys", "keys.toml")
    assert "levels of its v2 pages" not in ok("inspect", FIXTURES / "pyarrow/page_v2", "--keys", "keys.toml")


def test_verify_notices_a_change_of_any_byte(con, keys):
    con.execute(
        "SET duckseal_write_keys = 'footer; pii: b'; COPY (SELECT range % 3 AS a, "
        "'x' AS b FROM range(50)) TO 't.parquet'"
    )
    data, ring = Path("t.parquet").read_bytes(), KeyRing(keys)
    # The footer key's material is outside every tag. Its unused fields may change, and the key stays the same.
    material = range(data.rindex(b'{"doubleWrapping') - 20, data.index(b'"}', data.rindex(b'{"doubleWrapping')) + 3)
    for position in set(range(len(data))) - set(material):
        Path("bad.parquet").write_bytes(data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :])
        report = inspect("bad.parquet", ring, verify=True, aad_prefix=b"", digest=None)
        assert not report.files[0].verified, position
    assert "every tag is right" in ok("inspect", "t.parquet", "--keys", keys, "--verify")
    assert "could not be verified" in refused("inspect", "bad.parquet", "--keys", keys, "--verify")
    refused("decrypt", "bad.parquet", "plain.parquet", "--keys", keys)
    assert not Path("plain.parquet").exists()


def test_of_two_commands_that_write_one_new_file_only_one_succeeds(keys):
    """The first waits for its source, having seen that the file is not there yet."""
    pq.write_table(people(), "t.parquet")

    class Meanwhile:
        def __arrow_c_stream__(self, requested_schema=None):
            ok("encrypt", "t.parquet", "out.parquet", *WITH_KEY)
            return people(7).__arrow_c_stream__()

    with pytest.raises(DucksealError, match="already exists"):
        duckseal.encrypt(Meanwhile(), "out.parquet", keys=keys, key="footer")
    assert arrow_read("out.parquet").num_rows == 500


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_decrypt_that_is_ended_leaves_no_plaintext(ending):
    """It signals itself when the plaintext is complete, and not yet in its place."""
    arrow_write(people(), "t.parquet")
    script = f"""
import os, sys
from duckseal import cli
from duckseal.base import durable
durable.publish = lambda *_: os.kill(os.getpid(), {ending.value}) or os.sched_yield()
sys.exit(cli.main(["decrypt", "t.parquet", "out/plain.parquet", "--keys", "keys.toml"]))"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode in (130, -signal.SIGKILL)
    wait_until(lambda: not list(Path("out").iterdir()), 10 if ending == signal.SIGKILL else 0)


def test_decrypt_writes_the_format_that_the_name_says_or_refuses():
    arrow_write(people(2), "t.parquet")
    ok("decrypt", "t.parquet", "t.csv.gz", "--keys", "keys.toml")
    assert gzip.decompress(Path("t.csv.gz").read_bytes()).startswith(b"id,region,email,salary\n0,north,,")
    assert "cannot write t.xlsx" in refused("decrypt", "t.parquet", "t.xlsx", "--keys", "keys.toml")
    arrow_write(pa.table({"n": pa.array([1], pa.decimal256(50, 0))}), "wide.parquet")
    assert "would lose digits" in refused("decrypt", "wide.parquet", "wide.csv", "--keys", "keys.toml")


def test_a_binary_aad_prefix(con):
    prefix = bytes([0, 255, 128, 39])
    properties = pe.create_encryption_properties(KEYS["pii"], aad_prefix=prefix, store_aad_prefix=False)
    pq.write_table(people(), "iceberg.parquet", encryption_properties=properties)
    assert "AAD prefix" in refused("encrypt", "iceberg.parquet", "out.parquet", *WITH_KEY)
    ok("encrypt", "iceberg.parquet", "out.parquet", *WITH_KEY, "--aad-prefix-hex", prefix.hex())
    con.execute(f"SET duckseal_aad_prefix_hex = '{prefix.hex()}'")
    assert con.execute("FROM 'iceberg.parquet'").fetchall() == rows_of(arrow_read("out.parquet")) == rows_of(people())


def test_an_ascii_locale_and_a_line_break_among_columns():
    Path("é.csv").write_text("größe,b,c\n1,Zoë,2\n")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = ok("encrypt", "é.csv", "set", *WITH_KEY, "--column-key", "pii=größe\nb", env=environment)
    assert re.findall(r"(\S+) +\w+ +pii", output) == ["größe", "b"]
