"""An agreement: the TOML file that the parties of a clean room pass round. It may come from an adversary."""

import datetime
import hashlib
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from duckseal.base.certificates import FINGERPRINT
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import shown_name
from duckseal.base.settings_models import (
    RefusedValueError,
    SettingsModel,
    TablePlace,
    Text,
    UnquotedValueError,
    matching,
    whole_number,
)
from duckseal.base.toml_files import FileMistakes, TomlFile
from duckseal.dataset.names import TABLE_NAME, fold
from duckseal.deploy.plan import party_names
from duckseal.owner.policy import definitions, expiries, users
from duckseal.owner.policy.definitions import Definition
from duckseal.owner.policy.mistakes import Mistakes

NAME_PATTERN = "[a-z][a-z0-9_]{0,31}"
# As in duckdb-ext/server/custody/agreement.cpp.
_ID_DIGITS = 24
ID_PATTERN = f"{NAME_PATTERN}_[0-9a-f]{{{_ID_DIGITS}}}"
_LARGEST_FILE = 256 * 1024
_MOST_DEFINITIONS = 100
_FROM_OFFER = "That party's `duckseal owner offer` writes it."


def plain_fingerprint(value: object) -> str | None:
    """OpenSSL writes one in capitals, with colons."""
    text = value.replace(":", "").strip().lower() if isinstance(value, str) else ""
    return text if re.fullmatch(FINGERPRINT, text) else None


def _fingerprint(advice: str) -> PlainValidator:
    def read(value: object) -> str:
        if (text := plain_fingerprint(value)) is None:
            raise RefusedValueError(f"It takes a certificate's fingerprint, which is 64 hex digits. {advice}")
        return text

    return PlainValidator(read)


def _naming(what: str, pattern: str, advice: str) -> AfterValidator:
    def require(name: str) -> str:
        if not re.fullmatch(pattern, name) or not name.isprintable():
            raise UnquotedValueError(f"{shown_name(name)} cannot name {what}. {advice}")
        return name

    return AfterValidator(require)


_TableName = Annotated[str, _naming("a table", TABLE_NAME, "Write it as the dataset has it.")]
_ColumnName = Annotated[str, _naming("a column", ".+", "Rename the column.")]


