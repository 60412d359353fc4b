"""`duckseal build`: a self-contained deployment folder."""

import shutil
import tomllib
from pathlib import Path

from duckseal import durable
from duckseal.deploy import gramine, lock, manifest, systemd
from duckseal.deploy.lock import Lock
from duckseal.deploy.plan import Plan
from duckseal.errors import DucksealError

# Measured too, but loaded from Gramine's installation.
SGX_PAL = "libpal.so"
BUILT = (manifest.RUNTIME, "duckdb.manifest", "duckdb.manifest.sgx", "duckdb.sig", systemd.UNIT_NAME, lock.NAME)


def _check_against(expected: Lock, built: Lock) -> None:
    names = sorted({*expected.binaries, *built.binaries})
    if differing := [name for name in names if expected.binaries.get(name) != built.binaries.get(name)]:
        raise DucksealError(
            f"Your copies of these files differ from the lock file's: {', '.join(differing)}. It was built with "
            f"duckseal {expected.duckseal} and Gramine {expected.gramine}. Get the same versions from sources that "
            "you trust, and install them or put them in a folder given with --binaries."
        )
    if expected.mrenclave and built.mrenclave and expected.mrenclave != built.mrenclave:
        raise DucksealError(
            f"These settings and binaries give MRENCLAVE {built.mrenclave}, but the lock file claims "
            f"{expected.mrenclave}. Do not trust that deployment; ask the operator to build it again."
        )


def build(
    plan: Plan, folder: Path, signing_key: Path | None, expected: Lock | None = None, own_binaries: Path | None = None
) -> Lock:
    """Replaces an earlier build in `folder`, and leaves the folder's other files alone."""
    folder = folder.resolve()
    if signing_key is not None:
        if not signing_key.is_file():
            raise DucksealError(f"The signing key {signing_key} does not exist. Run gramine-sgx-gen-private-key.")
        if any(signing_key.resolve().is_relative_to(shown) for shown in (folder, *plan.settings.data)):
            raise DucksealError(f"The signing key {signing_key} would be part of the deployment. Keep it elsewhere.")
    if (folder / manifest.RUNTIME).exists() and not (folder / lock.NAME).exists():
        raise DucksealError(f"{folder} has a {manifest.RUNTIME} folder that is not duckseal's. Choose another folder.")

    binaries = manifest.binaries_for(plan)
    if own_binaries is not None:
        if not own_binaries.is_dir():
            raise DucksealError(f"The folder {own_binaries} does not exist. Check the path.")
        binaries |= {name: own_binaries / name for name in binaries if (own_binaries / name).is_file()}
    folder.mkdir(parents=True, exist_ok=True)
    busy = f"The deployment in {folder} is running or being built. Stop it first."
    with durable.locked(folder, busy), durable.staging_folder(folder) as staging:
        staged = staging / "deployment"
        staged.mkdir()
        manifest.render(plan, staged, binaries)
        hashes = {name: lock.file_hash(staged / manifest.RUNTIME / name) for name in binaries}
        if gramine.find().sgx_pal.exists():
            hashes[SGX_PAL] = lock.file_hash(gramine.find().sgx_pal)
        built = Lock(plan, hashes, gramine.find().version, manifest.sign(staged, signing_key) if signing_key else None)
        if expected is not None:
            _check_against(expected, built)
        (staged / lock.NAME).write_text(built.text())
        if plan.settings.server:
            (staged / systemd.UNIT_NAME).write_text(systemd.unit(folder, plan))

        shutil.rmtree(folder / manifest.RUNTIME, ignore_errors=True)
        for stale in set(BUILT) - {manifest.RUNTIME, lock.NAME}:
            (folder / stale).unlink(missing_ok=True)
        for path in sorted(staged.iterdir()):
            if not (folder / path.name).is_dir():
                path.replace(folder / path.name)
    return built


def changed_files(folder: Path) -> list[str]:
    """The trusted files that no longer have the hashes in the manifest. Gramine would only say "permission denied"."""
    rendered = tomllib.loads((folder / "duckdb.manifest").read_text())
    trusted = [rendered["loader"]["entrypoint"], *rendered["sgx"]["trusted_files"]]
    hashes = {folder / file["uri"].removeprefix("file:"): file["sha256"] for file in trusted}
    return [path.name for path, sha256 in hashes.items() if not path.exists() or lock.file_hash(path) != sha256]
