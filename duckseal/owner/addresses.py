"""The addresses of servers, as an owner writes them."""

import socket

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError
from duckseal.owner.policy.shared_settings import is_host_name


def host_of(address: str) -> str:
    host, _ = endpoint.split_address(address)
    if not is_host_name(host):
        raise DucksealError(f'"{host}" is not a host name or an IP address. Write a name in its ASCII form.')
    return host


def resolve(address: str) -> set[str]:
    host, port = endpoint.split_address(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise DucksealError(f"Cannot look up {host}: {error}. Check the name.") from None
    return {endpoint.join_address(str(each[4][0]), port) for each in found}
