"""policy.toml: the dataset, who may read what of it, and which tables are resident."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import FileMistakes, SettingError
from duckseal.owner.policy import approvals, expiries, policy_file, roles, shared_settings, staff, users
from duckseal.owner.policy.approvals import Approval
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.policy_file import NAME, PolicyFile
from duckseal.owner.policy.roles import Role
from duckseal.owner.policy.shared_settings import Lease, TopLevel
from duckseal.owner.policy.staff import StaffMember
from duckseal.owner.policy.users import User
from duckseal.storage import locations
from duckseal.storage.locations import Location


@dataclass(frozen=True)
class Policy:
    folder: Path
    file: PolicyFile
    # Of the file's values, without its comments and its version.
    digest: str
    _top: TopLevel
    roles: dict[str, Role]
    # Whether a role that is missing may only be misspelt.
    may_hide_roles: bool
    # These three are without the entries that have a mistake.
    users: dict[str, User]
    # By the agreements' ids.
    approvals: dict[str, Approval]
    staff: list[StaffMember]
    # What is wrong with the file by itself, whatever the dataset holds.
    mistakes: tuple[SettingError, ...]

    @classmethod
    def load(cls, folder: Path) -> "Policy":
        """Raises at any mistake."""
        policy = cls.read(folder)
        Mistakes(folder / NAME, policy.mistakes).raise_any()
        return policy

    @classmethod
    def read(cls, folder: Path) -> "Policy":
        """Without what has a mistake. It raises only if there is no going on."""
        file, mistakes, place = PolicyFile.read(folder), Mistakes(folder / NAME), TablePlace(str(folder / NAME))
        values, version = policy_file.read_values(folder)
        if file != PolicyFile.read(folder):
            raise DucksealError(f"{folder / NAME} is being written. Try again.")
        top = shared_settings.read(values, place, folder, mistakes)
        if top is None or (mistakes.found and not file.is_recognisable):
            raise FileMistakes(mistakes.placed())
        entries = {
            name: roles.read(each, place.table("roles").table(name), mistakes, is_before_version_3=version < 3)
            for name, each in top.roles.items()
        }
        for name in roles.misnamed(entries, place.table("roles"), mistakes):
            entries[name] = None
        return cls(
            folder=folder,
            file=file,
            digest=hashlib.sha256(json.dumps(values | top.shared(), sort_keys=True, default=str).encode()).hexdigest(),
            _top=top,
            roles={name: role for name, role in entries.items() if role},
            may_hide_roles=shared_settings.has_unknown(values) or None in entries.values(),
            users=users.read(top.users, place.table("users"), top.roles, mistakes),
            approvals=approvals.read(top.agreements, folder, place.table(approvals.NAME), mistakes),
            staff=[
                *staff.read(staff.ADMIN, top.admins, place, mistakes),
                *staff.read(staff.AUDITOR, top.auditors, place, mistakes),
            ],
            mistakes=tuple(mistakes.found),
        )

    @property
    def place(self) -> TablePlace:
        return TablePlace(str(self.folder / NAME))

    @functools.cached_property
    def dataset(self) -> Location:
        return locations.parse(self._top.dataset, self.folder)

    @property
    def owner_certificate(self) -> str:
        return fingerprint_of((self.folder / "owner.crt").read_text())

    @property
    def keys(self) -> Path:
        return self.folder / self._top.keys

    @property
    def resident(self) -> list[str] | None:
        return self._top.resident

    @property
    def names(self) -> list[str]:
        return self._top.names

    @property
    def lease(self) -> Lease:
        return self._top.lease

    def keep_shared_settings(self) -> None:
        shared_settings.keep_as_last_good(self.folder, self._top)

    @functools.cached_property
    def _names_by_certificate(self) -> dict[str, str]:
        return {user.certificate: name for name, user in self.users.items()}

    def user_with(self, certificate: str) -> str | None:
        return self._names_by_certificate.get(certificate)

    def max_calls(self) -> dict[tuple[str, str], int]:
        """By role or agreement, and by query, for those that have it."""
        holders = {name: role.definitions for name, role in self.roles.items()}
        holders |= {name: approval.agreement.definitions for name, approval in self.approvals.items()}
        queries = ((name, query) for name, definitions in holders.items() for query in definitions)
        return {(role, query.name): query.max_calls for role, query in queries if query.max_calls is not None}

    def admits(self, name: str, role: str) -> bool:
        """A user in one of its roles, or a recipient of one of its agreements."""
        if approval := self.approvals.get(role):
            return name in approval.agreement.recipients and not approval.agreement.has_expired
        return name in self.users and role in self.users[name].roles and not self.has_expired(name)

    def has_expired(self, user: str) -> bool:
        return expiries.has_passed(self.users[user].expires)

    def expired(self) -> set[str]:
        return set(filter(self.has_expired, self.users))
