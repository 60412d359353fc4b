"""Plans and the doctor's report for described hosts."""

import dataclasses
import json
import shutil
import textwrap
from pathlib import Path

import pytest

from duckseal.base.errors import DucksealError
from duckseal.base.sizes import GIB, MIB
from duckseal.deploy.build import startup
from duckseal.deploy.fleet import numa, replicas
from duckseal.deploy.plan import diagnosis, doctor, host, runtimes, summary
from duckseal.deploy.plan.host import Node
from duckseal.deploy.plan.planner import make_plan
from duckseal.deploy.plan.settings import ServerSettings, Settings
from tests.deploy.hosts import CLIENT, CLOUD_VM, FOUR_NODES, TWO_SOCKETS, machine
from tests.harness.commands import ok, refused, sql
from tests.harness.mounts import in_private_mounts
from tests.harness.paths import STORED


@pytest.mark.parametrize(
    ("described", "size", "cpus"), [(FOUR_NODES, 64, range(28)), (TWO_SOCKETS, 64, range(16)), (CLOUD_VM, 4, range(2))]
)
def test_an_automatic_plan_fills_one_node(described, size, cpus):
    plan = make_plan(Settings(), described)
    assert (plan.enclave_size, plan.cpus, plan.threads) == (size * GIB, list(cpus), len(cpus))
    assert 0.45 * plan.enclave_size < plan.memory_limit < 0.65 * plan.enclave_size
    assert plan.max_threads >= plan.threads + plan.async_threads + 3
    assert (plan.settings.edmm, plan.preheat, plan.warnings) == (False, True, [])


def test_hyperthreads_come_after_all_cores():
    assert make_plan(Settings(threads=30, numa_node=1), FOUR_NODES).cpus == [*range(28, 56), 140, 141]
    unpinned = make_plan(Settings(numa_node="off"), FOUR_NODES)
    assert (unpinned.cpus, unpinned.threads, unpinned.enclave_size) == ([], 112, 256 * GIB)
    assert "spans NUMA nodes" in unpinned.warnings[0]


@pytest.mark.parametrize(
    ("described", "settings", "message"),
    [
        (CLIENT, Settings(), "exceeds the 128 MiB of EPC"),
        (FOUR_NODES, Settings(memory=128 * GIB), "exceeds the 64 GiB of EPC on node 0"),
        (TWO_SOCKETS, Settings(memory=2 * GIB, threads=16), "cannot hold 16 threads"),
        (dataclasses.replace(CLOUD_VM, edmm=False), Settings(edmm=True), "has no EDMM"),
    ],
)
def test_what_does_not_fit_needs_force(described, settings, message):
    with pytest.raises(DucksealError, match=f"{message}.*--force"):
        make_plan(settings, described)
    assert message in make_plan(settings, described, force=True).warnings[0]


def test_only_powers_of_two_load():
    with pytest.raises(DucksealError, match="Use 4 GiB or 8 GiB"):
        make_plan(Settings(memory=6 * GIB), TWO_SOCKETS, force=True)
    plan = make_plan(Settings(memory=6 * GIB, edmm=True), TWO_SOCKETS)
    assert (plan.enclave_size, plan.preheat) == (8 * GIB, False)
    assert plan.memory_limit < 0.6 * 6 * GIB


def test_cgroups_and_small_enclaves_lower_the_threads():
    assert make_plan(Settings(), dataclasses.replace(TWO_SOCKETS, cgroup_cpus=2.5)).threads == 3
    assert make_plan(Settings(memory=1 * GIB), TWO_SOCKETS).threads == 2


def test_roles_share_a_server_and_only_its_connections_need_further_threads():
    few, many = (
        make_plan(
            Settings([Path()], server=ServerSettings({"": ""}, max_roles=roles, max_connections=100)), TWO_SOCKETS
        )
        for roles in (1, 40)
    )
    assert (few.threads, few.memory_limit, few.max_threads) == (16, many.memory_limit, many.max_threads)
    assert many.memory_limit < 0.6 * many.enclave_size
    assert many.max_threads > 100 + many.threads
    assert many.least_role_memory == many.memory_limit // 160


