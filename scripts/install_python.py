"""Installs a conda-forge Python where micromamba is not at hand: install_python.py SPEC FOLDER."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(spec: str, folder: str) -> None:
    packages = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(packages, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))
