"""Writers that race or are killed, and a provider that refuses, throttles or loses requests."""

import itertools
import json
import re
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import duckseal
from duckseal.base.errors import DucksealError
from duckseal.cli import main
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing
from duckseal.storage import locations
from scripts.loopback.s3_server import Answer
from tests.harness.commands import DUCKSEAL, ok, refused, run
from tests.harness.datasets import WITH_KEY, parquet
from tests.harness.master_keys import only
from tests.harness.tables import people

pytestmark = pytest.mark.also_in("buckets")
KEYED = ["--keys", "keys.toml"]


def is_commit(exchange):
    return exchange.method == "PUT" and exchange.key.endswith(catalog.NAME) and "if-match" in exchange.headers


def before_the_commit(lake, work):
    def meddle(exchange, ask_store):
        if is_commit(exchange):
            lake.proxy.stop_meddling()
            work()
        return ask_store()

    lake.proxy.meddle = meddle


def count(lake, below="set"):
    tables = lake.rows("SHOW TABLES", below) if catalog.NAME in lake.names(below) else []
    return lake.rows("SELECT count(email), sum(id) FROM t", below)[0] if tables else None


def listed(lake, below="set"):
    stored = catalog.load(locations.parse(lake.url(below)), KeyRing(locations.parse("keys.toml")))[0]
    return sorted([catalog.NAME, *map(str, stored.by_path())])


@pytest.mark.parametrize("how", [{"append": True}, {"overwrite": True}, {"overwrite": True, "keep_old": True}])
def test_of_two_writers_one_is_told_to_run_again(lake, how):
    lake.store(people(10))
    before_the_commit(lake, lambda: lake.store(people(10, 10), append=True))
    with pytest.raises(DucksealError, match=r"Another command changed .* first.* Run it again"):
        lake.store(people(5, 100), **how)
    assert (count(lake), lake.names()) == ((18, 190), listed(lake))


def test_a_table_that_another_writer_has_just_made_is_not_taken_for_stray_files(lake):
    def overtake(exchange, ask_store):
        if exchange.key.endswith(".probe"):
            lake.proxy.stop_meddling()
            lake.store(people(10))
        return ask_store()

    lake.proxy.meddle = overtake
    with pytest.raises(DucksealError, match="Run it again"):
        lake.store(people(5))


@pytest.mark.only_in("slow")
def test_many_writers_lose_no_rows(lake):
    def append(number):
        while True:
            done = run("encrypt", f"{number}.parquet", lake.url(), *WITH_KEY, "--table", "t", "--append")
            if "Run it again" not in done.stderr:
                assert done.returncode == 0, done.stderr
                return

    for number in range(4):
        parquet(f"{number}.parquet", people(10, 10 * number))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(4)))
    assert (count(lake), lake.names()) == ((36, 780), listed(lake))


@pytest.mark.parametrize("answer", [None, Answer.refusal(500, "InternalError")])
@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_commit_whose_answer_is_lost_counts(lake, answer, is_overtaken):
    def lose_it(exchange, ask_store):
        real = ask_store()
        if not is_commit(exchange):
            return real
        lake.proxy.stop_meddling()
        if is_overtaken:
            lake.store(people(1), table="other")
        return answer

    lake.store(people(10))
    lake.proxy.meddle = lose_it
    assert lake.store(people(10, 10), append=True).revision == 2
    assert (count(lake), lake.names()) == ((18, 190), listed(lake))


@pytest.mark.only_in("buckets")
def test_a_commit_that_may_yet_arrive_keeps_its_files(lake):
    held = []
    lake.store(people(10))
    lake.proxy.meddle = lambda exchange, ask_store: held.append(exchange) if is_commit(exchange) else ask_store()
    with pytest.raises(DucksealError, match="may have been made all the same"):
        lake.store(people(10, 10), append=True)
    lake.proxy.stop_meddling()
    lake.write(f"set/{catalog.NAME}", held[0].body)
    assert count(lake) == (18, 190)


