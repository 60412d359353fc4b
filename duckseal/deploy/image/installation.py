"""What every image has: this installation of duckseal, and a user without privileges to run it."""

from collections.abc import Iterable, Mapping, Sequence

from duckseal.base import installed
from duckseal.deploy.image import python_files, system_files
from duckseal.deploy.image.oci import EmptyFolder, Layer, LayerEntry, Symlink
from duckseal.deploy.image.python_files import PACKAGES, PYTHON

# The charts have this number too.
USER = 65532
COMMAND = "/usr/bin/duckseal"
_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
_ENVIRONMENT = {
    "PATH": "/usr/bin",
    "HOME": "/tmp",
    "PYTHONPATH": PACKAGES,
    # No module is taken from the working folder or the home folder, which are on volumes.
    "PYTHONSAFEPATH": "1",
    "PYTHONNOUSERSITE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    "SSL_CERT_FILE": _CA_BUNDLE,
}
# Nothing of this machine's /etc is copied.
_SKELETON: dict[str, LayerEntry] = {
    **system_files.LINKS,
    COMMAND: f"#!{PYTHON}\nfrom duckseal.cli import main\n\nraise SystemExit(main())\n".encode(),
    "/etc/passwd": f"duckseal:x:{USER}:{USER}::/tmp:/nonexistent\n".encode(),
    "/etc/group": f"duckseal:x:{USER}:\n".encode(),
    "/etc/nsswitch.conf": b"passwd: files\ngroup: files\nhosts: files dns\n",
    _CA_BUNDLE: Symlink(f"{PACKAGES}/certifi/cacert.pem"),
    "/tmp": EmptyFolder(mode=0o1777),
}


def layer(programs: Layer | None = None, extras: Iterable[str] = ()) -> Layer:
    """It has nothing of a deployment, so a registry keeps one copy for all that are made here."""
    files = {**python_files.interpreter(), **python_files.packages(extras), **(programs or {})}
    return {**files, **system_files.libraries_for(files), **_SKELETON}


def config(command: Sequence[str], arguments: Sequence[str], environment: Mapping[str, str]) -> dict[str, object]:
    """Whoever starts the image may replace `arguments`."""
    return {
        "User": f"{USER}:{USER}",
        "Entrypoint": [COMMAND, *command],
        "Cmd": list(arguments),
        "Env": [f"{name}={value}" for name, value in {**_ENVIRONMENT, **environment}.items()],
        "Labels": {"org.opencontainers.image.version": installed.version()},
    }