class AgreedParty(SettingsModel):
    certificate: Annotated[str, _fingerprint(_FROM_OFFER)]
    # By table: the columns that the SQL sees, with their types.
    tables: dict[_TableName, dict[_ColumnName, Text]]
    revision: Annotated[int, whole_number(1, 2**53)] | None = None
    # By table: of its rows at that revision.
    digests: dict[str, Annotated[Text, matching(FINGERPRINT, _FROM_OFFER)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.tables or not all(self.tables.values()):
            raise UnquotedValueError(f"it needs one or more tables, each with columns. {_FROM_OFFER}", "tables")
        for names in (list(self.tables), *map(list, self.tables.values())):
            if len(set(map(fold, names))) < len(names):
                raise UnquotedValueError("two tables or columns differ only in case. Take one out.", "tables")
        if self.digests.keys() != (self.tables.keys() if self.revision else set()):
            raise UnquotedValueError(
                "a pin is a revision and a digest of each table, since a party could give any rows that number. Have "
                "that party run `duckseal owner offer` with --pin.",
                "revision" if self.revision else "digests",
            )
        return self


class AgreementSettings(SettingsModel):
    name: Annotated[Text, matching(NAME_PATTERN, "It takes a small letter, then up to 31 small letters, digits or _.")]
    expires: Annotated[datetime.date, PlainValidator(users.checked_expiry)]
    parties: dict[Annotated[str, AfterValidator(party_names.checked)], AgreedParty] = Field(default_factory=dict)
    recipients: dict[
        Annotated[str, _naming("a recipient", users.PERSON_NAME, users.PERSON_NAME_ADVICE)],
        Annotated[str, _fingerprint("The recipient's `duckseal identity show` prints it.")],
    ] = Field(default_factory=dict)
    # Each entry is checked by itself.
    views: dict[str, object] = Field(default_factory=dict)
    queries: dict[str, object] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= len(self.parties) <= party_names.MOST_PARTIES:
            problem = f"it needs 1 to {party_names.MOST_PARTIES} parties. Each adds itself with `duckseal owner offer`."
            raise UnquotedValueError(problem, "parties")
        if len({party.certificate for party in self.parties.values()}) < len(self.parties):
            raise UnquotedValueError("two parties have one certificate. Have each offer its own part.", "parties")
        if not self.recipients:
            raise UnquotedValueError('it has no recipient. Under [recipients], add NAME = "FINGERPRINT".', "recipients")
        if len(set(self.recipients.values())) < len(self.recipients):
            raise UnquotedValueError("two recipients have one certificate. Take one out.", "recipients")
        if not 1 <= len(self.views) + len(self.queries) <= _MOST_DEFINITIONS:
            problem = f"it needs 1 to {_MOST_DEFINITIONS} views or queries, such as [queries.NAME] with its sql."
            raise UnquotedValueError(problem, "queries")
        return self


def _require_visible(definition: Definition) -> None:
    """Those who approve it go by what a terminal shows them."""
    for place, character in enumerate(definition.sql):
        if character not in "\n\t" and unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp"):
            code = ord(character)
            problem = f"it has the invisible character U+{code:04X}. Take that out, or write chr({code}) for it."
            raise definition.fault(problem, len(definition.sql[:place].encode()))


@dataclass(frozen=True)
class Agreement:
    """Two are equal if their files are."""

    content: bytes = field(repr=False)
    path: Path = field(compare=False)
    name: str = field(compare=False)
    expires: datetime.date = field(compare=False)
    # In the order of their names.
    parties: dict[str, AgreedParty] = field(compare=False)
    # Their certificates by their names.
    recipients: dict[str, str] = field(compare=False)
    definitions: list[Definition] = field(compare=False)

    @classmethod
    def load(cls, path: Path) -> "Agreement":
        """Raises with all the mistakes that it has whatever its SQL means."""
        content = read_content(path)
        mistakes, place = Mistakes(path), TablePlace(str(path))
        settings = mistakes.checked(AgreementSettings, TomlFile.of(path, content).values, place)
        if settings is None:
            raise FileMistakes(mistakes.placed())
        defined = [
            *definitions.views(settings.views, place.table("views"), mistakes, has_frozen_clock=False),
            *definitions.queries(settings.queries, place.table("queries"), mistakes),
        ]
        for definition in defined:
            with mistakes.noting():
                _require_visible(definition)
        mistakes.raise_any()
        parties = dict(sorted(settings.parties.items()))
        return cls(content, path, settings.name, settings.expires, parties, settings.recipients, defined)

    @property
    def file_hash(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def id(self) -> str:
        """It is also the role with which recipients connect."""
        text = self.file_hash + "".join(party.certificate for party in self.parties.values())
        return f"{self.name}_{hashlib.sha256(text.encode()).hexdigest()[:_ID_DIGITS]}"

    @property
    def place(self) -> TablePlace:
        return TablePlace(str(self.path))

    @property
    def has_expired(self) -> bool:
        return expiries.has_passed(self.expires)

    def party_with(self, certificate: str) -> str:
        for name, party in self.parties.items():
            if party.certificate == certificate:
                return name
        raise DucksealError(
            f"No party of {self.path} has your certificate, so it reads none of your data. Check --folder, or add "
            "your part with `duckseal owner offer`."
        )


def read_content(path: Path) -> bytes:
    if not path.exists():
        raise DucksealError(f"{path} does not exist. Check the path.")
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise DucksealError(f"{path} is not an agreement, which is a TOML file of at most 256 KiB. Check the path.")
    return path.read_bytes()


def chosen_role(role: str | None, agreement: Path | None) -> str | None:
    """What a client asks a server for."""
    if role is not None and agreement is not None:
        raise DucksealError("An agreement takes the place of a role. Give one of the two.")
    return role if agreement is None else Agreement.load(agreement).id
