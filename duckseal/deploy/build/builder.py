"""`duckseal build`: a self-contained deployment folder."""

import shutil
from pathlib import Path

from duckseal.attest.measurement import SGX, Measurement
from duckseal.base import durable, toml_files
from duckseal.base.errors import DucksealError
from duckseal.deploy.build import binaries, build_record, manifest, systemd
from duckseal.deploy.build.binaries import SGX_PAL
from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.plan import gramine
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.virtual_machines import IMAGE_FILES

_OF_GRAMINE = ("duckdb.manifest", "duckdb.manifest.sgx", "duckdb.sig")
BUILT = (manifest.RUNTIME, *_OF_GRAMINE, systemd.UNIT_NAME, build_record.NAME)


def require_gramine() -> None:
    if not gramine.is_installed():
        raise DucksealError(
            f"Gramine is not on PATH, and an enclave cannot be built or measured without it. {gramine.HOW_TO_GET}\n"
            "These work without Gramine, but protect nothing from the host:\n"
            "  duckseal run duckseal.toml   runs the settings natively; the owner unlocks with --allow-unattested\n"
            "  duckseal try FILE...         encrypts files, and serves them on this machine"
        )


def _hashes(files: dict[str, Path], expected: BuildRecord | None) -> dict[str, str]:
    hashes = {name: build_record.file_hash(path) for name, path in files.items()}
    if expected is not None:
        _check_binaries(expected, hashes)
    return hashes


def _check_binaries(expected: BuildRecord, hashes: dict[str, str]) -> None:
    if differing := [name for name in sorted(hashes) if expected.binaries[name] != hashes[name]]:
        with_gramine = f" and Gramine {expected.gramine}" if expected.gramine else ""
        raise DucksealError(
            f"Your copies of these files differ from the lock file's: {', '.join(differing)}. It was built with "
            f"duckseal {expected.duckseal}{with_gramine}. Get the same versions from sources that "
            "you trust, and install them or put them in a folder given with --binaries."
        )


def _check_measurement(expected: BuildRecord, built: BuildRecord) -> None:
    if expected.measurement and built.measurement and expected.measurement != built.measurement:
        raise DucksealError(
            f"These settings and binaries give {built.measurement.name} {built.measurement}, but the lock file claims "
            f"{expected.measurement}. Do not trust that deployment; ask the operator to build it again."
        )


def _check_places(plan: Plan, folder: Path, signing_key: Path | None) -> None:
    if signing_key is not None:
        if not signing_key.is_file():
            raise DucksealError(f"The signing key {signing_key} does not exist. Run gramine-sgx-gen-private-key.")
        # A server shows its data folder to nobody.
        shown = [folder] if plan.settings.server else [folder, *plan.settings.folders]
        if any(signing_key.resolve().is_relative_to(each) for each in shown):
            raise DucksealError(f"The signing key {signing_key} would be part of the deployment. Keep it elsewhere.")
    chosen = plan.settings
    for name, place in (("spill", chosen.spill_folder(folder)), ("audit", chosen.audit_folder(folder))):
        for replaced in (folder / manifest.RUNTIME, folder / manifest.LINKS):
            if place.is_relative_to(replaced) or place.resolve().is_relative_to(replaced):
                raise DucksealError(f"The {name} folder is inside {replaced}, which a build replaces. Choose another.")
    named_audit = chosen.server.audit if chosen.server else None
    if named_audit and named_audit.resolve().is_relative_to(chosen.spill_folder(folder).resolve()):
        raise DucksealError(
            "The audit folder is inside the spill folder, which holds nothing that lasts. Choose another."
        )
    for path in map(str, filter(None, (*chosen.data, chosen.spill, named_audit))):
        if not path.isprintable():  # Its record would be refused.
            raise DucksealError(f"{path!r} has a control character or is not UTF-8. Rename it, or use a link to it.")
    if (folder / manifest.RUNTIME).exists() and not (folder / build_record.NAME).exists():
        raise DucksealError(f"{folder} has a {manifest.RUNTIME} folder that is not duckseal's. Choose another folder.")
    for name in IMAGE_FILES if chosen.vm else ():
        if (folder / name).exists() and not (folder / build_record.NAME).exists():
            raise DucksealError(f"{folder} has a file {name} that is not duckseal's. Choose another folder.")