@pytest.mark.parametrize("ignored", ["if-match", "if-none-match"])
def test_a_store_that_ignores_a_condition_is_not_written_to(lake, ignored):
    lake.store(people(10))
    before = lake.names()
    lake.proxy.meddle = lambda exchange, ask_store: (
        Answer(200, headers={"etag": '"1"'})
        if exchange.method == "PUT" and ignored in exchange.headers
        else ask_store()
    )
    with pytest.raises(DucksealError, match="ignores conditional puts"):
        lake.store(people(10, 10), append=True)
    assert (count(lake), lake.names()) == ((9, 45), before)


def killed_after(lake, step, arguments):
    """Kills the command once the provider has carried out `step` of its changes. Returns whether it made that many."""
    changes, is_dead = itertools.count(1), threading.Event()

    def meddle(exchange, ask_store):
        if is_dead.is_set():
            return None
        answer = ask_store()
        if exchange.method not in ("GET", "HEAD") and answer.status < 300 and next(changes) == step:
            process.kill()
            is_dead.set()
        return answer

    lake.proxy.meddle = meddle
    with subprocess.Popen([DUCKSEAL, *arguments], stdout=subprocess.DEVNULL) as process:
        assert process.wait() in (0, -9)
    lake.proxy.stop_meddling()
    return is_dead.is_set()


OLD, NEW = (9, 45), (5, 510)
ENCRYPT = ["encrypt", "new.parquet", "URL", *WITH_KEY, "--table", "t"]


@pytest.mark.only_in("buckets")
@pytest.mark.parametrize(
    ("before", "command", "after"),
    [
        (None, ENCRYPT, NEW),
        (OLD, [*ENCRYPT, "--overwrite", "--keep-old"], NEW),
        (OLD, ["drop", "URL", "t", *KEYED], None),
        (OLD, ["keys", "rotate", "URL", *KEYED, "--to", "finance"], OLD),
    ],
    ids=["first", "overwrite", "drop", "rotate"],
)
def test_a_kill_leaves_one_revision_whole_and_vacuum_removes_the_rest(lake, before, command, after):
    parquet("new.parquet", people(5, 100))
    seen = set()
    for step in itertools.count(1):
        below = f"set{step}"
        if before:
            lake.store(people(10), below)
        lake.write(f"{below}/notes/mine.parquet", b"someone else's")
        if not killed_after(lake, step, [word.replace("URL", lake.url(below)) for word in command]):
            break
        seen.add(state := count(lake, below))
        if lake.names(below) != ["notes/mine.parquet"]:
            assert main(["vacuum", lake.url(below), *KEYED]) == 0
        kept = listed(lake, below) if catalog.NAME in lake.names(below) else []
        assert (count(lake, below), lake.names(below)) == (state, sorted([*kept, "notes/mine.parquet"]))
    assert seen == {before, after}


def test_a_killed_first_command_can_be_run_again_and_its_files_are_not_adopted(lake):
    parquet("new.parquet", people(5, 100))
    command = [word.replace("URL", lake.url()) for word in ENCRYPT]
    assert killed_after(lake, 5, command)
    assert (len(lake.names("set/t")), count(lake)) == (1, None)
    assert "unfinished command" in refused("adopt", lake.url(), *KEYED)
    ok(*command)
    assert (count(lake), lake.names()) == (NEW, listed(lake))


def test_a_vacuum_keeps_a_running_writer_from_committing_what_it_deleted(lake):
    said = []
    lake.store(people(10))
    before_the_commit(lake, lambda: said.append(ok("vacuum", lake.url(), *KEYED)))
    with pytest.raises(DucksealError, match="Run it again"):
        lake.store(people(10, 10), append=True)
    assert all(part in said[0] for part in ("Deleted 1 old file", "Revision 2."))
    assert (count(lake), lake.names()) == (OLD, listed(lake))
    assert "Revision" not in ok("vacuum", lake.url(), *KEYED)


