"""A folder or a bucket as the value of a setting."""

from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.base.settings_models import UnquotedValueError
from duckseal.storage import locations


def location_of(setting: str, text: str, beside: Path) -> locations.Location:
    """For a model's validator. A URL may have a password, so it is not quoted."""
    try:
        return locations.parse(text, beside)
    except DucksealError as error:
        raise UnquotedValueError(f"{setting}: {error}") from None
