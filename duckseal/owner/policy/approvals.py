"""The entries of [agreements], and the copies of their files in the owner's folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import SettingsModel, TablePlace, Texts, whole_number
from duckseal.owner.policy.agreement_file import ID_PATTERN, Agreement
from duckseal.owner.policy.mistakes import Mistakes

# Of the policy's table, and of the folder.
NAME = "agreements"


class Consent(SettingsModel):
    """What the owner was shown of the dataset, which the agreement's file does not say."""

    # The column keys that it may use.
    keys: Texts = Field(default_factory=list)
    revision: Annotated[int, whole_number()]


@dataclass(frozen=True)
class Approval:
    agreement: Agreement
    consent: Consent


def copy_in(folder: Path, agreement_id: str) -> Path:
    return folder / NAME / f"{agreement_id}.toml"


def _agreement(folder: Path, agreement_id: str, place: TablePlace) -> Agreement:
    if not re.fullmatch(ID_PATTERN, agreement_id):
        raise place.fault(agreement_id, "that is no agreement's id. Add agreements with `duckseal owner approve`.")
    path = copy_in(folder, agreement_id)
    try:
        if (agreement := Agreement.load(path)).id == agreement_id:
            return agreement
    except (DucksealError, OSError):
        pass
    problem = f"{path} is missing or has been changed, so it grants nothing. Approve the original file again."
    raise place.fault(agreement_id, problem)


def read(entries: Mapping[str, object], folder: Path, place: TablePlace, mistakes: Mistakes) -> dict[str, Approval]:
    """Without those that have a mistake."""
    found = {}
    for agreement_id, values in entries.items():
        with mistakes.noting():
            if consent := mistakes.checked(Consent, values, place.table(agreement_id)):
                found[agreement_id] = Approval(_agreement(folder, agreement_id, place), consent)
    return found