def _move_into_place(staged: Path, folder: Path) -> None:
    was_vm = (folder / manifest.RUNTIME / "init").exists()
    shutil.rmtree(folder / manifest.RUNTIME, ignore_errors=True)
    for stale in {*BUILT, *(IMAGE_FILES if was_vm else ())} - {manifest.RUNTIME, build_record.NAME}:
        (folder / stale).unlink(missing_ok=True)
    for link in staged.glob(f"{manifest.LINKS}/*"):
        (folder / manifest.LINKS).mkdir(exist_ok=True)
        link.replace(folder / manifest.LINKS / link.name)
    for path in sorted(staged.iterdir()):
        if not (folder / path.name).is_dir():
            path.replace(folder / path.name)


def _build_enclave(
    plan: Plan, staged: Path, files: dict[str, Path], expected: BuildRecord | None, signing_key: Path | None
) -> BuildRecord:
    manifest.render(plan, staged, files)
    measured = {name: path if name == SGX_PAL else staged / manifest.RUNTIME / name for name, path in files.items()}
    hashes = _hashes(measured, expected)
    measurement = Measurement(SGX, manifest.sign(staged, signing_key, files.get(SGX_PAL))) if signing_key else None
    return BuildRecord(plan, hashes, gramine.find().version, measurement)


def _build_image(plan: Plan, staged: Path, files: dict[str, Path], expected: BuildRecord | None) -> BuildRecord:
    """The runtime folder only serves an owner's --binaries."""
    from duckseal.deploy.build.vm import image  # No other command waits for its imports.

    assert plan.settings.server is not None
    for name in (manifest.RUNTIME, "spill", *([] if plan.settings.server.audit else ["audit"])):
        (staged / name).mkdir()
    copies = {name: Path(shutil.copy(path, staged / manifest.RUNTIME / name)) for name, path in files.items()}
    hashes = _hashes(copies, expected)
    if expected is None:
        image.require_loadable(copies)
    measurement = image.write(plan, staged, copies)
    written = {name: staged / name for name in IMAGE_FILES if (staged / name).exists()}
    return BuildRecord(plan, hashes, None, measurement, _hashes(written, None))


def build(
    plan: Plan,
    folder: Path,
    signing_key: Path | None,
    expected: BuildRecord | None = None,
    own_binaries: Path | None = None,
) -> BuildRecord:
    """Replaces an earlier build in `folder`, and leaves the folder's other files alone."""
    folder = folder.resolve()
    _check_places(plan, folder, signing_key)
    files = binaries.find(plan, own_binaries, expected.binaries if expected else None)
    folder.mkdir(parents=True, exist_ok=True)
    busy = f"The deployment in {folder} is running or being built. Stop it first."
    with durable.locked(folder, busy), durable.staging_folder(folder) as staging:
        staged = staging / "deployment"
        staged.mkdir()
        if plan.settings.vm:
            built = _build_image(plan, staged, files, expected)
        else:
            built = _build_enclave(plan, staged, files, expected, signing_key)
        if expected is not None:
            _check_measurement(expected, built)
        (staged / build_record.NAME).write_text(built.text())
        if plan.settings.server:
            (staged / systemd.UNIT_NAME).write_text(systemd.unit(folder, plan))
        _move_into_place(staged, folder)
    return built


def _trusted_by_gramine(folder: Path) -> dict[str, str]:
    rendered = toml_files.parse((folder / "duckdb.manifest").read_text())
    trusted = [rendered["loader"]["entrypoint"], *rendered["sgx"]["trusted_files"]]
    return {file["uri"].removeprefix("file:"): file["sha256"] for file in trusted}


def changed_files(folder: Path, record: BuildRecord) -> list[str]:
    """Those that have lost the build's hashes. Gramine would only say "permission denied", and firmware nothing."""
    hashes = {folder / name: sha256 for name, sha256 in (record.image or _trusted_by_gramine(folder)).items()}
    return [path.name for path, sha256 in hashes.items() if not path.exists() or build_record.file_hash(path) != sha256]
