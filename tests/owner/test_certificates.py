"""One connection string for every instance that the owner has attested."""

import datetime
import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cryptography import x509

from duckseal.attest import endpoint
from duckseal.owner import protocol
from duckseal.owner.servers_ca import ServersCa
from tests.harness.commands import ok, refused, run
from tests.harness.owner_service import Service, connect, connect_once_ready, conninfo, kill
from tests.harness.queries import one


def shown_certificate(server):
    context = ssl.create_default_context(cafile=server.owner / "servers.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with endpoint.open_tls(*endpoint.split_address(server.address), context, "127.0.0.1") as tls:
        return x509.load_der_x509_certificate(tls.getpeercert(binary_form=True))


def test_it_is_short_lived_and_has_only_the_given_addresses_and_the_policys_names(fresh):
    fresh.edit_policy("names = []", 'names = ["DB.example.com"]')
    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        connect(fresh, "ana")
    with Service(fresh):
        connect_once_ready(fresh, "ana")
        certificate = shown_certificate(fresh)
        assert certificate.not_valid_after_utc < datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=61)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        assert [str(name.value) for name in names] == ["127.0.0.1", "db.example.com"]
        assert one(connect(fresh, "ana", host="db.example.com", hostaddr="127.0.0.1"), "SELECT 1") == 1
        with pytest.raises(psycopg.OperationalError, match="does not match host name"):
            connect(fresh, "ana", host="other.example.com", hostaddr="127.0.0.1")
        fresh.edit_policy("DB.example.com", "other.example.com")
        connect_once_ready(fresh, "ana", host="other.example.com", hostaddr="127.0.0.1")


def test_the_strings_of_attest_outlast_a_restart_and_analysts_still_attest(fresh):
    with Service(fresh) as service:
        service.await_line("unlocked instance")
        identity = ["--identity", fresh.owner / "users/ana", *fresh.options]
        printed = ok("attest", fresh.address, *identity)
        lasting, pinned = (re.search(pattern, printed)[1] for pattern in ("psycopg: +(.*)", "pinned: +psql '(.*)'"))
        assert one(psycopg.connect(pinned), "SELECT 1") == 1
        kill(fresh)
        service.await_line("unlocked instance", 2)
        assert one(psycopg.connect(lasting), "SELECT 1") == 1
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            psycopg.connect(pinned)
        assert "500" in ok("sql", "--server", fresh.address, *identity, "-c", "SELECT count(*) FROM people")
        by_another_name = run("attest", fresh.address.replace("127.0.0.1", "localhost"), *identity)
        assert "adds localhost to `names`" in by_another_name.stderr
        assert "MRENCLAVE" in refused("attest", fresh.address, *identity, "--mrenclave", "cd" * 32)


def test_a_users_certificate_does_not_pass_as_a_servers(fresh):
    """Not even that of a user who is named as the host is."""
    fresh.add_user("localhost", "analyst")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(fresh.owner / "users/localhost/user.crt", fresh.owner / "users/localhost/user.key")

    def pose(listener):
        with listener.accept()[0] as caller:
            caller.recv(8)
            caller.sendall(b"S")
            context.wrap_socket(caller, server_side=True)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(pose, listener)
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            connect(fresh, "ana", f"localhost:{listener.getsockname()[1]}", hostaddr="127.0.0.1")


def test_a_server_takes_no_certificate_for_another_key(fresh):
    first = endpoint.look_at(fresh.address)
    kill(fresh)
    fresh.await_line("listening on")
    certificate = ServersCa(fresh.owner).certify(first, ["127.0.0.1"], 300)
    with protocol.call(endpoint.look_at(fresh.address), fresh.owner) as line:
        challenge = line.watch().challenge
        with pytest.raises(protocol.Refused, match="for another instance"):
            line.renew(challenge, 300, 10, certificate)


def test_users_from_before_the_ca_get_it_when_the_service_starts(fresh):
    for path in (*fresh.owner.glob("servers.*"), *fresh.owner.glob("users/*/servers.crt")):
        path.unlink()
    with Service(fresh) as service:
        assert "now in their folders: ana, hr, other" in service.log
        connect_once_ready(fresh, "hr")
        if shutil.which("psql"):
            command = ["psql", "-XAtc", "SELECT count(*) FROM people", conninfo(fresh, "hr")]
            assert subprocess.check_output(command, text=True) == "500\n"
    assert (fresh.owner / "servers.key").stat().st_mode & 0o777 == 0o600
