"""leases/INSTANCE.json: what the owner last granted an instance, and the head of its audit log at that time."""

import time
from pathlib import Path

from duckseal.owner.json_files import StoredModel, read_stored, write_stored
from duckseal.owner.protocol import Health

FOLDER = "leases"


class LeaseRecord(StoredModel):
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
    return read_stored(_path(owner_folder, instance), LeaseRecord) or LeaseRecord()


def save(owner_folder: Path, instance: str, record: LeaseRecord) -> None:
    write_stored(_path(owner_folder, instance), record)
