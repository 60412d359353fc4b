"""The entries of [users]."""

import datetime
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo

from duckseal.base.errors import suggest
from duckseal.base.settings_models import RefusedValueError, SettingsModel, TablePlace, Text, matching
from duckseal.owner.policy import expiries
from duckseal.owner.policy.mistakes import Mistakes

FINGERPRINT = "[0-9a-f]{64}"


def _role(value: object, info: ValidationInfo) -> str:
    roles: Collection[str] = info.context or ()
    if not isinstance(value, str) or value not in roles:
        raise RefusedValueError(suggest(value if isinstance(value, str) else "", roles))
    return value


def _expiry(value: object) -> datetime.date:
    if (expiry := expiries.parse(value)) is None:
        raise RefusedValueError(f"It takes {expiries.FORMS}.")
    return expiry


class User(SettingsModel):
    role: Annotated[str, PlainValidator(_role)]
    certificate: Annotated[Text, matching(FINGERPRINT, "Add users with `duckseal owner add-user`.")]
    expires: Annotated[datetime.date | None, PlainValidator(_expiry)] = None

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
