"""Downloads the packages of a virtual machine's image, so that the tests need no network."""

import sys

from duckseal.base.errors import DucksealError
from duckseal.deploy.build.vm import debian

if __name__ == "__main__":
    try:
        for package in debian.ALL:
            debian.archive_of(package)
    except DucksealError as error:
        sys.exit(str(error))
