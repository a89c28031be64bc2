"""Gathers the libraries that the wheel carries, with their licences: collect_libraries.py TOOLCHAIN

They go in TOOLCHAIN/carried, laid out as they are installed. Each is copied from its package and
not from the toolchain, since installing a package writes the toolchain's path into its files.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

WANTED = ["libglib-2.0.so.0", "libjson-c.so.5", "libdw.so.1", "libz.so.1", "libunwind.so.8"]

NOTICE = """\
The shared libraries in lib/oomtrace are unchanged copies from these conda-forge packages. Each has
a folder here with its licence, and the recipe that built it, which gives the address of its source
and holds any patches. oomtrace loads them at run time, so you may replace any of them with a
compatible build of your own.

"""


def with_dependencies(folder: Path, names: list[str]) -> set[str]:
    listing = subprocess.check_output(["ldd", *names], cwd=folder, env={"PATH": "/usr/bin:/bin"})
    found = re.findall(r"(\S+) => (.+) \(0x", listing.decode())
    return {*names, *(name for name, path in found if Path(path).parent.samefile(folder))}


def collect(toolchain: Path) -> None:
    packages: list[dict[str, Any]] = [
        json.loads(path.read_text()) for path in sorted(toolchain.glob("conda-meta/*.json"))
    ]
    unpacked = {package["name"]: Path(package["extracted_package_dir"]) for package in packages}
    libraries = toolchain / "carried/lib/oomtrace"
    licences = toolchain / "carried/share/doc/oomtrace/licences"
    libraries.mkdir(parents=True)

    notice = NOTICE
    for library in sorted(with_dependencies(toolchain / "lib", WANTED)):
        (package,) = (package for package in packages if f"lib/{library}" in package["files"])
        name = package["name"]
        shutil.copy(unpacked[name] / "lib" / library, libraries)
        shutil.copytree(unpacked[name] / "info/licenses", licences / name, dirs_exist_ok=True)
        shutil.copytree(
            unpacked[name] / "info/recipe", licences / name / "recipe", dirs_exist_ok=True
        )
        notice += (
            f"{library}: {name} {package['version']} {package['build']}, {package['license']}\n"
        )
    # Two packages' licence files only refer to another text.
    shutil.copy(unpacked["make"] / "info/licenses/COPYING", licences / "elfutils/COPYING-GPLV3")
    shutil.copy(unpacked["pcre2"] / "share/doc/pcre2/LICENCE.md", licences / "pcre2")
    (licences / "NOTICE").write_text(notice)


if __name__ == "__main__":
    collect(Path(sys.argv[1]))