def test_a_journal_cannot_make_a_vacuum_delete_anything_else(lake):
    lake.store(people(10))
    lake.write("beside", b"x")
    before = lake.names()
    paths = [*before, "../beside", f"./{before[1]}", f"t//{before[1][2:]}", "/", ""]
    lake.write("set/_duckseal_staging/0.journal", json.dumps({"version": 1, "base": 0, "paths": paths}).encode())
    assert "no old files" in ok("vacuum", lake.url(), *KEYED)
    assert (lake.names(), lake.read("beside")) == (before, b"x")


@pytest.mark.parametrize(
    ("changed", "advice"),
    [
        (
            {"AWS_SECRET_ACCESS_KEY": "wrong"},
            "(403 SignatureDoesNotMatch): the provider does not accept the credentials",
        ),
        ({"AWS_ACCESS_KEY_ID": "nobody"}, "(403 InvalidAccessKeyId): the provider does not accept the credentials"),
        ({"AWS_SKIP_SIGNATURE": "true"}, "(403 AccessDenied): access is denied"),
        ({"AWS_ACCESS_KEY_ID": ""}, "There are no credentials for S3"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_PROFILE": "work"}, "aws configure export-credentials"),
    ],
)
def test_minios_own_refusals(lake, monkeypatch, changed, advice):
    lake.store(people(10))
    for name, value in changed.items():
        monkeypatch.setenv(name, value)
    for command in (["inspect", lake.url()], ["vacuum", lake.url(), *KEYED]):
        assert advice in refused(*command)


def test_a_missing_bucket(lake):
    parquet("t.parquet", people())
    for command in (["encrypt", "t.parquet", "s3://absent/x.parquet", *WITH_KEY], ["sql", "--dataset", "s3://absent"]):
        assert "(404 NoSuchBucket): there is no such bucket" in refused(*command)


# The statuses and codes are those of the list of errors in S3's API reference.
@pytest.mark.parametrize(
    ("status", "code", "advice"),
    [
        (400, "ExpiredToken", "the credentials have expired"),
        (400, "TokenRefreshRequired", "the credentials have expired"),
        (400, "InvalidToken", "does not accept the credentials"),
        (403, "RequestTimeTooSkewed", "clock"),
        (301, "PermanentRedirect", "Set AWS_REGION"),
        (400, "AuthorizationHeaderMalformed", "Set AWS_REGION"),
        (403, "InvalidObjectState", "archived"),
    ],
)
def test_a_lasting_refusal_is_explained_and_not_retried(lake, monkeypatch, status, code, advice):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "hunter2")
    lake.proxy.meddle = lambda *_: Answer.refusal(status, code, "<Token-0>hunter2</Token-0>")
    with pytest.raises(DucksealError, match=advice) as caught:
        lake.store(people(10))
    requests = Counter((each.method, each.target) for each in lake.proxy.log)
    assert ("hunter2" in str(caught.value), max(requests.values())) == (False, 1)


def test_a_writer_who_may_not_replace_the_catalog_leaves_nothing(lake):
    lake.store(people(10))
    denied = Answer.refusal(403, "AccessDenied")
    lake.proxy.meddle = lambda exchange, ask_store: denied if is_commit(exchange) else ask_store()
    with pytest.raises(DucksealError, match="access is denied"):
        lake.store(people(10, 10), append=True)
    assert (count(lake), lake.names()) == (OLD, listed(lake))


def test_old_files_that_may_not_be_deleted_fail_the_command_and_wait_for_a_vacuum(lake):
    def deny_data(exchange, ask_store):
        if not (key := re.search(rb"<Key>.*?parquet</Key>", exchange.body)):
            return ask_store()
        error = key[0] + b"<Code>AccessDenied</Code><Message>Access Denied</Message>"
        return Answer(200, b"<DeleteResult><Error>%s</Error></DeleteResult>" % error)

    lake.store(people(10))
    lake.proxy.meddle = deny_data
    with pytest.raises(DucksealError, match=r"access is denied.*Revision 2 was made.*duckseal vacuum"):
        lake.store(people(5, 100), overwrite=True)
    lake.proxy.stop_meddling()
    ok("vacuum", lake.url(), *KEYED)
    assert (count(lake), lake.names()) == (NEW, listed(lake))


