"""The model of trust.toml."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from duckseal.attest.identifiers import ANY_PLATFORM, NO_ADVISORY, check_advisories, check_ppid
from duckseal.attest.measurement import Measurement
from duckseal.attest.pins import AmdTcb, check_firmware
from duckseal.base import settings_models
from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import OR_AUTO, RefusedValueError, SettingsModel, Text, Texts, takes, whole_number
from duckseal.base.toml_files import TomlFile

_TAKES_ADVISORIES = f'It takes ids such as ["INTEL-SA-00615"], or ["{NO_ADVISORY}"].'
_TAKES_PLATFORMS = f'It takes a list of PPIDs, each of 32 hex digits, or "{ANY_PLATFORM}".'


def _as_written(texts: list[str], parse: Callable[[str], object]) -> list[str]:
    try:
        return [str(parse(text)) for text in texts]
    except DucksealError as error:
        raise RefusedValueError(str(error)) from None


def _measurements(texts: list[str]) -> list[str]:
    return _as_written(texts, Measurement.parse)


def _mrenclave(text: str) -> str:
    return text and _measurements([text])[0]


def _firmware(texts: list[str]) -> list[str]:
    return _as_written(texts, check_firmware)


def _least_tcbs(texts: list[str]) -> list[str]:
    written = _as_written(texts, AmdTcb.parse)
    if len({AmdTcb.parse(text).product for text in written}) < len(written):
        raise RefusedValueError("It takes one for each product.")
    return written


def _advisories(texts: list[str]) -> list[str]:
    # An empty list reads as "no advisory", so it must not pass for a file without pins.
    with suppress(DucksealError):
        if texts:
            return list(check_advisories(texts))
    raise RefusedValueError(_TAKES_ADVISORIES)


def _platforms(texts: list[str]) -> list[str]:
    # An empty list reads as "no platform", so it must not come to mean "any".
    with suppress(DucksealError):
        if texts:
            return texts if texts == [ANY_PLATFORM] else list(map(check_ppid, texts))
    raise RefusedValueError(_TAKES_PLATFORMS)


class TrustFile(SettingsModel):
    mrenclave: Annotated[Text, AfterValidator(_mrenclave)] = ""
    also_mrenclaves: Annotated[Texts, AfterValidator(_measurements)] = Field(default_factory=list)
    vm_measurements: Annotated[Texts, AfterValidator(_measurements)] = Field(default_factory=list)
    tdx_firmware: Annotated[Texts, AfterValidator(_firmware)] = Field(default_factory=list)
    least_tcb: Annotated[Texts, AfterValidator(_least_tcbs)] = Field(default_factory=list)
    allow_tcb: Texts = Field(default_factory=list)
    allow_advisories: Annotated[Texts, takes(_TAKES_ADVISORIES), AfterValidator(_advisories)] = Field(
        default_factory=list
    )
    platforms: Annotated[Texts, takes(_TAKES_PLATFORMS), AfterValidator(_platforms)] = Field(default_factory=list)
    # `minimum` reads it, and passes over a value that is no number.
    min_evaluation: Annotated[int, whole_number(0), OR_AUTO] = 0


def load(path: Path, only: tuple[str, ...] | None = None, without: tuple[str, ...] = ()) -> TrustFile:
    """A mistake in a setting that is not asked for goes unseen."""
    file = TomlFile.read(path)
    wanted = {
        name: value for name, value in file.values.items() if (only is None or name in only) and name not in without
    }
    return settings_models.validate(TrustFile, dataclasses.replace(file, values=wanted))