@pytest.mark.parametrize("described", [FOUR_NODES, TWO_SOCKETS, CLOUD_VM, machine(1, 32, 64 * GIB, 4 * GIB)])
def test_a_default_server_has_room_for_three_roles(described):
    plan = make_plan(Settings([Path()], server=ServerSettings({"": ""})), described)
    config = startup.server_config(plan, startup.ServerPlaces("", ""), "gramine")
    assert (json.loads(config)["max_roles"], plan.warnings) == (3, [])
    assert plan.threads == len(plan.cpus)
    assert plan.threads * 125 * MIB <= plan.memory_limit < 0.6 * plan.enclave_size
    assert 125 * MIB <= plan.least_role_memory <= plan.memory_limit // 3


def test_settings_that_hold_only_two_roles_still_give_a_plan():
    def plan_with(max_roles):
        server = ServerSettings({"": ""}, max_roles=max_roles, max_connections=100)
        return make_plan(Settings(memory=2 * GIB, threads=2, server=server), TWO_SOCKETS)

    assert plan_with(None) == plan_with(2)
    assert "2 GiB holds no third" in summary.describe(plan_with(None))


def plan_a_server(described, settings=""):
    shutil.copy(STORED / "3682012/owner/owner.crt", "owner.crt")
    Path("duckseal.toml").write_text(f'data = "set"\nowner = "owner.crt"\n{settings}')
    Path("host.json").write_text(doctor.as_json(described))
    return ok("plan", "--host", "host.json")


def offered_fleet(output):
    lines = output.partition("with this fleet.toml:")[2].partition("Left out:")[0].splitlines()
    Path("fleet.toml").write_text(textwrap.dedent("\n".join(line for line in lines if line.startswith("  "))))
    return replicas.load(Path("fleet.toml"))


@pytest.mark.parametrize(("listen", "name"), [("127.0.0.1", "127.0.0.1"), ("0.0.0.0", numa.PLACEHOLDER)])
def test_a_host_with_several_nodes_is_offered_a_replica_on_each(listen, name):
    offered = offered_fleet(plan_a_server(FOUR_NODES, f'listen = "{listen}:5433"'))
    assert str(offered.listen) == f"{listen}:5433"
    assert [str(replica.address) for replica in offered.replicas] == [f"{name}:{port}" for port in range(5434, 5438)]
    plan = make_plan(Settings([Path()], server=ServerSettings({"": ""})), FOUR_NODES)
    for node, replica in enumerate(offered.replicas):
        placed = numa.place(plan, offered, replica, FOUR_NODES, "sgx")
        assert (placed.settings.numa_node, placed.warnings) == (node, [])
        assert placed.cpus == list(range(28 * node, 28 * node + 28))


def test_no_replica_is_offered_where_it_would_not_fit():
    def with_small_last_node(described):
        *nodes, last = described.nodes
        return dataclasses.replace(described, nodes=[*nodes, dataclasses.replace(last, epc=32 * GIB)])

    output = plan_a_server(with_small_last_node(FOUR_NODES))
    assert [replica.numa_node for replica in offered_fleet(output).replicas] == [0, 1, 2]
    assert "Node 3 has 32 GiB of EPC, and the plan has 64 GiB." in output
    assert "lower threads or memory" in plan_a_server(with_small_last_node(TWO_SOCKETS))
    assert "NUMA nodes" not in plan_a_server(CLOUD_VM)
    assert numa.offer(make_plan(Settings(), FOUR_NODES), FOUR_NODES) is None


def test_replicas_on_one_node_get_different_cores_and_hear_of_a_shortage():
    tables = [f'[replicas.r{port}]\naddress = "127.0.0.1:{port}"\nnuma_node = 1\n' for port in (2, 3)]
    Path("fleet.toml").write_text('listen = "127.0.0.1:1"\n' + "".join(tables))
    two = replicas.load(Path("fleet.toml"))

    def placed(memory):
        plan = make_plan(Settings(memory=memory, threads=8, server=ServerSettings({"": ""})), TWO_SOCKETS)
        return [numa.place(plan, two, replica, TWO_SOCKETS, "sgx") for replica in two.replicas]

    assert [(each.cpus, each.warnings) for each in placed(32 * GIB)] == [([*range(16, 24)], []), ([*range(24, 32)], [])]
    assert "64 GiB of EPC, and its 2 replicas have 128 GiB" in placed(64 * GIB)[0].warnings[0]