@pytest.mark.only_in("buckets")
@pytest.mark.parametrize("failure", [Answer.refusal(503, "SlowDown"), Answer.refusal(500, "InternalError"), None])
def test_every_request_is_sent_again_after_a_passing_failure(lake, failure):
    failed = set()

    def fail_each_once(exchange, ask_store):
        request = (exchange.method, exchange.target, exchange.headers.get("range"), exchange.body)
        if request in failed:
            return ask_store()
        failed.add(request)
        return failure

    lake.store(people(10))
    lake.proxy.meddle = fail_each_once
    lake.store(people(700_000), overwrite=True)
    assert (count(lake), lake.names()[1:]) == (
        (636_363, 244_999_650_000),
        listed(lake),
    )  # The first is the old file, aside.
    assert any("uploadId" in target for _, target, _, _ in failed)


@pytest.mark.parametrize("condition", ["if-match", "if-none-match"])
@pytest.mark.parametrize("answer", [(409, "ConditionalRequestConflict"), (400, "RequestTimeout")])
def test_a_conditional_put_is_retried_where_s3_says_so(lake, condition, answer):
    def refuse_once(exchange, ask_store):
        if condition not in exchange.headers or not exchange.key.endswith(catalog.NAME):
            return ask_store()
        lake.proxy.stop_meddling()
        return Answer.refusal(*answer)

    lake.proxy.meddle = refuse_once
    assert lake.store(people(10)).revision == 1


@pytest.mark.only_in("buckets")
def test_throttling_that_does_not_end_is_named(lake):
    lake.store(people(10))
    lake.proxy.meddle = lambda *_: Answer.refusal(503, "SlowDown")
    with pytest.raises(DucksealError, match=r"\(503 SlowDown\): the provider still asks for fewer requests"):
        catalog.read_stored(locations.parse(lake.url()), is_patient=False)


def rotate(lake, new="finance"):
    return main(["keys", "rotate", lake.url(), *KEYED, "--to", new])


def contents(lake):
    return {name: lake.read(f"set/{name}") for name in lake.names()}


def test_a_rotation_that_loses_has_changed_nothing(lake, capsys):
    lake.store(people(10), partition_by=["region"])
    before = contents(lake)
    before_the_commit(lake, lambda: lake.store(people(1), table="other"))
    assert rotate(lake) == 1
    assert "Run it again" in capsys.readouterr().err
    assert {name for name, content in before.items() if lake.read(f"set/{name}") != content} == {catalog.NAME}
    assert lake.names() == listed(lake)


@pytest.mark.parametrize("other", ["drop", "rotate", "append"])
def test_a_rotation_follows_a_writer_who_comes_while_it_rewrites_footers(lake, other):
    lake.store(people(10), partition_by=["region"])
    work = {
        "drop": lambda: ok("drop", lake.url(), "t", *KEYED, "--keep-days=0"),
        "rotate": lambda: ok("keys", "rotate", lake.url(), *KEYED, "--to", "pii"),
        "append": lambda: lake.store(people(5, 10), append=True, key="finance"),
    }[other]

    def meddle(exchange, ask_store):
        if exchange.method == "PUT" and exchange.key.endswith(".parquet"):
            lake.proxy.stop_meddling()
            work()
        return ask_store()

    lake.proxy.meddle = meddle
    assert rotate(lake) == 0
    assert lake.names() == listed(lake)
    if other != "drop":
        key, rows = {"rotate": ("pii", 10), "append": ("finance", 15)}[other]
        with duckseal.connect(only(key), data=[lake.url()]) as connection:
            assert connection.execute(f"SELECT count(*) FROM '{lake.url()}/t/*/*.parquet'").fetchall() == [(rows,)]


