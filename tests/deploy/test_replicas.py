"""Replicas of one deployment: fleet.toml, the files made from it, and real servers behind the real HAProxy."""

import re
import shlex
import shutil
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from duckseal.base.errors import DucksealError
from duckseal.deploy.fleet import replicas as fleet_file
from duckseal.deploy.plan import addresses
from tests.deploy.balancer import Balanced, running_haproxy
from tests.harness.commands import ok, refused, run
from tests.harness.dataset_storage import at
from tests.harness.needs import haproxy
from tests.harness.network import free_addresses
from tests.harness.paths import STORED
from tests.harness.servers import RUNTIMES, deploy
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.any_storage, pytest.mark.any_runtime, pytest.mark.only_in("slow", two="direct")]
FLEET = """\
listen = "127.0.0.1:5432"

[replicas.a]
address = "127.0.0.1:5441"
monitor = "127.0.0.1:9441"

[replicas.b-2]
address = "[::1]:5442"
numa_node = 0

[replicas.check]
address = "localhost:5443"
listen = "127.0.0.1:5443"
"""
ENDLESS = "SELECT count(*) FROM range(10000000000000) WHERE hash(range) = 1"
COUNT = "SELECT count(*) FROM people"
SSL_REQUEST = struct.pack("!II", 8, 80877103)
# For what does not depend on the runtime.
natively = pytest.mark.parametrize("two", ["native"], indirect=True)
# pg_isready's exit statuses.
ACCEPTING, REJECTING, NO_RESPONSE = 0, 1, 2


def write_settings(more="", data=None):
    data = data or at("set")
    shutil.copy(STORED / "3682012/owner/owner.crt", "owner.crt")
    Path("duckseal.toml").write_text(f'data = "{data}"\nowner = "owner.crt"\nmemory = "2G"\nthreads = 2\n{more}\n')
    Path("fleet.toml").write_text(FLEET)


def check_with_haproxy():
    done = subprocess.run([haproxy(), "-c", "-f", "haproxy.cfg"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def check_with_systemd(unit):
    """It also reports on the host's own units."""
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr


@pytest.mark.needs("haproxy")
@pytest.mark.parametrize("settings", ["", "idle_seconds = 100000000"])
def test_haproxy_takes_the_configuration_without_a_warning(settings):
    write_settings(settings)
    assert "duckseal owner serve 127.0.0.1:5441 '[::1]:5442' localhost:5443" in ok("fleet", "duckseal.toml")
    check_with_haproxy()


@pytest.fixture
def units(tmp_path, monkeypatch):
    """In a folder whose name means something to systemd and to a shell."""
    data = at("set")  # No URL could hold that name.
    folder = tmp_path / 'a "b" $HOME %h \\ ; #\nUser=root'
    folder.mkdir()
    monkeypatch.chdir(folder)
    write_settings(data=data)
    ok("fleet", "duckseal.toml")
    return sorted(folder.glob("*.service"))


def test_a_path_stays_text_in_a_unit_and_is_not_in_haproxys_file(units):
    assert [unit.name for unit in units] == [f"duckseal-replica-{name}.service" for name in ("a", "b-2", "check")]
    lines = units[0].read_text().splitlines()
    assert sum(line.startswith("User=") for line in lines) == 1
    folder = f'{Path.cwd().parent}/a \\"b\\" $$HOME %%h \\\\ ; #\\nUser=root'
    (command,) = (line for line in lines if line.startswith("ExecStart="))
    assert command.endswith(
        f'"run" "{folder}/duckseal.toml" "--runtime" "native" "--fleet" "{folder}/fleet.toml" "--replica" "a"'
    )
    assert "HOME" not in Path("haproxy.cfg").read_text()


@pytest.mark.needs("systemd")
def test_systemd_takes_the_units(units, tmp_path):
    check_with_systemd(Path(shutil.copy(units[0], tmp_path)))


@pytest.mark.gramine
@pytest.mark.not_in_vm("it builds an enclave")
def test_the_units_of_a_built_deployment_use_sgx():
    write_settings()
    ok("build", "--unsigned")
    ok("fleet")
    command = re.search("ExecStart=(.*)", Path("duckseal-replica-a.service").read_text())[1]
    assert shlex.split(command)[3:7] == ["run", str(Path("deployment").absolute()), "--runtime", "sgx"]
    if shutil.which("systemd-analyze"):
        check_with_systemd(Path("duckseal-replica-a.service").absolute())
        check_with_systemd(Path("deployment/duckseal.service").absolute())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[replicas.a]", '[replicas."a\\n    program x"]', "a replica's name has"),
        ("[replicas.a]", '[replicas."../a"]', "a replica's name has"),
        ('"127.0.0.1:5441"', '"127.0.0.1:5441 backup"', "host and port"),
        ('"127.0.0.1:5441"', '"127.0.0.1:5441\\n"', "host and port"),
        ('"127.0.0.1:5441"', '"unix@/run/x:1"', "host and port"),
        ('"127.0.0.1:5441"', '"$HOST:5441"', "host and port"),
        ('"127.0.0.1:5441"', '"127.0.0.256:5441"', "host and port"),
        ('"127.0.0.1:5441"', '"0.0.0.0:5441"', "host and port"),
        ('"127.0.0.1:5441"', '"127.0.0.1"', "host and port"),
        ('"127.0.0.1:5441"', '"127.0.0.1:65536"', "host and port"),
        ('"127.0.0.1:5432"', '"127.0.0.1:5432 ssl"', "an IP address and a port"),
        ('listen = "127.0.0.1:5443"', "", 'is missing. It takes an IP address and a port, such as "0.0.0.0:5443"'),
        ("[::1]:5442", "127.0.0.1:5441", "a and b-2 both have the address"),
        ("127.0.0.1:5432", "0.0.0.0:5441", "the balancer and the replica a would both use port 5441"),
        ("9441", "5443", "the monitor of a and the replica check would both use port 5443"),
        ("monitor", "moniter", 'Did you mean "monitor"?'),
        ("numa_node = 0", "numa_node = -1", "whole number"),
        (FLEET, 'listen = "127.0.0.1:1"\n[[replicas]]\naddress = "127.0.0.1:2"', "such as [replicas.a]"),
        (FLEET, 'version = "1"', "without quotes"),
        (FLEET, "version = 2", "Upgrade duckseal"),
    ],
)
def test_a_bad_fleet_file(old, new, message):
    Path("fleet.toml").write_text(FLEET.replace(old, new, 1))
    with pytest.raises(DucksealError, match=re.escape(message)):
        fleet_file.load(Path("fleet.toml"))


