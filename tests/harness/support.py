"""What the tests share: the command as a user runs it, and pyarrow as the other implementation."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pyarrow.parquet import encryption as pe

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
# What each release wrote, by its commit.
STORED = ROOT / "tests" / "stored"
# Other projects' test files, which are not ours to copy: Apache's Parquet files, and real SGX quotes.
PUBLIC = Path(os.environ.get("DUCKSEAL_FIXTURES") or ROOT.parent / "shared" / "fixtures").resolve()
needs_public_files = pytest.mark.skipif(not PUBLIC.is_dir(), reason="no ../shared/fixtures and no $DUCKSEAL_FIXTURES")
needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
JDBC_JAR = Path(os.environ.get("DUCKSEAL_TEST_JDBC", "/usr/share/java/postgresql.jar"))
needs_jdbc = pytest.mark.skipif(
    not (shutil.which("javac") and JDBC_JAR.exists()), reason="needs a JDK and libpostgresql-jdbc-java"
)
RUNTIME = os.environ.get("DUCKSEAL_TEST_RUNTIME", "direct")
DUCKSEAL = str(Path(sys.executable).with_name("duckseal"))
KEYS = {"footer": bytes(range(16)), "pii": bytes(range(16, 32)), "finance": bytes(range(32, 48))}


def write_keys(path, keys):
    path = Path(path)
    path.write_text("[keys]\n" + "".join(f'{name} = "hex:{key.hex()}"\n' for name, key in keys.items()))
    path.chmod(0o600)
    return path


def enter_release(name, folder):
    """Makes a copy of what a release stored the working folder."""
    os.chdir(shutil.copytree(STORED / name, folder / "stored"))
    os.environ["XDG_STATE_HOME"] = str(folder / "state")  # Each copy is the only one of its owner.
    for secret in (*Path().rglob("*.key"), Path("keys.toml")):
        secret.chmod(0o600)  # Git keeps no such mode.


def run(*arguments, **options):
    command = [DUCKSEAL, *map(str, arguments)]
    options = {"input": "", "timeout": 600, **options}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def ok(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refused(*arguments, **options):
    """Returns the message. Under Gramine it arrives on stdout."""
    done = run(*arguments, **options)
    output = done.stderr + done.stdout
    assert done.returncode > 0, output
    assert "Traceback" not in output, output
    return output


def require_private_mounts():
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("needs user namespaces")


def in_private_mounts(script):
    """Runs a shell script that may mount things, and returns all that it printed."""
    require_private_mounts()
    environment = os.environ | {"PATH": f"{Path(DUCKSEAL).parent}:{os.environ['PATH']}"}
    command = ["unshare", "-rm", "sh", "-c", f"exec 2>&1; {script}"]
    output = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False).stdout
    assert "Traceback" not in output, output
    return output


def on_small_disk(size, script):
    """The folder `disk` really fills up."""
    return in_private_mounts(f"mkdir disk && mount -t tmpfs -o size={size} none disk && {{ {script}; }}")


def sql(statements, *options, **keywords):
    """The rows of the last statement, through `duckseal sql`."""
    output = ok("sql", *options, "-no-init", "-json", "-c", statements, **keywords)
    return json.loads(output[output.rfind("\n[") + 1 :])


def one(connection, query, *parameters):
    return connection.execute(query, parameters).fetchone()[0]


def info(connection, column):
    return one(connection, f"SELECT {column} FROM duckseal_info()")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


class LocalKms(pe.KmsClient):
    def __init__(self, keys):
        super().__init__()
        self.keys = keys

    def wrap_key(self, key, master_id):
        nonce = os.urandom(12)
        return base64.b64encode(nonce + AESGCM(self.keys[master_id]).encrypt(nonce, key, master_id.encode()))

    def unwrap_key(self, wrapped, master_id):
        sealed = base64.b64decode(wrapped)
        return AESGCM(self.keys[master_id]).decrypt(sealed[:12], sealed[12:], master_id.encode())


def _factory(kms):
    return pe.CryptoFactory(lambda _: kms or LocalKms(KEYS))


def arrow_write(table, path, column_keys=None, *, kms=None, encryption=None, **options):
    """Without column keys, every column gets the footer key."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    which = {"column_keys": column_keys} if column_keys else {"uniform_encryption": True}
    config = pe.EncryptionConfiguration("footer", **which, **(encryption or {}))
    properties = _factory(kms).file_encryption_properties(pe.KmsConnectionConfig(), config, str(Path(path).absolute()))
    pq.write_table(table, path, encryption_properties=properties, **options)


def arrow_open(path, kms=None):
    factory, config = _factory(kms), pe.DecryptionConfiguration()
    properties = factory.file_decryption_properties(pe.KmsConnectionConfig(), config, str(Path(path).absolute()))
    return pq.ParquetFile(path, decryption_properties=properties)


def arrow_read(path, kms=None):
    return arrow_open(path, kms).read(use_threads=False)


def people(count=500, start=0):
    ids = range(start, start + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "region": [("north", "south", "east")[i % 3] for i in ids],
            "email": [None if i % 11 == 0 else f"user{i:06}@example.test" for i in ids],
            "salary": [1000.5 + i for i in ids],
        }
    )


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def random_table(rng):
    count = rng.choice([0, 1, 700, 5000])

    def column(make, kind):
        nulls = rng.choice([0, 0.3, 1])
        return pa.array([None if rng.random() < nulls else make() for _ in range(count)], kind)

    return pa.table(
        {
            "id": pa.array(range(count), pa.int64()),
            "flag": column(lambda: rng.random() < 0.5, pa.bool_()),
            "word": column(lambda: rng.choice(["a", "bb", "ccc"]), pa.string()),
            "blob": column(lambda: rng.randbytes(rng.randrange(300)), pa.binary()),
            "list": column(lambda: [rng.randrange(9) for _ in range(rng.randrange(4))], pa.list_(pa.int32())),
            "pair": column(
                lambda: {"x": rng.random(), "y": None}, pa.struct([("x", pa.float64()), ("y", pa.string())])
            ),
        }
    )


def random_layout(rng):
    return {
        "compression": rng.choice(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([200, 4096, 1 << 20]),
        "write_batch_size": 50,
        "row_group_size": rng.choice([300, 10_000]),
        "use_dictionary": rng.random() < 0.5,
        "write_page_index": rng.random() < 0.5,
        "write_page_checksum": rng.random() < 0.5,
    }


def seeds(usual_count):
    """DUCKSEAL_TEST_SEEDS gives others: a count, or a range such as 100-200 with both ends."""
    first, is_range, last = os.environ.get("DUCKSEAL_TEST_SEEDS", str(usual_count)).partition("-")
    return range(int(first), int(last) + 1) if is_range else range(int(first))
