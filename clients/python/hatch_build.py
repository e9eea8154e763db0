"""Puts the setback program in the wheel.

From a clone it is built with Go. A release gives the program, its platform's tag and its version
in SETBACK_WHEEL_BINARY, SETBACK_WHEEL_PLATFORM and SETBACK_WHEEL_VERSION.
"""

import os
import pathlib
import shutil
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION = os.environ.get("SETBACK_WHEEL_VERSION", "0.1.0")


class CarryBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        platform = os.environ.get("SETBACK_WHEEL_PLATFORM") or _this_platform()
        name = "setback.exe" if platform.startswith("win") else "setback"
        binary = os.environ.get("SETBACK_WHEEL_BINARY") or self._build(name)
        build_data["shared_scripts"] = {binary: name}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _build(self, name: str) -> str:
        clone = pathlib.Path(self.root).parent.parent
        if not (clone / "cmd" / "setback").is_dir():
            raise RuntimeError("the wheel can be built only in a clone of the whole repository")
        if not (go := shutil.which("go")):
            raise RuntimeError("building from a clone needs Go 1.26 on the path; a wheel does not")
        binary = os.path.join(self._scratch.name, name)
        command = [go, "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/setback"]
        subprocess.run(command, cwd=clone, env=os.environ | {"CGO_ENABLED": "0"}, check=True)
        return binary


def _this_platform() -> str:
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")
