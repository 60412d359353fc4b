"""HAProxy's configuration for a fleet."""

from duckseal.deploy.fleet.replicas import Fleet
from duckseal.deploy.plan.settings import ServerSettings
from duckseal.deploy.run import readiness

NAME = "haproxy.cfg"
# HAProxy counts milliseconds in 31 bits.
_LONGEST_TIMEOUT = (2**31 - 1) // 1000
# Handshakes, cancel requests, and clients that a full replica is turning away.
_SPARE_CONNECTIONS = 256


def _silence_allowed(server: ServerSettings) -> str:
    """Longer than the server's own limits, so that it is the server that ends a session, and says why."""
    return f"{min(max(server.idle_seconds, server.query_seconds) + 60, _LONGEST_TIMEOUT)}s"


def config(fleet: Fleet, server: ServerSettings) -> str:
    servers = "".join(f"    server {replica.name} {replica.address}\n" for replica in fleet.replicas)
    return f"""\
global
    maxconn {len(fleet.replicas) * server.max_connections + _SPARE_CONNECTIONS}

defaults
    # TLS ends inside the enclaves. HAProxy has no key and sees only ciphertext.
    mode tcp

listen duckseal
    bind {fleet.listen}
    balance leastconn

    # A connection that a replica does not accept goes to another at once. That replica is down until its next good
    # check, or retries would go back and forth between two dead ones, which have the fewest connections.
    default-server observe layer4 error-limit 1 on-error mark-down
    retries {max(3, len(fleet.replicas))}
    option redispatch 1
    timeout connect 2s

    # Longer than the server's idle_seconds and query_seconds. Keep-alives find the peers that have vanished.
    timeout client {_silence_allowed(server)}
    timeout server {_silence_allowed(server)}
    timeout client-fin 30s
    option tcpka

    # A PostgreSQL startup message. A ready replica asks for a certificate, and a locked one answers 57P03.
    option tcp-check
    tcp-check connect linger
    tcp-check send-binary {readiness.QUESTION.hex()}
    tcp-check expect string {readiness.READY_ANSWER}
    timeout check 5s

    # A killed replica is marked down before it is back, locked. One that is down may be draining, so its sessions
    # are left alone. A name that does not resolve takes out only its own replica.
    default-server check inter 400ms fastinter 100ms downinter 200ms fall 2 rise 1 init-addr libc,none
{servers}"""