def test_a_rotation_that_cannot_write_a_footer_fails_and_is_finished_by_the_same_command(lake, capsys):
    lake.store(people(10), partition_by=["region"])
    lake.proxy.meddle = lambda exchange, ask_store: (
        Answer.refusal(403, "AccessDenied") if exchange.method == "PUT" and "north" in exchange.key else ask_store()
    )
    assert rotate(lake) == 1
    assert "Run the rotation again" in capsys.readouterr().err
    lake.proxy.stop_meddling()
    assert main(["inspect", lake.url(), *KEYED, "--verify"]) == 1
    assert (rotate(lake), main(["inspect", lake.url(), *KEYED, "--verify"])) == (0, 0)
    assert (count(lake), lake.names()) == (OLD, listed(lake))


@pytest.mark.parametrize("answer", [Answer.refusal(404, "NoSuchKey"), Answer.refusal(200, "AccessDenied")])
def test_a_file_is_not_deleted_until_its_copy_is_whole(lake, answer):
    lake.store(people(10))
    ((name, content),) = (each for each in contents(lake).items() if each[0] != catalog.NAME)
    lake.proxy.meddle = lambda exchange, ask_store: answer if "x-amz-copy-source" in exchange.headers else ask_store()
    with pytest.raises(DucksealError, match=r"did not finish its copy.* Revision 2 was made"):
        lake.store(people(5, 100), overwrite=True, keep_old=True)
    assert lake.read(f"set/{name}") == content
    lake.proxy.stop_meddling()
    lake.store(people(1), table="other")
    assert lake.read(f"set/_duckseal_aside/1/{name}") == content
    assert (count(lake), lake.names()) == (NEW, sorted([*listed(lake), f"_duckseal_aside/1/{name}"]))


def test_an_erasure_that_comes_while_old_files_go_aside_leaves_none(lake):
    lake.store(people(10))
    held = {}

    def meddle(exchange, ask_store):
        answer = ask_store()
        if "x-amz-copy-source" in exchange.headers:
            lake.proxy.stop_meddling()
            held.update((name, content) for name, content in contents(lake).items() if "_aside" in name)
            duckseal.delete(lake.url(), "t", where="id = 3", erase=True, keys="keys.toml")
            for name, content in held.items():  # As if the copy had ended only now.
                lake.write(f"set/{name}", content)
        return answer

    lake.proxy.meddle = meddle
    duckseal.delete(lake.url(), "t", where="id = 3", keys="keys.toml")
    assert (len(held), count(lake)[1], lake.names()) == (1, 42, listed(lake))


def test_a_writer_whose_files_are_moved_as_it_reads_them_is_told_to_run_again(lake):
    lake.store(people(10))

    def meddle(exchange, ask_store):
        if exchange.method == "GET" and exchange.key.endswith(".parquet"):
            lake.proxy.stop_meddling()
            ok("delete", lake.url(), "t", *KEYED, "--where", "id = 1")
        return ask_store()

    lake.proxy.meddle = meddle
    with pytest.raises(DucksealError, match="Run it again"):
        duckseal.delete(lake.url(), "t", where="id = 2", keys="keys.toml")
    duckseal.delete(lake.url(), "t", where="id = 2", keys="keys.toml")
    assert lake.rows("SELECT min(id) FILTER (id > 0) FROM t") == [(3,)]


def test_a_second_ctrl_c_ends_a_command_that_waits_for_the_store(lake):
    lake.store(people(10))
    is_held, is_over = threading.Event(), threading.Event()
    lake.proxy.meddle = lambda exchange, ask_store: (
        is_held.set() or (is_over.wait() and None) if is_commit(exchange) else ask_store()
    )
    with subprocess.Popen([DUCKSEAL, "drop", lake.url(), "t", *KEYED], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert is_held.wait(60)
            process.send_signal(signal.SIGINT)
            assert "waiting for the provider" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            is_over.set()
    assert count(lake) == (9, 45)
