# SPDX-License-Identifier: GPL-2.0-or-later
"""Building and running the fuzzers in tools/fuzz. They are programs, and need no guest."""

import hashlib
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from . import build, kernels
from .host import BUILD, CHECKOUT, cached, run

HOME = BUILD / "fuzz"

# Each target, and the sources that it is there for.
TARGETS = {
    "link": r"link/(flow_control|receive|training|transmit|lanes)\.c|wire/(frame\.c|credit\.h)",
    "packet": r"wire/(packet|translate|template)\.[ch]",
    "mad": r"mgmt/(agent|directed|keys|pma|port_info|sa_client|sma|vl)\.c",
    "cm": r"wire/cm\.[ch]",
    "neighbour": r"gateway/ipoib/(arp|ndisc)\.c",
    "pause": r"wire/pause\.c",
    "nvme": r"relay/helper/(helper|nvme)\.c",
    "nfs": r"relay/helper/(helper|nfs)\.c",
    "rping": r"relay/helper/(helper|rping)\.c",
    "config": r"config/(check|format|items|strings|file/(document|emit|parse|values))\.c"}
_LARGEST_INPUT = 16384
_SLOWEST_INPUT_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    inputs: int
    lines: int
    covered: int

    def __str__(self) -> str:
        return (f"{self.inputs:,} inputs, {self.covered} of {self.lines} lines "
                f"({self.covered / self.lines:.0%})")


def _configured() -> Path:
    config = CHECKOUT / "tools/fuzz/kernel.config"

    def fill(root: Path) -> None:
        for goal in "allnoconfig", "prepare0":
            run("make", "-s", "-C", kernels.source(), f"O={root}", "CC=clang",
                f"KCONFIG_ALLCONFIG={config}", goal, progress="configuring headers")

    return cached("fuzz-" + hashlib.sha256(config.read_bytes()).hexdigest()[:12], fill)


def compile_all() -> None:
    build.tools(f"KERNEL_SOURCE={kernels.source()}", f"KERNEL_CONFIGURED={_configured()}",
                *(f"build/fuzz/{name}-fuzzer" for name in TARGETS))


def _coverage(name: str, profile: Path) -> tuple[int, int]:
    merged = profile.with_suffix(".profdata")
    run("llvm-profdata", "merge", "-o", merged, profile)
    report = run("llvm-cov", "export", "-summary-only", f"-instr-profile={merged}",
                 HOME / f"{name}-fuzzer")
    lines = [entry["summary"]["lines"]
             for entry in json.loads(report[report.index("{"):])["data"][0]["files"]
             if re.search(f"/({TARGETS[name]})$", entry["filename"])]
    return sum(part["count"] for part in lines), sum(part["covered"] for part in lines)


def fuzz(name: str, seeds: Iterable[bytes], *options: str, resume: bool = False) -> Outcome:
    """Raises LabError on a finding, whose input is left in HOME. With `resume`, what earlier runs
    found worth keeping is used too."""
    corpus = HOME / f"{name}-{'corpus' if resume else 'seeds'}"
    if not resume:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(exist_ok=True)
    for seed in seeds:
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    profile = corpus.with_suffix(".profraw")
    output = run("env", f"LLVM_PROFILE_FILE={profile}", "UBSAN_OPTIONS=print_stacktrace=1",
                 HOME / f"{name}-fuzzer", f"-max_len={_LARGEST_INPUT}", "-print_final_stats=1",
                 f"-timeout={_SLOWEST_INPUT_SECONDS}", f"-artifact_prefix={HOME}/{name}-",
                 *options, corpus, progress=f"fuzzing {name}")
    inputs, = re.findall(r"number_of_executed_units: (\d+)", output)
    return Outcome(int(inputs), *_coverage(name, profile))
