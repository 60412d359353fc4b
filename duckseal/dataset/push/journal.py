"""What a push says beforehand, at the destination, of the files that it will add and remove.

Once the catalog is swapped, nothing else tells that the old files were the dataset's. So a push that follows a killed
one reads here which files are its to remove. The host could forge it, but can delete its own files anyway.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import PurePosixPath

from duckseal.base.errors import DucksealError
from duckseal.dataset.change import STAGING
from duckseal.dataset.journals import is_data

_SUFFIX = ".push"
_VERSION = 1


def name_for(digest: str) -> PurePosixPath:
    return PurePosixPath(STAGING, digest + _SUFFIX)


def is_journal(name: PurePosixPath) -> bool:
    return name.parent == PurePosixPath(STAGING) and name.suffix == _SUFFIX


def dataset_hash(dataset_id: str) -> str:
    return hashlib.sha256(dataset_id.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class PushJournal:
    # From `dataset_hash`.
    dataset: str
    revision: int
    paths: frozenset[PurePosixPath]

    def to_bytes(self) -> bytes:
        paths = sorted(map(str, self.paths))
        document = {"version": _VERSION, "dataset": self.dataset, "revision": self.revision, "paths": paths}
        return json.dumps(document).encode()

    @classmethod
    def parse(cls, content: bytes, where: str) -> "PushJournal":
        try:
            values = json.loads(content)
            if values["version"] != _VERSION:
                raise DucksealError(f"{where} was written by a later release. Upgrade duckseal.")
            paths = (PurePosixPath(path) for path in values["paths"] if "\0" not in path)
            return cls(str(values["dataset"]), int(values["revision"]), frozenset(filter(is_data, paths)))
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise DucksealError(f"{where} is damaged. Delete it there, and push again.") from None
