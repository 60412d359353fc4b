"""`duckseal owner image`."""

import argparse

from duckseal.cli import images
from duckseal.deploy.image import oci, owner_image, python_files


def image(arguments: argparse.Namespace) -> None:
    oci.check_target(arguments.file)
    extras = python_files.installed_extras()
    images.report(arguments.file, owner_image.write(arguments.file, extras))
    print(f"It has no key, and nothing of your folder. Its clouds' KMSs: {', '.join(extras) or 'none'}.")
    print("Run it only where you would keep your keys, and never in the operator's cluster.")
