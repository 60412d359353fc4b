"""The entries of [users]."""

import datetime
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import Field, PlainValidator, ValidationInfo

from duckseal.base.certificates import FINGERPRINT
from duckseal.base.errors import suggest
from duckseal.base.settings_models import RefusedValueError, SettingsModel, TablePlace, Text, matching
from duckseal.owner.policy import expiries
from duckseal.owner.policy.mistakes import Mistakes

PERSON_NAME = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}"
PERSON_NAME_ADVICE = "Use letters, digits, and any of _ . @ -"


def _roles(value: object, info: ValidationInfo) -> tuple[str, ...]:
    known: Collection[str] = info.context or ()
    listed: list[Any] = value if isinstance(value, list) and value else [value]
    for role in listed:
        if not isinstance(role, str) or role not in known:
            raise RefusedValueError(suggest(role if isinstance(role, str) else "", known))
    return tuple(dict.fromkeys(listed))


def checked_expiry(value: object) -> datetime.date:
    if (expiry := expiries.parse(value)) is None:
        raise RefusedValueError(f"It takes {expiries.FORMS}.")
    return expiry


class User(SettingsModel):
    # A connection that names none has the first.
    roles: Annotated[tuple[str, ...], PlainValidator(_roles), Field(alias="role")]
    certificate: Annotated[Text, matching(FINGERPRINT, "Add users with `duckseal owner add-user`.")]
    expires: Annotated[datetime.date | None, PlainValidator(checked_expiry)] = None

    @property
    def end(self) -> int | None:
        """In milliseconds."""
        return expiries.end_of(self.expires)


def read(
    entries: Mapping[str, object], place: TablePlace, roles: Collection[str], mistakes: Mistakes
) -> dict[str, User]:
    """Without those that have a mistake. Nothing tells which of two entries with one certificate is meant."""
    checked = {name: mistakes.checked(User, values, place.table(name), roles) for name, values in entries.items()}
    users = {name: user for name, user in checked.items() if user}
    counts = Counter(user.certificate for user in users.values())
    twins = {name for name, user in users.items() if counts[user.certificate] > 1}
    for name in twins:
        problem = "another user has the same certificate. Add each with `duckseal owner add-user`."
        mistakes.add(place.table(name).fault("certificate", problem))
    return {name: user for name, user in users.items() if name not in twins}