def test_what_the_commands_refuse():
    write_settings()
    native = ["run", "duckseal.toml", "--runtime", "native"]
    assert 'Did you mean "check"?' in refused(*native, "--replica", "chek")
    assert "--fleet needs --replica" in refused(*native, "--fleet", "fleet.toml")
    assert "docs/reference/replicas.md" in refused("fleet", "duckseal.toml", "--fleet", "other.toml")
    Path("shell.toml").write_text('data = "set"')
    assert "is a shell" in refused("fleet", "shell.toml")
    assert "an earlier release built" in refused("fleet", STORED / "3682012/deployment")


def test_only_its_own_files_are_replaced():
    write_settings()
    Path("haproxy.cfg").write_text("mine")
    assert "was not written by `duckseal fleet`" in refused("fleet", "duckseal.toml")
    assert (Path("haproxy.cfg").read_text(), list(Path().glob("*.service"))) == ("mine", [])
    Path("haproxy.cfg").unlink()
    ok("fleet", "duckseal.toml")
    Path("fleet.toml").write_text(FLEET.replace("replicas.a", "replicas.c"))
    assert "duckseal-replica-a.service is for a replica that" in run("fleet", "duckseal.toml").stderr
    assert "server c 127.0.0.1:5441" in Path("haproxy.cfg").read_text()


@pytest.fixture(scope="module", params=RUNTIMES)
def two(request, tmp_path_factory):
    with Balanced(deploy(tmp_path_factory.mktemp("fleet"), request.param), 2) as fleet:
        yield fleet


def unlock_all(fleet):
    for replica in fleet.replicas:
        replica.unlock()
    fleet.await_routed(0, 1)


def pg_isready(address):
    host, port = address.split(":")
    return subprocess.run(["pg_isready", "-q", "-t", "30", "-h", host, "-p", port], check=False).returncode


