"""A folder of a test's own in MinIO. duckseal reaches it through a proxy, and the test through AWS's own client."""

import secrets
from dataclasses import dataclass
from pathlib import Path

import pytest
from pyarrow import fs

import duckseal
from scripts.loopback.s3_server import BUCKET, Proxy


@dataclass
class Lake:
    prefix: str
    proxy: Proxy
    client: fs.S3FileSystem

    def url(self, below="set"):
        return f"s3://{BUCKET}/{self.prefix}/{below}"

    def _path(self, below):
        return f"{BUCKET}/{self.prefix}/{below}"

    def names(self, below="set"):
        found = self.client.get_file_info(fs.FileSelector(self._path(below), allow_not_found=True, recursive=True))
        return sorted(each.path.removeprefix(self._path(below) + "/") for each in found if each.is_file)

    def read(self, below):
        return self.client.open_input_file(self._path(below)).read()

    def write(self, below, content):
        with self.client.open_output_stream(self._path(below), compression=None) as file:
            file.write(content)

    def delete(self, below):
        self.client.delete_file(self._path(below))

    def upload(self, folder, below):
        """It also leaves the empty objects by which consoles mark folders."""
        self.client.create_dir(self._path(below))
        fs.copy_files(str(Path(folder).absolute()), self._path(below), destination_filesystem=self.client)

    def download(self, below, folder):
        for name in self.names(below):
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(self.read(f"{below}/{name}"))

    def store(self, source, below="set", **options):
        return duckseal.encrypt(
            source, self.url(below), **{"keys": "keys.toml", "key": "footer", "table": "t", **options}
        )

    def rows(self, query="FROM t ORDER BY ALL", below="set"):
        with duckseal.connect("keys.toml", dataset=self.url(below)) as connection:
            return connection.execute(query).fetchall()

    def requests_of(self, work):
        before = len(self.proxy.log)
        work()
        return self.proxy.log[before:]


@pytest.fixture(scope="module")
def proxy(minio):
    with Proxy(minio.port) as running:
        yield running


@pytest.fixture
def lake(minio, proxy, monkeypatch, keys):
    for name, value in minio.environment(proxy.server_port).items():
        monkeypatch.setenv(name, value)
    client = fs.S3FileSystem(
        access_key="duckseal",
        secret_key=minio.secret,
        region="us-east-1",
        endpoint_override=f"127.0.0.1:{minio.port}",
        scheme="http",
    )
    proxy.log.clear()
    yield Lake(f"{secrets.token_hex(4)}/year=1999/place", proxy, client)
    proxy.stop_meddling()