def test_a_server_gets_guard_pages_and_a_committed_heap_where_the_host_has_edmm():
    def config_and_notes(described, **settings):
        plan = make_plan(Settings([Path()], server=ServerSettings({"": ""}), **settings), described)
        config = startup.server_config(plan, startup.ServerPlaces("", ""), "gramine")
        return plan, json.loads(config), " ".join(summary.left_open(plan))

    plan, config, notes = config_and_notes(TWO_SOCKETS)
    assert (plan.settings.edmm, plan.enclave_size, "guard pages" in notes) == (True, 64 * GIB, False)
    assert (config["heap_to_commit"], config["memory_to_scrub"]) == (plan.memory_limit, 0)
    for plan, config, notes in (
        config_and_notes(dataclasses.replace(TWO_SOCKETS, edmm=False)),
        config_and_notes(TWO_SOCKETS, edmm=False),
    ):
        assert (plan.settings.edmm, "stacks have no guard pages" in notes) == (False, True)
        assert (config["heap_to_commit"], config["memory_to_scrub"]) == (0, 64 * GIB)


def test_one_run_of_a_shell_starts_small_and_takes_a_size():
    plan = make_plan(Settings(), TWO_SOCKETS, one_run=True)
    assert (plan.enclave_size, plan.preheat) == (4 * GIB, False)
    assert make_plan(Settings(memory=32 * GIB), TWO_SOCKETS, one_run=True).enclave_size == 32 * GIB

    limit = "SELECT parse_formatted_bytes(current_setting('memory_limit'))::DOUBLE AS n"
    assert 0.3 * GIB < sql(limit, "--memory", "1G")[0]["n"] < 0.6 * GIB
    assert "Raise memory to 1 GiB." in refused("sql", "--memory", "64M", "-c", "SELECT 1")
    assert "pass --force" in refused("sql", "--memory", "64T", "-c", "SELECT 1")
    assert sql(limit, "--memory", "64T", "--force")[0]["n"] > 30_000 * GIB


def test_the_epc_limits_only_the_sgx_runtime():
    assert make_plan(Settings(memory=4 * GIB), CLIENT, runtime="direct").warnings == []
    assert make_plan(Settings(), CLIENT, runtime="direct").enclave_size == 8 * GIB


