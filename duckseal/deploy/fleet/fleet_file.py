"""The model of fleet.toml."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from duckseal.base.settings_models import OR_AUTO, RefusedValueError, SettingsModel, UnquotedValueError, whole_number
from duckseal.deploy.plan import addresses
from duckseal.deploy.plan.addresses import Address


def _takes_ip(example: str) -> str:
    return f'It takes an IP address and a port, such as "{example}".'


def _bound_like(example: str) -> PlainValidator:
    def parse(value: object) -> Address:
        if not isinstance(value, str) or (address := addresses.parse_ip(value)) is None:
            raise RefusedValueError(_takes_ip(example))
        return address

    return PlainValidator(parse)


def _reached(value: object) -> Address:
    if not isinstance(value, str) or (address := addresses.parse(value)) is None or address.is_wildcard:
        raise RefusedValueError('It takes the host and port at which others reach it, such as "10.0.0.1:5433".')
    return address


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", name):
        raise UnquotedValueError(
            "a replica's name has up to 63 letters, digits, - and _, and begins with a letter or digit."
        )
    return name


def _by_name(tables: Any) -> Any:
    if not isinstance(tables, dict) or not tables or not all(isinstance(each, dict) for each in tables.values()):
        raise UnquotedValueError(
            "it does not list its replicas by name. Give each a table such as [replicas.a], with "
            'address = "10.0.0.1:5433".'
        )
    return tables


class _ReplicaTable(SettingsModel):
    address: Annotated[Address, PlainValidator(_reached)]
    listen: Annotated[Address, _bound_like("0.0.0.0:5433")] | None = None
    monitor: Annotated[Address, _bound_like("127.0.0.1:9433")] | None = None
    numa_node: Annotated[int, whole_number(0), OR_AUTO] | None = None

    @model_validator(mode="after")
    def _check_listen(self) -> Self:
        """A socket cannot be bound to a host's name."""
        if self.listen is None and self.address.ip is None:
            raise RefusedValueError(_takes_ip(f"0.0.0.0:{self.address.port}"), "listen")
        return self


class FleetFile(SettingsModel):
    listen: Annotated[Address, _bound_like("0.0.0.0:5432")]
    replicas: Annotated[dict[Annotated[str, AfterValidator(_name)], _ReplicaTable], BeforeValidator(_by_name)]
