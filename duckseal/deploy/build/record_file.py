"""The model of duckseal.lock.

The file comes from the operator, who is the owner's adversary. Every field is checked for its form and its range before
anything is printed, opened or built from it.
"""

import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from duckseal.attest.measurement import SHA384, SNP
from duckseal.base.settings_models import (
    Flag,
    RefusedValueError,
    SettingsModel,
    Text,
    matching,
    takes,
    whole_number,
)
from duckseal.base.sizes import GIB, MIB
from duckseal.deploy.plan.planner import enclave_size_for
from duckseal.deploy.plan.settings_file import SettingsFile
from duckseal.storage import locations

BUILD_AGAIN = "`duckseal build` does not write that; ask the operator to build again."
# Far beyond any real deployment. Signing takes time in proportion to them.
_LARGEST_ENCLAVE = 2048 * GIB
_MOST_THREADS = 20_000
_SHA256 = "[0-9a-f]{64}"
_Version = Annotated[Text, matching(r"[\w.+~-]{1,64}", f"It takes a version. {BUILD_AGAIN}")]
_FileHash = Annotated[Text, matching(_SHA256, f"It takes a SHA-256 in hex. {BUILD_AGAIN}")]


def is_library(name: str) -> bool:
    return re.fullmatch(r"(lib|ld-linux)[\w+.-]{0,100}\.so(\.[0-9]+)*", name, re.ASCII) is not None


def _is_plain_and_absolute(path: object) -> bool:
    is_plain = isinstance(path, str) and path.isprintable() and len(path) < 4096
    return is_plain and (str(path).startswith("/") or locations.is_url(str(path)))


def _require_whole(values: dict[str, Any], *table: str) -> None:
    for name in ("data", "spill", "audit"):
        paths = values.get(name, [])
        if not all(map(_is_plain_and_absolute, paths if isinstance(paths, list) else [paths])):
            raise RefusedValueError(f"It takes absolute paths without control characters. {BUILD_AGAIN}", *table, name)
    if "owner" in values and not str(values["owner"]).startswith("-----BEGIN"):
        raise RefusedValueError(f"It takes the certificate itself. {BUILD_AGAIN}", *table, "owner")


class _RecordedSettings(SettingsFile):
    """Unlike duckseal.toml, a record leaves nothing to be worked out, and refers to no file of its reader's."""

    @model_validator(mode="before")
    @classmethod
    def _check_paths(cls, values: Any) -> Any:
        """Before any of them is followed."""
        if not isinstance(values, dict):
            return values
        _require_whole(values)
        if isinstance(parties := values.get("parties"), dict):
            for name, party in parties.items():
                _require_whole(party if isinstance(party, dict) else {}, "parties", name)
        return values

    @model_validator(mode="after")
    def _check_figures(self) -> Self:
        of_server: tuple[str, ...] = ("max_roles", "max_connections") if self.is_server else ()
        of_server += ("cpu_type",) if self.vm == SNP else ()
        for name in ("kind", "memory", "threads", "allocator", "numa_node", "edmm", *of_server):
            if getattr(self, name) is None:
                raise RefusedValueError(BUILD_AGAIN, name)
        if (self.threads or 0) > _MOST_THREADS:
            raise RefusedValueError(f"It can be at most {_MOST_THREADS:,}.", "threads")
        if (self.memory or 0) > _LARGEST_ENCLAVE:
            raise RefusedValueError("It can be at most 2T.", "memory")
        return self


class _RecordedPlan(SettingsModel):
    enclave_size: Annotated[int, whole_number()]
    memory_limit: Annotated[int, whole_number(MIB)]
    threads: Annotated[int, whole_number(1, _MOST_THREADS)]
    async_threads: Annotated[int, whole_number(0, _MOST_THREADS)]
    max_threads: Annotated[int, whole_number(1, _MOST_THREADS)]
    preheat: Flag = False
    cpus: Annotated[list[Annotated[int, Field(ge=0, lt=_MOST_THREADS)]], takes("It takes a list of CPUs' numbers.")]


class RecordFile(SettingsModel):
    duckseal: _Version
    gramine: _Version | None = None
    measurement: Annotated[Text, matching(f"tdx:{SHA384}:{SHA384}|snp:{SHA384}", BUILD_AGAIN)] | None = None
    mrenclave: Annotated[Text, matching(_SHA256, f"It takes 64 hex digits. {BUILD_AGAIN}")] | None = None
    settings: _RecordedSettings
    plan: _RecordedPlan
    binaries: dict[str, _FileHash]
    image: dict[Annotated[str, matching(r"[a-z][a-z.]{0,20}", BUILD_AGAIN)], _FileHash] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        vm = self.settings.vm
        for name, fits in (
            ("gramine", (self.gramine is None) == bool(vm)),
            ("mrenclave", not (vm and self.mrenclave)),
            ("measurement", (self.measurement and self.measurement.partition(":")[0]) == vm),
            ("image", bool(self.image) == bool(vm)),
        ):
            if not fits:
                raise RefusedValueError(f"That does not go with the settings. {BUILD_AGAIN}", name)
        return self

    @model_validator(mode="after")
    def _check_plan_against_settings(self) -> Self:
        plan, memory = self.plan, self.settings.memory or 0
        needed_threads = plan.threads + plan.async_threads + (self.settings.max_connections or 0)
        for name, fits in (
            ("enclave_size", plan.enclave_size == enclave_size_for(memory)),
            ("memory_limit", plan.memory_limit <= memory),
            ("max_threads", plan.max_threads >= needed_threads),
        ):
            if not fits:
                raise RefusedValueError(f"That does not go with the settings. {BUILD_AGAIN}", "plan", name)
        if plan.preheat and self.settings.edmm:
            raise RefusedValueError(f"Gramine refuses that with EDMM. {BUILD_AGAIN}", "plan", "preheat")
        return self
