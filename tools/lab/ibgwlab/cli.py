# SPDX-License-Identifier: GPL-2.0-or-later
"""Boots QEMU guests for ibgw, and fetches what they need. See Documentation/development/lab.md."""

import argparse
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

from . import build, coverage, demo, guest, kernels, lint, playground, validate, ynl
from .debian import packages, roots
from .host import BUILD, CHECKOUT, exit_status
from .lab import Lab

_TESTS = CHECKOUT / "tools/testing"
_MOST_CPUS = 64
_MOST_JOBS = 8
_LEAST_MEGABYTES = 256


def _cpus(text: str) -> int:
    if not re.fullmatch("[0-9]+", text) or not 1 <= int(text) <= _MOST_CPUS:
        raise argparse.ArgumentTypeError(f"give a number from 1 to {_MOST_CPUS}, not {text!r}")
    return int(text)


def _jobs(text: str) -> int:
    """Guests idle for part of the time. With more files than this, they wait for each other's CPUs
    and take longer in all."""
    enough = (3 * len(os.sched_getaffinity(0)) + 1) // 2
    return min(enough, _MOST_JOBS) if text == "auto" else int(text)


def _megabytes(text: str) -> int:
    found = re.fullmatch("([0-9]+)(?:([MG])(?:i?B)?)?", text, re.I)
    megabytes = int(found[1]) * (1024 if found[2] in ("G", "g") else 1) if found else 0
    if megabytes < _LEAST_MEGABYTES:
        raise argparse.ArgumentTypeError(
            f"give a size such as 2048, 2048M or 2G, of at least {_LEAST_MEGABYTES}M, not {text!r}")
    return megabytes


def _headers(options: argparse.Namespace) -> int:
    packages.install("test" if options.kernel == "debug" else "kernels")
    print(kernels.get(options.kernel).headers)
    return 0


def _install_for_guests(kernel: str) -> None:
    packages.install("demo" if kernel in kernels.X86 else "test")


def _run(options: argparse.Namespace) -> int:
    _install_for_guests(options.kernel)
    with Lab(options.kernel, options.userland) as lab:
        return playground.run(lab, options.directory, options.on, options.command, options.cpus,
                              options.memory)


def _with_folder(argument: str) -> str:
    """Test files have unique names, so `test_faults.py::test_x` needs no folder."""
    name = re.match(r"test_\w+\.py(?=$|::)", argument)
    path = next(_TESTS.glob(f"*/{name[0]}"), None) if name else None
    return f"{path.parent.name}/{argument}" if path else argument


def _test(options: argparse.Namespace) -> int:
    packages.install("test")
    # Now, so that their progress is not hidden inside a test.
    for name in [] if options.rest else [*kernels.X86, "debug"]:
        build.modules(kernels.get(name))
    if options.jobs > 1:
        os.environ[guest.ONE_CPU] = "1"
        options.rest += ["-n", str(options.jobs), "--dist", "loadfile"]
    os.chdir(_TESTS)
    os.execv(sys.executable,
             [sys.executable, "-B", "-m", "pytest", *map(_with_folder, options.rest)])


def _bench(options: argparse.Namespace) -> int:
    os.environ["PYTHONPATH"] = f"{CHECKOUT}/tools/lab:{CHECKOUT}/tools/bench"
    os.execv(sys.executable, [sys.executable, "-B", "-m", "ibgwbench", *options.rest])


def _coverage(options: argparse.Namespace) -> int:
    coverage.RESULTS.unlink(missing_ok=True)
    tests = subprocess.run([CHECKOUT / "tools/lab/lab", "test", "--jobs=2", "-m", "not fuzz",
                            "-k", coverage.TESTS], env={**os.environ, coverage.VARIABLE: "1"})
    return not coverage.report() or tests.returncode


def _demo(options: argparse.Namespace) -> int:
    _install_for_guests(options.kernel)
    demo.run(options.kernel, options.output)
    return 0


def _validate(options: argparse.Namespace) -> int:
    packages.install("demo")
    return validate.run(options.scenario, options.options, options.output)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    kernel = argparse.ArgumentParser(add_help=False)
    kernel.add_argument("--kernel", choices=kernels.NAMES, default=kernels.DEFAULT)

    command = commands.add_parser("setup", help="install the Debian packages for a purpose")
    command.add_argument("group", choices=packages.GROUPS)
    command.set_defaults(action=lambda options: packages.install(options.group))
    command = commands.add_parser("headers", help="print a guest kernel's directory, for KDIR")
    command.add_argument("kernel", choices=kernels.NAMES)
    command.set_defaults(action=_headers)
    command = commands.add_parser("run", parents=[kernel],
                                  help="run a command, or a shell, in a working fabric")
    command.add_argument("--on", choices=playground.HOSTS, default=playground.HOSTS[0],
                         help="the host; `bare` is a guest with no fabric")
    command.add_argument("--directory", type=Path, default=Path.cwd(), help="to share, writable")
    command.add_argument("--cpus", type=_cpus, default=2, help="the guest's; 2 by default")
    command.add_argument("--memory", type=_megabytes, default=0, metavar="SIZE",
                         help="in MiB, or with M or G; 768M by default, and twice that for debug")
    command.add_argument("--userland", choices=roots.USERLANDS, default=roots.USERLANDS[0],
                         help="this machine's programs, or Debian 13's RDMA programs, as on Arm")
    command.add_argument("command", nargs="*")
    command.set_defaults(action=_run)
    command = commands.add_parser("demo", parents=[kernel], help="show RDMA across the gateway")
    command.add_argument("--output", type=Path, default=BUILD / "demo", help="for the captures")
    command.set_defaults(action=_demo)
    command = commands.add_parser("validate", help="run ibgw-validate's scenarios")
    command.add_argument("scenario", nargs="?")
    command.add_argument("--options", default="", help="for ibgw-validate, as one word")
    command.add_argument("--output", type=Path, default=BUILD / "validate", help="for the pages")
    command.set_defaults(action=_validate)
    command = commands.add_parser("test", help="run the tests; further arguments go to pytest")
    command.add_argument("--jobs", type=_jobs, default=1,
                         help="files to run at once, or `auto`; with several, a guest has one CPU")
    command.set_defaults(action=_test)
    commands.add_parser("lint", help="run the linters").set_defaults(action=lambda _: lint.run())
    command = commands.add_parser("ynl", help="regenerate the code that the netlink spec gives")
    command.set_defaults(action=lambda _: ynl.regenerate())
    command = commands.add_parser("coverage", help="count the module's lines that tests run")
    command.set_defaults(action=_coverage)
    command = commands.add_parser("bench", add_help=False, help="run the benchmarks")
    command.set_defaults(action=_bench)
    return parser


def main() -> int:
    parser = _parser()
    options, unknown = parser.parse_known_args()
    if unknown and options.action not in (_test, _bench):
        parser.error(f"did not expect {' '.join(unknown)}")
    options.rest = unknown
    return exit_status(functools.partial(options.action, options))
