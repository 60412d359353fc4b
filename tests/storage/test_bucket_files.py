"""Two writers of one file in a bucket, and objects whose names obstore refuses."""

import os
from pathlib import Path
from urllib.parse import unquote

import pytest

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import MIB
from duckseal.cli import main
from duckseal.storage import locations, uploads
from duckseal.storage.backends import storage_at
from scripts.loopback.s3_server import Answer
from tests.harness.commands import refused
from tests.harness.datasets import WITH_KEY
from tests.harness.tables import people

pytestmark = pytest.mark.also_in("buckets")
KEYED = ["--keys", "keys.toml"]


@pytest.fixture(params=["small", "large", "beyond one request"])
def content(request, monkeypatch):
    if request.param == "beyond one request":
        monkeypatch.setattr(uploads, "LARGEST_REQUEST", MIB)
    return os.urandom({"small": 100, "large": 65 * MIB, "beyond one request": 9 * MIB}[request.param])


def create(lake, content):
    staged = Path(content[:8].hex())
    staged.write_bytes(content)
    storage_at(locations.parse(lake.url("files"))).receive(staged, "a.parquet", "It exists.")


def makes_the_file(exchange):
    is_whole = exchange.method == "PUT" and "uploadId" not in exchange.target and b"duckseal" not in exchange.body[:8]
    return exchange.key.endswith("a.parquet") and (is_whole or "?uploadId" in exchange.target)


def starts_the_file(exchange):
    return exchange.key.endswith("a.parquet") and exchange.method in ("PUT", "POST")


@pytest.mark.parametrize("moment", [starts_the_file, makes_the_file])
def test_of_two_writers_of_one_file_one_is_refused(lake, content, moment):
    succeeded, refusals = [], []

    def write(own):
        try:
            create(lake, own)
            succeeded.append(own)
        except DucksealError as error:
            refusals.append(str(error))

    def meddle(exchange, ask_store):
        if moment(exchange):
            lake.proxy.stop_meddling()
            write(b"the other writer's")
        return ask_store()

    lake.proxy.meddle = meddle
    write(content)
    assert (refusals, lake.names("files")) == (["It exists."], ["a.parquet"])
    assert succeeded == [lake.read("files/a.parquet")]


def test_a_file_whose_answer_is_lost_is_not_taken_for_anothers(lake, content):
    def lose_it(exchange, ask_store):
        answer = ask_store()
        if not makes_the_file(exchange):
            return answer
        lake.proxy.stop_meddling()
        return None

    lake.proxy.meddle = lose_it
    create(lake, content)
    assert lake.read("files/a.parquet") == content


def test_an_upload_that_fails_at_its_end_leaves_the_name_free(lake, content):
    denied = Answer.refusal(403, "AccessDenied")
    lake.proxy.meddle = lambda exchange, ask_store: denied if makes_the_file(exchange) else ask_store()
    with pytest.raises(DucksealError, match="access is denied"):
        create(lake, content)
    assert lake.names("files") == []


def test_a_store_that_ignores_conditions_takes_a_file_only_with_overwrite(lake):
    lake.proxy.meddle = lambda exchange, ask_store: (
        Answer(200, headers={"etag": '"1"'}) if "if-none-match" in exchange.headers else ask_store()
    )
    with pytest.raises(DucksealError, match=r"ignores conditional puts.*--overwrite"):
        lake.store(people(), "files/a.parquet", table=None)
    assert lake.names("files") == []
    assert lake.store(people(), "files/a.parquet", table=None, overwrite=True).rows == 500


def pretend_there_is(lake, below):
    """MinIO refuses these names, which S3, Google and Azure allow."""
    key = f"{lake.prefix}/{below}"
    spelled = key.replace("\n", "&#10;")
    entry = f"<Contents><Key>{spelled}</Key><Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"

    def meddle(exchange, ask_store):
        answer, prefix = ask_store(), unquote(exchange.target.partition("prefix=")[2].partition("&")[0])
        if prefix and key.startswith(prefix):
            return Answer(200, answer.body.replace(b"</ListBucketResult>", f"{entry}</ListBucketResult>".encode()))
        return answer

    lake.proxy.meddle = meddle
    return key


@pytest.mark.parametrize("name", ["x//a.csv", "/", "./a.csv", "x/../a.csv", "credentials\n.csv"])
def test_a_source_with_an_unusable_name_is_refused_by_that_name(lake, capsys, name):
    lake.write("raw/a.csv", b"n\n1\n")
    key = pretend_there_is(lake, f"raw/{name}")
    for source in ("raw", "raw/**/*.csv"):
        assert main(["encrypt", lake.url(source), "set", *WITH_KEY]) == 1
        message = capsys.readouterr().err
        assert (repr(key) in message, "Rename or delete" in message, "network" in message) == (True, True, False)
    assert main(["encrypt", lake.url("raw/a.csv"), "set", *WITH_KEY]) == 0


def test_a_glob_in_sql_names_it_too(lake):
    lake.write("raw/a.csv", b"n\n1\n")
    key = pretend_there_is(lake, "raw//b.csv")
    message = refused("sql", "--data", lake.url("raw"), "-c", f"FROM '{lake.url('raw')}/*.csv'")
    assert (key in message, "an object there has //" in message) == (True, True)


def test_a_dataset_works_beside_an_unusable_name(lake, capsys):
    lake.store(people(10))
    key = pretend_there_is(lake, "set/t//stray")
    lake.store(people(10, 10), append=True)
    lake.store(people(5), overwrite=True, keep_old=True)
    for command in (["keys", "rotate", "--to", "finance"], ["inspect", "--verify"], ["vacuum"]):
        assert main([*command, lake.url(), *KEYED]) == 0
    said = capsys.readouterr()
    assert ("Deleted 2 old files" in said.out, key in said.err) == (True, True)
    assert lake.rows("SELECT count(*) FROM t") == [(5,)]
