"""Makes a release's wheels and npm packages. The release build runs it.

package.py FOLDER VERSION                    the npm package `setback`, with no program
package.py FOLDER VERSION OS_ARCH PROGRAM    a platform's wheel, and its npm package
"""

import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
from typing import Any

CLIENTS = pathlib.Path(__file__).resolve().parent

# Go's name for a platform gives the wheel's and npm's. The program is static, so any libc will do.
PLATFORMS = {
    "linux_amd64": ("manylinux_2_17_x86_64.musllinux_1_1_x86_64", "linux-x64"),
    "linux_arm64": ("manylinux_2_17_aarch64.musllinux_1_1_aarch64", "linux-arm64"),
    "darwin_amd64": ("macosx_12_0_x86_64", "darwin-x64"),
    "darwin_arm64": ("macosx_12_0_arm64", "darwin-arm64"),
    "windows_amd64": ("win_amd64", "win32-x64"),
    "windows_arm64": ("win_arm64", "win32-arm64"),
}


def make_wheel(folder: str, version: str, platform: str, program: str) -> None:
    given = {
        "SETBACK_WHEEL_BINARY": program,
        "SETBACK_WHEEL_PLATFORM": platform,
        "SETBACK_WHEEL_VERSION": version.replace("-snapshot", ".dev0"),
    }
    command = [sys.executable, "-m", "pip", "wheel", "-q", "-w", folder, str(CLIENTS / "python")]
    subprocess.run(command, env=os.environ | given, check=True)


def pack(folder: str, manifest: dict[str, Any], *contents: pathlib.Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        stage = pathlib.Path(scratch)
        (stage / "package.json").write_text(json.dumps(manifest, indent=2))
        for path in (CLIENTS / "typescript" / "LICENSE", *contents):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, stage / path.name)
        npm(stage, "pack", "--pack-destination", folder)


def npm(folder: pathlib.Path, *arguments: str) -> None:
    subprocess.run(["npm", "--loglevel=error", *arguments], cwd=folder, check=True)


def pack_client(folder: str, version: str) -> None:
    source = CLIENTS / "typescript"
    npm(source, "run", "build")
    manifest = json.loads((source / "package.json").read_text())
    del manifest["scripts"], manifest["devDependencies"]
    programs = {f"@setback-dev/{name}": version for _, name in PLATFORMS.values()}
    pack(folder, manifest | {"version": version, "optionalDependencies": programs}, source / "dist")


def pack_program(folder: str, version: str, platform: str, program: str) -> None:
    system, processor = platform.split("-")
    manifest = {
        "name": f"@setback-dev/{platform}",
        "version": version,
        "description": f"The setback program for {platform}",
        "license": "Apache-2.0",
        "os": [system],
        "cpu": [processor],
        "preferUnplugged": True,
    }
    pack(folder, manifest, pathlib.Path(program))


def main(folder: str, version: str, platform: str = "", program: str = "") -> None:
    folder, program = os.path.abspath(folder), os.path.abspath(program)
    os.makedirs(folder, exist_ok=True)
    if platform:
        for_pip, for_npm = PLATFORMS[platform]
        make_wheel(folder, version, for_pip, program)
        pack_program(folder, version, for_npm, program)
    else:
        pack_client(folder, version)


if __name__ == "__main__":
    main(*sys.argv[1:])
