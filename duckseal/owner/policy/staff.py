"""The entries of [admins] and [auditors].

A server knows these people by their certificates, even while it is locked. The entries name them, and taking one out
removes its holder for good.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from duckseal.base.certificates import FINGERPRINT
from duckseal.base.settings_models import SettingsModel, TablePlace, Text, matching
from duckseal.owner.policy.mistakes import Mistakes

# As in their certificates, and in the commands' names.
ADMIN, AUDITOR = OFFICES = ("admin", "auditor")


def table_of(office: str) -> str:
    """In policy.toml. A folder of that name has their certificates."""
    return f"{office}s"


class _Entry(SettingsModel):
    certificate: Annotated[Text, matching(FINGERPRINT, "Add them with `duckseal owner add-admin` or `add-auditor`.")]


@dataclass(frozen=True)
class StaffMember:
    office: str
    name: str
    certificate: str

    def __str__(self) -> str:
        return f"{self.office} {self.name}"


def read(office: str, entries: Mapping[str, object], top: TablePlace, mistakes: Mistakes) -> list[StaffMember]:
    """Without those that have a mistake."""
    place = top.table(table_of(office))
    checked = {name: mistakes.checked(_Entry, values, place.table(name)) for name, values in entries.items()}
    return [StaffMember(office, name, entry.certificate) for name, entry in checked.items() if entry]
