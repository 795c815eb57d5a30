"""What this machine has: a Jetson or not, a CUDA driver, libraries, headers and a compiler."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from scripts.bootstrap import jetpacks, probe
from scripts.bootstrap.console import SetupError

PROBE_TIMEOUT_S = 60
OLDEST_SM_OF_CUDA_13 = 75


@dataclass(frozen=True)
class Driver:
    major: int
    sm: int
    simulated: bool


class Machine:
    """The facts about a machine, each read when first asked for.

    `root` is the root of its file system.
    """

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root

    @cached_property
    def is_jetson(self) -> bool:
        """Whether this is a Jetson. Any one sign is enough, since a container hides most."""
        signs = ("etc/nv_tegra_release", "dev/nvmap", "sys/module/tegra_fuse")
        return (
            any(os.path.exists(self._root / sign) for sign in signs)
            or "nvidia,tegra" in self._text("proc/device-tree/compatible")
            or "tegra" in self._text("proc/sys/kernel/osrelease")
        )

    @cached_property
    def driver(self) -> Driver | None:
        found = _probe("driver")
        return Driver(**found) if found else None

    @property
    def is_simulated(self) -> bool:
        return self.driver is not None and self.driver.simulated

    @cached_property
    def cuda_major(self) -> int | None:
        """The CUDA major that the driver or else L4T calls for; None with no sign of a GPU."""
        oldest, newest = jetpacks.CUDA_MAJORS[0], jetpacks.CUDA_MAJORS[-1]
        if self.driver is not None and self.driver.major >= oldest:
            too_old_for_13 = 0 < self.driver.sm < OLDEST_SM_OF_CUDA_13
            return min(self.driver.major, 12 if too_old_for_13 else newest)
        release = re.match(r"# R(\d+)", self._text("etc/nv_tegra_release"))
        jetpack = jetpacks.for_l4t(int(release[1])) if release else None
        return jetpack.cuda_major if jetpack else None

    def has_library(self, soname: str) -> bool:
        return bool(_probe(soname))

    def has_header(self, name: str) -> bool:
        folders = [toolkit / "include" for toolkit in probe.toolkits()]
        folders += [Path("/usr/include"), Path(f"/usr/include/{platform.machine()}-linux-gnu")]
        return any((folder / name).is_file() for folder in folders)

    def _text(self, name: str) -> str:
        try:
            return (self._root / name).read_text(errors="replace")
        except OSError:
            return ""


def require_compiler() -> None:
    """Fails if there is no C compiler, before minutes have gone into installing."""
    named = os.environ.get("CC", "").strip()
    try:
        program = shlex.split(named or "cc")[0]
    except ValueError:
        program = named
    if shutil.which(program) is None:
        fix = "Correct CC or unset it." if named else "Run: sudo apt install build-essential"
        raise SetupError(f"a C compiler is needed, and {program!r} was not found.", fix)


def _probe(question: str) -> Any:
    """Asks the probe a question in a process of its own.

    A probe that crashes or hangs has found nothing usable.
    """
    command = [sys.executable, "-I", "-S", probe.__file__, question]
    try:
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PROBE_TIMEOUT_S
        )
        return json.loads(answer.stdout.splitlines()[-1])
    except (subprocess.TimeoutExpired, IndexError, ValueError):
        return None
