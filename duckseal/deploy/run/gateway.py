"""The gateway of one run of a deployment whose data are in a bucket, or which is a virtual machine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.dataset import catalog
from duckseal.deploy.build import startup
from duckseal.deploy.plan.settings import Settings
from duckseal.deploy.plan.virtual_machines import GATEWAY_PORT
from duckseal.storage.gateway.process import Gateway
from duckseal.storage.locations import BucketUrl, Location


@contextmanager
def running(settings: Settings, spill: Path, audit: Path | None = None) -> Iterator[int]:
    """Yields its port. Its ticket and its cache are in the spill folder. Only a virtual machine's has `audit`."""
    roots: dict[str, Location] = {str(folder): folder for folder in settings.buckets}
    if settings.server:
        served = [each for each in settings.parties if audit or isinstance(each.data, BucketUrl)]
        roots = {startup.at_gateway(each): each.data for each in served}
        for dataset in settings.buckets:
            if not catalog.is_dataset(dataset):  # Wrong credentials end the start here, where the operator looks.
                warn(f"{dataset} has no dataset yet, so the server cannot be unlocked.")
    spill.mkdir(parents=True, exist_ok=True)
    with closing(Gateway(spill, settings.cache_size, audit)) as gateway:
        gateway.serve(roots)
        ticket = spill / startup.ticket_name(gateway.port)
        try:
            durable.write_file(ticket, gateway.ticket(GATEWAY_PORT if audit else None), 0o600)
        except OSError as error:
            raise DucksealError(
                f"Cannot write to the spill folder {spill}: {error.strerror}. Check its disk."
            ) from None
        try:
            yield gateway.port
        finally:
            ticket.unlink(missing_ok=True)
