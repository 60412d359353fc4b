"""leases/INSTANCE.json: what the owner last granted an instance, and the head of its audit log at that time."""

import dataclasses
import time
from dataclasses import dataclass
from pathlib import Path

from duckseal.owner.json_files import read_versioned, write_versioned
from duckseal.owner.protocol import Health

FOLDER = "leases"


@dataclass
class LeaseRecord:
    # By the owner's clock, like `heard`.
    renewed: float = 0
    seconds: int = 0
    statements: int = 0
    # The latest revision of the dataset that all of its roles are known to have reached.
    dataset: int | None = None
    # When it reported this head.
    heard: float = 0
    audit_records: int = 0
    audit_hash: str = ""

    @property
    def ends(self) -> float:
        return self.renewed + self.seconds

    @property
    def is_running(self) -> bool:
        return time.time() < self.ends

    def take_in(self, health: Health) -> None:
        if health.state == "locked":
            self.dataset = None
        elif health.is_whole or self.dataset is None:
            self.dataset = health.dataset
        elif health.views and health.reached is not None:  # With frequent appends, some view is always loading.
            self.dataset = health.reached
        if health.audit_records and health.audit_hash and health.audit_records > self.audit_records:
            self.heard, self.audit_records, self.audit_hash = time.time(), health.audit_records, health.audit_hash


def _path(owner_folder: Path, instance: str) -> Path:
    return owner_folder / FOLDER / f"{instance}.json"


def load(owner_folder: Path, instance: str) -> LeaseRecord:
    values = read_versioned(_path(owner_folder, instance)) or {}
    return LeaseRecord(
        **{each.name: values[each.name] for each in dataclasses.fields(LeaseRecord) if each.name in values}
    )


def save(owner_folder: Path, instance: str, record: LeaseRecord) -> None:
    write_versioned(_path(owner_folder, instance), dataclasses.asdict(record))