def test_probing_reads_linuxs_files():
    files = {
        "proc/cpuinfo": "model name\t: Xeon\nflags\t\t: aes sgx hypervisor tdx_guest",
        "proc/self/cgroup": "0::/a/b",
        "sys/fs/cgroup/a/memory.max": str(4 * GIB),
        "sys/fs/cgroup/a/b/memory.max": "max",
        "sys/fs/cgroup/a/b/cpu.max": "150000 100000",
        "dev/sgx_enclave": "",
    }
    for node, cpus in enumerate(["0,2", "1,3"]):
        folder = f"sys/devices/system/node/node{node}"
        files |= {
            f"{folder}/cpulist": cpus,
            f"{folder}/meminfo": f"Node {node} MemTotal: 1024 kB",
            f"{folder}/x86/sgx_total_bytes": "4096",
        }
        files |= {f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": cpus for cpu in cpus.split(",")}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    found = host.probe(Path.cwd(), {0, 1, 2})
    assert found.nodes == [Node(0, [[0, 2]], MIB, 4096), Node(1, [[1]], MIB, 4096)]
    assert (found.sgx_device, found.cgroup_memory, found.cgroup_cpus, found.aesmd) == ("ok", 4 * GIB, 1.5, False)
    assert (found.confidential_vm, runtimes.choose("auto", found)) == ("TDX", "native")


def test_no_client_can_attest_a_confidential_vm():
    guest = dataclasses.replace(TWO_SOCKETS, sgx=False, confidential_vm="TDX")
    assert "No client can attest a server here" in doctor.as_text(guest)


@pytest.mark.parametrize("name", ["dev/isgx", "dev/sgx/enclave"])
def test_gramine_opens_no_older_device(name):
    Path(name).parent.mkdir(parents=True)
    Path(name).touch()
    found = host.probe(Path.cwd())
    assert (found.sgx, found.sgx_device) == (True, "missing")
    assert "Gramine opens no other device" in runtimes.what_is_missing("sgx", found)


def test_the_doctor_finds_what_keeps_an_enclave_from_being_mapped():
    Path("dev").mkdir()
    Path("proc/sys/vm").mkdir(parents=True)
    Path("proc/sys/vm/mmap_min_addr").write_text("131072\n")
    Path("report.py").write_text(
        "import pathlib\nfrom duckseal.deploy.plan import doctor, host\n"
        "print(doctor.as_text(host.probe(pathlib.Path())))"
    )
    for option in ("exec", "noexec"):
        report = in_private_mounts(f"mount -t tmpfs -o {option} none dev && touch dev/sgx_enclave && python report.py")
        assert ("remount,exec /dev" in report) == (option == "noexec")
        assert "sysctl vm.mmap_min_addr=65536" in report


def test_the_doctor_gives_a_fix_for_each_fault():
    assert not any(check.fix for check in doctor.checks(TWO_SOCKETS))
    ill = dataclasses.replace(CLIENT, sgx_device="denied", aesmd=False, gramine="1.7", gramine_glibc=False, aes=False)
    fixes = {check.name: check.fix for check in doctor.checks(ill) if check.fix}
    assert list(fixes) == [
        "SGX device",
        "EPC",
        "aesmd",
        "Gramine",
        "Gramine's C library",
        "Hyperthreading",
        "AES instructions",
    ]
    assert "usermod" in fixes["SGX device"]


def test_planning_for_another_machine():
    assert "Wrote duckseal.toml" in ok("init", "--data", "lake")
    assert "already exists" in refused("init")
    Path("here.json").write_text(ok("doctor", "--json"))
    assert ok("plan", "--host", "here.json").partition("\n\n")[0] == ok("plan").partition("\n\n")[0]
    Path("big.json").write_text(doctor.as_json(FOUR_NODES))
    output = ok("plan", "--host", "big.json")
    assert all(text in output for text in ("64 GiB of EPC on node 0", "0-27", "insecure__use_cmdline_argv"))
    Path("big.json").write_text(json.dumps({"version": 1, "host": {"nodes": []}}))
    assert "does not describe a host" in refused("plan", "--host", "big.json")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("thread = 4", 'Did you mean "threads"?'),
        ('allocator = "mimaloc"', 'Did you mean "mimalloc"?'),
        ("memory = 8", 'such as "8G"'),
        ("threads = true", "whole number"),
        ('kind = "shell"\nlisten = "0.0.0.0:1"', "Only a server has this setting"),
        ('kind = "server"', "duckseal owner init"),
        ('spill = "lake/tmp"', "inside a data folder"),
        ('audit = "logs"', "Only a server has this setting"),
        ('audit = "s3://bucket/logs"', "a folder on this machine"),
        ('owner = "owner.crt"\naudit = "lake/logs"', "inside a data folder"),
        ('owner = "owner.crt"\naudit = "tmp/logs"\nspill = "tmp"', "inside the spill folder"),
        ('spill = "s3://me:secret@bucket/tmp"', "line 2: spill is not valid. It takes a folder"),
        ("numa_node = true", 'line 2: numa_node is true. It takes a node\'s number, "auto" or "off".'),
        ('version = "1"', "without quotes"),
        ("version = 2", "Upgrade duckseal"),
        ("memory = 8G", "not valid TOML"),
    ],
)
def test_bad_settings(line, message):
    shutil.copy(STORED / "3682012/owner/owner.crt", "owner.crt")
    Path("duckseal.toml").write_text(f'data = "lake"\n{line}\n')
    assert message in refused("plan")


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        ("error: Cannot open /dev/sgx_enclave (No such file or directory).", "duckseal doctor"),
        ("error: There are no available TCS pages left for a new thread.", "out of threads"),
        ("[P1:T1:duckdb] error: Out-of-memory in library OS", "out of memory"),
        ("error: Cannot connect to AESM service", "aesmd"),
        ("error: Allocation of EPC memory failed: Cannot allocate memory (ENOMEM)", "noexec, or vm.mmap_min_addr"),
        ("error: Host injected malicious signal 2", "segmentation fault"),
    ],
)
def test_gramines_failures_get_a_cause_and_a_fix(log, advice):
    assert advice in diagnosis.diagnose(log, 1)


def test_the_plan_shows_the_disk_for_resident_tables():
    Path("data/t").mkdir(parents=True)
    Path("data/t/part.parquet").write_bytes(bytes(10 * 2**20))
    Path("data/_duckseal_aside/1/t").mkdir(parents=True)
    Path("data/_duckseal_aside/1/t/part.parquet").write_bytes(bytes(5 * 2**20))
    ok("init", "--data", "data")
    assert "Disk for resident tables, in the folder spill: 8 MiB to 13 MiB for all 10 MiB" in ok("plan")
