"""Installs from conda-forge where micromamba is not at hand: install_conda.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, VirtualPackageOverrides, install, solve


async def main(folder: str, specs: list[str]) -> None:
    machine = VirtualPackage.detect(VirtualPackageOverrides.from_env())  # CONDA_OVERRIDE_*
    packages = await solve(["conda-forge"], specs, virtual_packages=machine)
    await install(packages, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
