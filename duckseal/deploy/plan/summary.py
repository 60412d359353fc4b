"""A plan in words."""

from duckseal.attest.measurement import HARDWARE_NAMES, TDX
from duckseal.base.certificates import fingerprint_of
from duckseal.base.sizes import MIB, format_size
from duckseal.base.text_tables import counted, format_table
from duckseal.deploy.plan import virtual_machines
from duckseal.deploy.plan.diagnosis import BANNER_NOTE
from duckseal.deploy.plan.planner import Plan
from duckseal.deploy.plan.settings import SOLE_OWNER
from duckseal.storage.gateway.process import DEFAULT_CACHE_SIZE

# TPC-H's store is 0.83 times its files with Snappy. Other codecs make smaller files.
_STORE_PER_PARQUET = (0.8, 1.3)


def cpu_ranges(cpus: list[int]) -> str:
    runs: list[list[int]] = []
    for cpu in cpus:
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def left_open(plan: Plan) -> list[str]:
    settings = plan.settings
    data = ", ".join(map(str, settings.folders))
    notes = []
    if settings.debug:
        notes.append("DEBUG ENCLAVE: the host can read all of its memory, keys included.")
    if settings.server:
        notes.append(
            f"The server listens on {settings.server.listen} or where the host says, and the host can stop it at any "
            "time."
        )
        if not settings.edmm:
            notes.append(
                "Without EDMM, stacks have no guard pages. Nesting is limited, but an overflow that the limits miss "
                "would overwrite another role's memory unnoticed."
            )
    else:
        notes.append("A shell protects nothing from the host, which supplies its arguments")
        notes[-1] += " (loader.insecure__use_cmdline_argv), input and keys, and sees its output."
        notes.append("Its keys come from keys.toml in the deployment folder, in the clear.")
    if data:
        notes.append(f"Gramine does not check the files in {data}. Parquet's encryption protects them.")
    if settings.buckets:
        notes.append(
            f"A gateway on the host fetches {', '.join(map(str, settings.buckets))}, and caches up to "
            f"{format_size(settings.cache_size or DEFAULT_CACHE_SIZE)} of ciphertext in the spill folder. Only "
            "`duckseal run` starts it, and it alone has the credentials."
        )
    notes.append(
        f"Gramine does not check {settings.spill or 'the folder spill'}. The extension encrypts what goes there."
    )
    if settings.server:
        audit = settings.server.audit or "the folder audit"
        notes.append(f"Gramine does not check {audit}. The audit logs there are encrypted, and gaps in them show.")
    notes.append(BANNER_NOTE)
    notes.append("The host sees file sizes, access patterns and timing.")
    return notes


def _disk_for_resident_tables(plan: Plan, data_size: int | None) -> str:
    folder = plan.settings.spill or "the folder spill"
    size = "about the size of their Parquet files"
    if data_size is not None:
        low, high = (format_size(int(data_size * share)) for share in _STORE_PER_PARQUET)
        size = f"{low} to {high} for all {format_size(data_size)} of data"
    each = " Roles that see different columns each get a copy." if plan.settings.server else ""
    return f"Disk for resident tables, in {folder}: {size}.{each}"


def _parties(plan: Plan) -> list[str]:
    """Each owner compares the others' fingerprints with what those have told it."""
    if plan.settings.server is None or SOLE_OWNER in plan.settings.server.owners:
        return []
    rows = [(party.name, fingerprint_of(party.owner), party.data) for party in plan.settings.parties]
    return ["Parties:", format_table([("name", "certificate", "data"), *rows], indent="  "), ""]


def _with_reasons(plan: Plan, figures: list[tuple[str, object, str]]) -> str:
    rows = [(label, value, plan.reasons.get(name, "from the lock file")) for label, value, name in figures]
    return format_table(rows, indent="  ")


def _describe_vm(plan: Plan, data_size: int | None) -> str:
    settings, server = plan.settings, plan.settings.server
    assert server is not None and server.vm is not None
    figures: list[tuple[str, object, str]] = [
        ("server's memory", format_size(settings.memory or 0), "memory"),
        ("memory_limit", format_size(plan.memory_limit), "memory_limit"),
        ("busy roles", plan.roles, "max_roles"),
        ("a role's minimum", format_size(plan.least_role_memory), "least_role_memory"),
        ("worker threads", plan.threads, "threads"),
        *([("CPU type", server.cpu_type, "cpu_type")] if server.cpu_type else []),
        ("NUMA node", settings.numa_node, "numa_node"),
        ("host's CPUs", cpu_ranges(plan.cpus) or "any", "cpus"),
        ("allocator", plan.allocator.name, "allocator"),
    ]
    machine = f"{virtual_machines.memory_of_machine(settings) // MIB} MiB of memory and {counted(plan.threads, 'CPU')}"
    notes = [
        "The host chooses where the server listens, and can stop it at any time.",
        f"A gateway on the host serves {', '.join(map(str, settings.data))}. Parquet's encryption protects the files.",
        f"It writes the audit logs to {server.audit or 'the folder audit'}. They are encrypted, and gaps in them show.",
        "The scratch disk is the host's. The extension encrypts what goes there.",
        "The firmware is not part of the measurement, so the owner pins it."
        if server.vm == TDX
        else "AMD does not say which of its firmware is sound, so the owner sets a least TCB.",
        "The host sees file sizes, access patterns and timing.",
    ]
    return "\n".join(
        [
            f"Plan for a server in a virtual machine with {HARDWARE_NAMES[server.vm]}:",
            _with_reasons(plan, figures),
            "",
            f"The machine needs {machine}.",
            *_parties(plan),
            _disk_for_resident_tables(plan, data_size),
            "",
            "Left open by the image:",
            *(f"  - {note}" for note in notes),
            *(f"\nWarning: {warning}" for warning in plan.warnings),
        ]
    )


def describe(plan: Plan, data_size: int | None = None) -> str:
    settings = plan.settings
    if settings.vm:
        return _describe_vm(plan, data_size)
    size = format_size(plan.enclave_size)
    if settings.memory != plan.enclave_size:
        size += f" (uses {format_size(settings.memory or 0)})"
    of_roles: list[tuple[str, object, str]] = [
        ("busy roles", plan.roles, "max_roles"),
        ("a role's minimum", format_size(plan.least_role_memory), "least_role_memory"),
    ]
    figures = [
        ("enclave size", size, "memory"),
        ("EDMM", "on" if settings.edmm else "off", "edmm"),
        ("preheating", "on" if plan.preheat else "off", "preheat"),
        ("memory_limit", format_size(plan.memory_limit), "memory_limit"),
        *(of_roles if settings.server else []),
        ("worker threads", plan.threads, "threads"),
        ("async threads", plan.async_threads, "async_threads"),
        ("sgx.max_threads", plan.max_threads, "max_threads"),
        ("NUMA node", settings.numa_node, "numa_node"),
        ("CPUs", cpu_ranges(plan.cpus) or "any", "cpus"),
        ("allocator", plan.allocator.name, "allocator"),
    ]
    tuning = plan.allocator.environment(settings.threads or 1, plan.memory_limit)
    return "\n".join(
        [
            f"Plan for a {settings.kind}:",
            _with_reasons(plan, figures),
            "",
            *_parties(plan),
            _disk_for_resident_tables(plan, data_size),
            "",
            "Allocator settings, which keep freed memory because Gramine zeroes every new mapping:",
            *(f"  {name}={value}" for name, value in tuning.items()),
            "",
            "Left open by the manifest:",
            *(f"  - {note}" for note in left_open(plan)),
            *(f"\nWarning: {warning}" for warning in plan.warnings),
        ]
    )
