"""Generated files as the tables that a configuration reads, cataloged as a dataset if it needs one."""

from pathlib import Path

from duckseal.bench.data import DataCopy, DataFolder
from duckseal.bench.engines import Tables
from duckseal.bench.sweep import Setup
from duckseal.bench.workloads import TPCH_ORDER
from duckseal.dataset import catalog
from duckseal.keys.ring import KeyRing


def _linked_twin(data_folder: DataFolder, copy: DataCopy) -> Path:
    """A folder with the same files, which takes no room and can have a catalog of its own."""
    original = data_folder.folder(copy)
    twin = original.with_name(f"{original.name}-ordered")
    for path in data_folder.files(copy).values():
        link = twin / path.relative_to(original)
        if not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(path)
    return twin


def _declare_order(dataset: Path, keys: Path) -> None:
    from duckseal.api.tables import alter

    for name, table in catalog.load(dataset, KeyRing(keys))[0].tables.items():
        if table.order != (order := TPCH_ORDER.get(name, ())):
            alter(dataset, name, keys=keys, order_by=[str(term) for term in order])


def tables_for(setup: Setup, data_folder: DataFolder) -> Tables:
    """The files must have been generated."""
    copy, keys = DataCopy.for_setup(setup), data_folder.key_file
    names = list(data_folder.workload.parts(setup.sf))
    if not setup.uses_store and setup.kind != "server":
        return Tables(data_folder.folder(copy), names, keys, orders=TPCH_ORDER if setup.ordered else {})
    folder = _linked_twin(data_folder, copy) if setup.ordered else data_folder.folder(copy)
    if not catalog.is_dataset(folder):
        from duckseal.ingest.adopt import adopt

        adopt(folder, KeyRing(keys))
    if setup.ordered:
        _declare_order(folder, keys)
    return Tables(folder, names, keys, is_dataset=True)