def instances_behind(fleet):
    """The balancer gives each connection to the replica that has the fewest."""
    connections = [fleet.connect("ana") for _ in range(4)]
    assert [each.execute(COUNT).fetchone() for each in connections] == [(500,)] * 4
    pinned = {Path(each.info.get_parameters()["sslrootcert"]).read_text() for each in connections}
    for each in connections:
        each.close()
    return len(pinned)


@pytest.mark.needs("haproxy", "pg_isready")
def test_only_unlocked_replicas_get_clients(two):
    def statuses():
        return [pg_isready(address) for address in (*two.addresses, two.address)]

    unlock_all(two)
    assert statuses() == [ACCEPTING, ACCEPTING, ACCEPTING]
    two.replicas[0].lock()
    two.await_routed(1)
    assert statuses() == [REJECTING, ACCEPTING, ACCEPTING]
    assert instances_behind(two) == 1
    two.replicas[1].lock()
    two.await_routed()
    assert statuses() == [REJECTING, REJECTING, NO_RESPONSE]


@pytest.mark.needs("haproxy")
@pytest.mark.parametrize("cancel", ["cancel", "cancel_safe"])
def test_a_cancel_request_reaches_the_right_replica(two, cancel):
    """The session's own replica has more connections, so the balancer gives the request to the other."""
    unlock_all(two)
    bystanders = [replica.connect("other") for replica in two.replicas]
    with ThreadPoolExecutor() as pool, two.connect("ana") as ana:
        queries = {each: pool.submit(each.execute, ENDLESS) for each in (ana, *bystanders)}

        def stop(connection, how):
            """Again and again, since a request that comes before its query does nothing."""
            wait_until(lambda: how() or wait([queries[connection]], 0.2).done, seconds=20)

        try:
            stop(ana, getattr(ana, cancel))
            assert [queries[each].done() for each in bystanders] == [False, False]
        except BaseException:
            for replica in two.replicas:
                replica.kill()
            raise
        for each in bystanders:
            stop(each, each.cancel)
            each.close()
        assert isinstance(queries[ana].exception(), psycopg.errors.QueryCanceled)
        assert ana.execute(COUNT).fetchone() == (500,)
    assert not any("cancel request" in replica.log for replica in two.replicas)


@pytest.mark.needs("haproxy")
def test_a_killed_replica_comes_back_locked_and_the_other_serves_on(two):
    unlock_all(two)
    killed, starts = two.replicas[0], two.replicas[0].starts
    with two.replicas[1].connect("ana") as survivor:
        two.kill(0)
        two.await_routed(1)
        killed.await_start(starts + 1)
        assert "the server ended with status 137. Starting it again, locked." in killed.log
        assert (two.routed(), instances_behind(two)) == ({1}, 1)
        assert survivor.execute(COUNT).fetchone() == (500,)
    unlock_all(two)
    assert killed.connect("ana").execute(COUNT).fetchone() == (500,)


@pytest.mark.needs("haproxy")
@natively
def test_clients_get_past_several_replicas_that_died_since_the_last_check(two):
    """The dead have the fewest connections, so the balancer prefers them."""
    unlock_all(two)
    balancer, *dead = free_addresses(5)
    tables = [f'[replicas.r{index}]\naddress = "{each}"\n' for index, each in enumerate([two.addresses[0], *dead])]
    write_settings()
    Path("fleet.toml").write_text(f'listen = "{balancer}"\n' + "".join(tables))
    ok("fleet", "duckseal.toml")
    config = Path("haproxy.cfg")
    config.write_text(re.sub(r"inter \d+ms", "inter 1h", config.read_text()))
    address = addresses.parse(balancer)
    with running_haproxy(Path.cwd(), balancer), ExitStack() as held:
        for _ in range(4):
            client = held.enter_context(socket.create_connection((address.host, address.port), 60))
            client.sendall(SSL_REQUEST)
            assert client.recv(1) == b"S"


@pytest.mark.needs("haproxy")
@natively
def test_a_server_that_is_killed_while_it_starts_again_is_not_given_up(two):
    killed = two.replicas[0]
    endings = killed.log.count("the server ended")
    killed.kill()
    wait_until(lambda: killed.log.count("the server ended") > endings)
    killed.kill()
    wait_until(lambda: killed.log.count("the server ended") > endings + 1 or killed.process.poll() is not None)
    killed.await_start(killed.starts + 1)
