"""Parties that share a process, a host and a gateway."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from duckseal.owner.folder import Owner
from scripts.loopback.s3_server import BUCKET
from tests.harness.clean_room import REVENUE, Room
from tests.harness.commands import ok
from tests.harness.network import Relay
from tests.harness.options import IN_BUCKET, RUNTIME
from tests.harness.process_memory import secrets_in
from tests.harness.views import health
from tests.harness.waiting import wait_until

CALL = "FROM revenue(least := 0)"


def secrets_of(party):
    keys = re.findall(r"hex:(\w+)", (party.folder / "keys.toml").read_text())
    own = [*map(bytes.fromhex, keys), Owner(party.owner).store_secret(), (party.owner / "pseudonym.key").read_bytes()]
    return {f"{party.name} {number}": secret for number, secret in enumerate(own)}


@pytest.mark.skipif(RUNTIME in ("sgx", "tdx", "snp"), reason="the hardware lets nobody read its memory")
@pytest.mark.unsanitized
@pytest.mark.only_in("slow", runtime="direct")
def test_a_lock_wipes_that_partys_keys_and_all_joint_rows_and_keeps_the_others_keys(tmp_path, runtime):
    with Room(tmp_path, runtime).running() as room:
        room.once_served(room.agree()).execute(CALL)
        of_shop, of_press = secrets_of(room["shop"]), secrets_of(room["press"])
        secrets = of_shop | of_press | {"value": b"person77@example.test"}
        assert len(of_shop) == 4
        assert secrets_in(room.memory_pid, secrets) == set(secrets)
        room["shop"].lock()
        wait_until(lambda: health(room["press"]).is_whole)
        assert secrets_in(room.memory_pid, secrets) == set(of_press)
        room["press"].lock()
        assert secrets_in(room.memory_pid, secrets) == set()
        assert list(room.home.glob("spill/*.carried")) == []


def test_what_a_party_takes_away_holds_while_another_locks_again_and_again(tmp_path):
    with Room(tmp_path).running() as room, ThreadPoolExecutor(1) as pool:
        shop, press = room["shop"], room["press"]
        file = room.agree()
        for number in range(3):
            shop.add_user(f"user{number}", "analyst")
        shop.unlock()
        locks = pool.submit(lambda: [press.lock() for _ in range(12)])
        for number in range(3):
            assert "1 server confirmed" in shop.command("remove-user", f"user{number}", *room.options)
        shop.command("withdraw", file, *room.options)
        locks.result()
        press.lock()
        press.unlock()
        (instance,) = Owner(shop.owner).state.instances()
        status = Owner(shop.owner).status(instance)
        assert list(status.users.values()) == ["own"]
        assert [each.waiting_for for each in status.health.agreements] == [["shop"]]


def test_a_removal_is_confirmed_whichever_of_its_connections_a_restart_breaks(tmp_path):
    with Room(tmp_path).running() as room, Relay(room.address) as relay:
        shop, all_fates = room["shop"], ["x", "xxx", ".xx", ".x.x.x", "." + "x" * 12]
        shop.address = relay.address
        for number in range(len(all_fates)):
            shop.add_user(f"user{number}", "analyst")
        shop.unlock()
        for number, fates in enumerate(all_fates):
            relay.break_some(fates)
            assert "1 server confirmed" in shop.command("remove-user", f"user{number}", *room.options), fates


@pytest.mark.skipif(IN_BUCKET, reason="both parties are in the bucket already")
@pytest.mark.only_in("slow", runtime="native")
def test_one_party_in_a_bucket_joins_one_in_a_folder(tmp_path, runtime, minio):
    with mock.patch.dict(os.environ, minio.environment()):
        url = f"s3://{BUCKET}/{tmp_path.name}"
        room = Room(tmp_path, runtime, hosts={"press": url})
        ok("push", room["press"].dataset, url, "--keys", "press/keys.toml")
        with room.running():
            file = room.agree(pinned=("press",))
            assert room.once_served(file).execute(CALL).fetchall() == REVENUE
            room["shop"].lock()
            room["shop"].unlock()
            assert room.once_served(file).execute(CALL).fetchall() == REVENUE
