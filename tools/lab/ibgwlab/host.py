# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine that runs the lab: its directories, commands and cache."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Union

Word = Union[str, Path]

CHECKOUT = Path(__file__).resolve().parents[3]
BUILD = CHECKOUT / "build"
CACHE = Path(
    os.environ.get("IBGW_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ibgw"
).resolve()
JOBS = f"-j{os.cpu_count()}"
PROGRESS_SECONDS = 30


class LabError(Exception):
    """A failure whose message is all that the user needs."""


def say(text: str) -> None:
    print(f"lab: {text}", file=sys.stderr, flush=True)


def exit_status(command: Callable[[], Optional[int]]) -> int:
    """Runs a command of the lab's, and reports a LabError without a traceback."""
    try:
        return int(command() or 0)
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


def _environment() -> dict[str, str]:
    # An outer make's variables and job server must not leak into kernel builds.
    env = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
    env["PATH"] += ":/usr/sbin:/sbin"
    env["LC_ALL"] = "C"
    return env


def run(*argv: Word, cwd: Optional[Path] = None, progress: str = "", tail: int = 60) -> str:
    """Run a command and return its output; `progress` is repeated while it lasts. A failure shows
    the last `tail` lines."""
    started = time.monotonic()
    with subprocess.Popen(argv, cwd=cwd, env=_environment(), stdin=subprocess.DEVNULL, text=True,
                          errors="replace", stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=PROGRESS_SECONDS)
                break
            except subprocess.TimeoutExpired:
                say(f"{progress or argv[0]}: {time.monotonic() - started:.0f} s so far")
    if process.returncode:
        shown = "\n".join(output.splitlines()[-tail:])
        raise LabError(f"`{textwrap.shorten(' '.join(map(str, argv)), 300)}` failed:\n{shown}")
    return output


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other lab processes away from `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def digest(choices: Iterable[str]) -> str:
    """For the name of a cache entry, so that other choices fill another entry."""
    return hashlib.sha256("\n".join(sorted(choices)).encode()).hexdigest()[:12]


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return a cache directory, filling it unless an earlier fill ran to its end."""
    path = CACHE / name
    with locked(path):
        if not (path / ".complete").exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            fill(path)
            (path / ".complete").touch()
    return path
