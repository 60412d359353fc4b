"""HOST:PORT, as an operator writes it."""

import ipaddress
import re
from dataclasses import dataclass

# The last label begins with a letter, so that a mistyped IP address does not pass for a name.
_HOST_NAME = r"(?:[a-z0-9_][a-z0-9_-]{0,62}\.){0,20}[a-z][a-z0-9_-]{0,62}\.?"


@dataclass(frozen=True)
class Address:
    """Its text has no character that means anything to a shell, systemd or HAProxy."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_wildcard(self) -> bool:
        return self.ip is not None and self.ip.is_unspecified

    @property
    def is_loopback(self) -> bool:
        return self.ip.is_loopback if self.ip else self.host == "localhost"

    def from_this_host(self) -> "Address":
        """Where to connect to a socket that is bound to this address."""
        return Address("::1" if ":" in self.host else "127.0.0.1", self.port) if self.is_wildcard else self


def parse(text: str) -> Address | None:
    """An IP address or a host's name, and a port."""
    pattern = rf"(?:([0-9.]+)|\[([0-9a-f:]+)\]|({_HOST_NAME})):([0-9]{{1,5}})"
    match = re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE)
    if not match or not 0 < int(match[4]) < 65536:
        return None
    try:
        return Address(match[3].lower() if match[3] else str(ipaddress.ip_address(match[1] or match[2])), int(match[4]))
    except ValueError:
        return None


def parse_ip(text: str) -> Address | None:
    """An address that a socket can be bound to."""
    address = parse(text)
    return address if address and address.ip else None
