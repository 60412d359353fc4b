"""The image of the owner's service. It has only the software: the owner's folder and keys come on a volume."""

from collections.abc import Iterable
from pathlib import Path

from duckseal.deploy.image import installation, oci

STORAGE = "/storage"


def write(path: Path, extras: Iterable[str]) -> str:
    # The home folder has what must outlast a restart, such as the revisions that were seen.
    config = installation.config([], ["owner", "serve", "--help"], {"HOME": STORAGE})
    return oci.write(path, [installation.layer(extras=extras)], config | {"WorkingDir": STORAGE})
