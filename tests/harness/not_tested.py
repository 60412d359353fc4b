"""The plugin that ends a run by saying what it has not tested, so that nobody takes a pass for more than it is."""

import textwrap
from collections import Counter

import pytest

from duckseal.deploy.plan import virtual_machines
from tests.harness import options
from tests.harness.suites import LEFT_OUT, OTHER_TARGETS, SUITES


def _tests(count):
    return f"{count} test" if count == 1 else f"{count} tests"


def _vm():
    if options.RUNTIME not in virtual_machines.HARDWARE:
        yield "Nothing ran on TDX or SEV-SNP. On a host with one of them, run: make check-vm"


def _sgx(stats):
    ran = sum("gramine" in report.keywords for outcome in ("passed", "failed") for report in stats.get(outcome, []))
    if not ran or options.IN_VM:
        yield "Nothing ran on SGX, or under Gramine. On a machine with both, run: make check-sgx"
    elif options.RUNTIME != "sgx":
        yield (
            f"Nothing ran on SGX. {_tests(ran)} ran under gramine-direct, which has no enclave and makes no quote. "
            "On a machine with SGX, run: make check-sgx"
        )


def _skipped(stats):
    causes = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in stats.get("skipped", []))
    for cause, count in sorted(causes.items(), key=lambda each: (-each[1], each[0])):
        yield f"{_tests(count)} skipped: {cause}"


def _slower_targets(config):
    """A run of some files names only the targets that have more tests in those."""
    left_out = config.stash[LEFT_OUT]
    is_narrowed = any(config.getoption(name) for name in ("file_or_dir", "suite", "keyword", "markexpr"))
    for name, adds in SUITES.items():
        if left_out[name]:
            yield f"test-{name}", f"{_tests(left_out[name])}: {adds}"
        elif not is_narrowed:
            yield f"test-{name}", adds
    if not is_narrowed:
        yield from OTHER_TARGETS.items()


@pytest.hookimpl(wrapper=True, tryfirst=True)  # So it comes after pytest's own list of failures.
def pytest_terminal_summary(terminalreporter, config):
    result = yield
    if config.getoption("collectonly"):
        return result
    causes = [*_sgx(terminalreporter.stats), *_vm(), *_skipped(terminalreporter.stats)]
    lines = [textwrap.fill(cause, 120, subsequent_indent="  ", break_on_hyphens=False) for cause in causes]
    if targets := [f"  make {target:<13} {adds}" for target, adds in _slower_targets(config)]:
        lines += ["Slower tests were left out:", *targets]
    if lines:
        terminalreporter.section("not tested here")
        terminalreporter.line("\n".join(lines))
    return result
