"""A server of several owners, each with a folder, keys and a dataset of its own."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pyarrow as pa
from cryptography.hazmat.primitives.asymmetric import rsa

import duckseal
from duckseal.attest.trust import Trust, load_trust
from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError
from duckseal.client import analyst
from duckseal.keys.key_file import add_keys
from duckseal.owner import approving, identities, offering
from duckseal.owner.folder import Owner
from duckseal.owner.policy.agreement_file import Agreement
from tests.harness.commands import ok
from tests.harness.dataset_storage import located
from tests.harness.network import free_port
from tests.harness.servers import OPERATOR, Deployment, user_key
from tests.harness.waiting import wait_until

OVERLAP = """
[queries.revenue]
sql = '''
SELECT r.campaign, count(DISTINCT o.email) AS buyers, sum(o.amount) AS revenue
FROM shop.orders o JOIN press.readers r USING (email) WHERE o.amount >= $least GROUP BY 1 ORDER BY 1'''
parameters = { least = { type = "INTEGER", min = 0 } }
min_group = 20
unit = "o.email"

[views]
overlap = "SELECT count(*) AS people FROM shop.orders JOIN press.readers USING (email)"
"""
COLUMNS = {"shop": ["orders.email", "orders.amount"], "press": ["readers.email", "readers.campaign"]}
# Campaign "tiny" has 5 buyers.
REVENUE = [("autumn", 22, 1958), ("spring", 23, 2047)]


def orders(numbers=range(100)):
    return pa.table(
        {
            "email": [f"person{n}@example.test" for n in numbers],
            "amount": pa.array([n + 12 for n in numbers], pa.int32()),
            "card": [f"shop-secret-{n}" for n in numbers],
        }
    )


def readers(numbers=range(50, 150)):
    return pa.table(
        {
            "email": [f"person{n}@example.test" for n in numbers],
            "campaign": ["tiny" if n < 55 else ("autumn", "spring")[n % 2] for n in numbers],
            "note": [f"press-secret-{n}" for n in numbers],
        }
    )


def new_identity(server, name):
    (folder := server.folder / name).mkdir()
    with mock.patch.object(rsa, "generate_private_key", return_value=user_key(7)):
        identities.make_own(folder, name)
    shutil.copy(server.owner / "trust.toml", folder)
    return folder


def draft(recipient, columns, sql, pinned=(), name="deal", expires="2099-01-01"):
    """`columns` has what each party offers. Returns the file, which is beside the recipient's folder."""
    file, certificate = recipient.with_name(f"{name}.toml"), fingerprint_of((recipient / "user.crt").read_text())
    file.write_text(f'name = "{name}"\nexpires = {expires}\n\n[recipients]\nrita = "{certificate}"\n{sql}\n')
    for party, own in columns.items():
        offering.offer(Owner(party.owner), file, party.name, own, pins=party.name in pinned)
    return file


def approve(party, file):
    owner = Owner(party.owner)
    approving.approve(owner, approving.examine(owner, file))


def as_recipient(server, file, identity):
    access = analyst.attest(server.address, identity, server.trust, role=Agreement.load(file).id)
    return access.connect(autocommit=True)


def once_served(server, file, identity):
    def attempt():
        with suppress(DucksealError):
            return as_recipient(server, file, identity)

    return wait_until(attempt)


class Party(Deployment):
    """One owner's side of the room's server. Both parties name their keys alike, and each has other ones."""

    def __init__(self, folder, tables):
        """It has the folder's name. A column `email` gets the key "pii"."""
        self.folder = Path(folder).absolute()
        self.name, self.owner, self.dataset = self.folder.name, self.folder / "owner", located(self.folder / "set")
        self.folder.mkdir()
        add_keys(self.folder / "keys.toml", ["footer", "pii"])
        for table, rows in tables.items():
            self.store(table, rows, column_keys={"pii": "email"} if "email" in rows.column_names else {})
        Owner.create(self.owner, self.dataset, self.folder / "keys.toml", ["*"])
        self.edit_policy("# resident = []", "resident = []")

    def as_settings(self, hosted=None):
        return f'[parties.{self.name}]\nowner = "{self.owner}/owner.crt"\ndata = "{hosted or self.dataset}"\n'

    def join(self, server):
        self.address, self.options, self.trust, self.home = server.address, server.options, server.trust, server.home
        Owner(self.owner).expect(load_trust(server.owner, Trust()))
        self.add_user("own", "analyst")

    def store(self, table, rows, **options):
        options = {"key": "footer", "table": table, **options}
        duckseal.encrypt(rows, self.dataset, keys=self.folder / "keys.toml", **options)

    def approve(self, file):
        approve(self, file)

    def command(self, *arguments, command=ok):
        return command("owner", *arguments, "--folder", self.owner)

    def records(self, *options):
        return [json.loads(line) for line in self.command("log", self.address, "--json", *options).splitlines()]


class Room(Deployment):
    def __init__(self, folder, runtime="native", hosts=None, settings="", is_measured=False):
        """`hosts` has where the server finds a party's dataset, unless that is the party's own copy."""
        self.folder, self.runtime, self.address = Path(folder).absolute(), runtime, f"127.0.0.1:{free_port()}"
        tables = {"shop": {"orders": orders()}, "press": {"readers": readers()}}
        self.operator, self.parties = OPERATOR, {name: Party(self.folder / name, own) for name, own in tables.items()}
        text = f'listen = "{self.address}"\nmemory = "2G"\n{settings or "threads = 2"}\n'
        text += "".join(party.as_settings((hosts or {}).get(name)) for name, party in self.parties.items())
        (self.folder / "duckseal.toml").write_text(text)
        self.owner = next(iter(self.parties.values())).owner
        self._prepare_runtime(is_measured)
        for party in self.parties.values():
            party.join(self)
        self.recipient = self.new_identity("rita")

    def _build(self, is_measured):
        """The first party repeats the build, from its own folder."""
        if is_measured:
            (self.folder / "owner").symlink_to(self.owner)
        super()._build(is_measured)

    def __getitem__(self, name):
        return self.parties[name]

    def new_identity(self, name):
        return new_identity(self, name)

    def draft(self, sql=OVERLAP, columns=COLUMNS, **options):
        return draft(self.recipient, {self[party]: own for party, own in columns.items()}, sql, **options)

    def agree(self, *arguments, **options):
        """Drafts it, and has each of its parties approve it and unlock."""
        file = self.draft(*arguments, **options)
        for name in Agreement.load(file).parties:
            self[name].approve(file)
            self[name].unlock()
        return file

    def unlock(self):
        for party in self.parties.values():
            party.unlock()

    def as_recipient(self, file, identity=None):
        return as_recipient(self, file, identity or self.recipient)

    def once_served(self, file, identity=None):
        return once_served(self, file, identity or self.recipient)
