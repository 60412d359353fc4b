"""Where the tests' datasets are: in folders, or with --in-bucket in a bucket of MinIO on loopback.

A test names a dataset by a path either way. In the bucket its objects have that path, made absolute, as their prefix.
"""

import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

from duckseal.base import durable
from duckseal.dataset import catalog
from duckseal.storage import bucket, locations
from duckseal.storage.gateway.process import CACHE
from scripts.loopback.s3_server import BUCKET
from tests.harness.options import IN_BUCKET


def _key(path):
    return "/".join(Path(path).absolute().parts[1:])


def at(path):
    """What a user would type for it."""
    return f"s3://{BUCKET}/{_key(path)}" if IN_BUCKET else path


def located(path):
    """What duckseal's own functions take for it."""
    return locations.parse(at(path))


def reachable(path):
    """For `data` of `duckseal.connect`. SQL may name any folder, but only those URLs that were given beforehand."""
    return [at(path)] if IN_BUCKET else []


def _download(store, folders):
    contents = {found.key: store.get(found.key)[1] for folder in folders for found in store.below(_key(folder))}
    for key, content in contents.items():
        Path("/", key).parent.mkdir(parents=True, exist_ok=True)
        Path("/", key).write_bytes(content)
    return contents


def _upload_changes(store, folders, before):
    now = {_key(path): path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()}
    store.delete(sorted(before.keys() - now.keys()))
    # An owner's service may be watching, and should not find a catalog whose files are still on their way.
    for key in sorted(now, key=lambda key: key.endswith(catalog.NAME)):
        if now[key] != before.get(key):
            store.put(key, now[key])


@contextmanager
def on_disk(*folders):
    """For a block that makes, reads or changes stored files by their paths. It cannot run duckseal on them.

    The folders exist only within the block, so that no command can take them for the dataset.
    """
    if not IN_BUCKET:
        yield
        return
    assert not any(Path(folder).exists() for folder in folders), "it was written past the bucket"
    store = bucket.named("s3", BUCKET)
    new_parents = [parent for folder in folders for parent in Path(folder).parents if not parent.exists()]
    before = _download(store, folders)
    try:
        yield
    finally:
        _upload_changes(store, folders, before)
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for parent in new_parents:
            with suppress(OSError):  # The block may have put other things there.
                parent.rmdir()


@contextmanager
def tampering(folder, spill=None):
    """Like `on_disk`, and then empties the gateway's cache, from which a query would rightly get the old bytes.

    `spill` is a server's spill folder. Commands and Python connections share the user's.
    """
    with on_disk(folder):
        yield
    if IN_BUCKET:
        shutil.rmtree((spill or durable.own_spill_folder()) / CACHE, ignore_errors=True)


def copy_dataset(source, target, **options):
    with on_disk(source, target):
        shutil.copytree(source, target, **options)
