# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests in a class or a file share one lab. Any complaint from a guest's kernel fails a test."""

import contextlib

import pytest

from ibgwlab import build
from ibgwlab.guest import Guest
from ibgwlab.lab import Lab

pytest.register_assert_rewrite("support")

_running = []
# The longest files go first, so that no worker is left alone with one at the end.
LONGEST = ["test_relay_helpers", "test_chaos", "test_kunit", "test_debug_kernel", "test_main_job",
           "test_lossless", "test_relay_delivery", "test_addresses", "test_faults", "test_relay",
           "test_relay_subnet", "test_relay_lossless", "test_congestion", "test_nics",
           "test_failover", "test_relay_doctor", "test_nic_release", "test_fast_path",
           "test_relay_staging", "test_relay_commands", "test_storage", "test_strict_device",
           "test_tenants", "test_load", "test_bridged", "test_relay_mpi"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ((*LONGEST, item.path.stem).index(item.path.stem), item.path.stem))


@pytest.fixture(scope="session")
def programs():
    build.tools("test-programs")


@pytest.fixture(scope="session")
def open_lab(programs):
    @contextlib.contextmanager
    def opened(kernel, userland="host"):
        with Lab(kernel, userland) as lab:
            _running.append(lab)
            try:
                yield lab
            finally:
                _running.remove(lab)
    return opened


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    guests: list[Guest] = [guest for lab in _running for guest in lab.guests]
    for guest in guests:
        if call.when == "call" and guest.trouble():
            report.outcome = "failed"
            report.longrepr = f"the kernel of {guest.name} complained:\n{guest.trouble()}"
        if report.failed:
            report.sections += [(f"still running on {guest.name}: {job.script[:60]}",
                                 job.output[-1000:]) for job in guest.running_jobs if job.output]
            guest.kill_jobs_since(item.first_jobs.get(guest))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.first_jobs = {}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    """So that a failed test's servers do not fail the next test too."""
    item.first_jobs = {guest: guest.job_count for lab in _running for guest in lab.guests}


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter:
        return

    def named(*kinds):
        return {report.nodeid for kind in kinds for report in reporter.stats.get(kind, [])}

    failed = named("failed", "error")
    print(f"{len(named('passed') - failed)} passed, {len(failed)} failed, "
          f"{len(named('skipped'))} skipped")
