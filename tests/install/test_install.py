"""Each way of installing, into a clean place, and the main job run from there."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, PYTHONS, ROOT, TESTS, execute, replay_json, squeezed

CACHE = Path(sys.prefix).parent
TOOLS = CACHE / "packaging"
TOOLCHAIN = CACHE / "wheel-toolchain"
AGENT = ROOT / "src/fit/python"
INSTALLED = {
    "bin/oomtrace-fit",
    "bin/oomtrace-replay",
    "bin/oomtrace-run",
    "include/oomtrace.h",
    "lib/liboomtrace.so",
    "lib/oomtrace/sim/nvidia-smi",
    "lib/oomtrace/sim/libcuda.so",
    "lib/oomtrace/sim/libcuda.so.1",
    "lib/oomtrace/sim/libnvidia-ml.so.1",
    "lib/oomtrace/sim/libruntime.so",
    *(f"lib/oomtrace/python/{path.relative_to(AGENT)}" for path in AGENT.rglob("*.py")),
    "share/man/man1/oomtrace-fit.1",
    "share/man/man1/oomtrace-replay.1",
    "share/man/man1/oomtrace-run.1",
    "share/man/man7/oomtrace.7",
}

pytestmark = pytest.mark.timeout(600)  # a wheel is a whole build


def succeed(*command, folder=ROOT, **settings):
    result = execute(command, folder, {"PATH": os.environ["PATH"], **settings})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments, **settings):
    """Never rebuilds what other tests are running."""
    build = f"BUILD={os.path.relpath(BUILD, ROOT)}"
    return succeed("make", "-s", "--old-file=all", build, *arguments, **settings)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def assert_explains_a_failure(prefix, folder, launcher=(), preload="", libraries=""):
    folder.mkdir()
    env = {
        "LD_LIBRARY_PATH": f"{BUILD / 'sim'}:{libraries}".rstrip(":"),
        "LD_PRELOAD": f"{preload} libruntime.so",
        "OOMTRACE_NAMES_SECONDS": "100",
    }
    job = [*launcher, sys.executable, TESTS / "scenarios/small_cases.py", "fragmented"]
    result = execute(job, folder, env)
    assert "oomtrace: GPU 0 ran out of memory" in result.stderr
    assert "torch.OutOfMemoryError" in result.stderr
    assert "Full report:" in result.stderr
    replayed = succeed(prefix / "bin/oomtrace-replay", "--format", "json", folder=folder)
    report = json.loads(replayed)
    assert report["notes"] == []
    assert report["failure"]["op"] == "aten::empty"  # which takes libunwind, libdw and a demangler
    assert "holders[0]" in {block["name"] for block in report["processes"][0]["devices"][0]["live"]}


def assert_answers_a_dry_run(prefix, folder, python):
    """Nothing of the checkout's is on any path."""
    folder.mkdir()
    program = "import torch; torch.empty(int(torch.arange(4).cuda().sum()) << 28, device='cuda')"
    fit = [prefix / "bin/oomtrace-fit", "--gpu", "t4", "--format", "json"]
    answer = json.loads(succeed(*fit, "--", python, "-c", program, folder=folder))
    assert (answer["verdict"], answer["peak_allocated"] >> 20) == ("fits", 6 << 10)


def test_make_install_gives_the_bare_name_and_says_what_that_takes(tmp_path):
    prefix = tmp_path / "my tools"
    said = make("install", "PREFIX=~/my tools", "LDCONFIG=true", HOME=str(tmp_path))
    assert files_in(prefix) == INSTALLED
    assert f"add {prefix}/lib to LD_LIBRARY_PATH" in squeezed(said)
    said = make("install", f"PREFIX={prefix}", "LDCONFIG=true", LD_LIBRARY_PATH=f"{prefix}/lib")
    assert "Use it with: LD_PRELOAD=liboomtrace.so" in said
    assert_explains_a_failure(
        prefix, tmp_path / "job", preload="liboomtrace.so", libraries=prefix / "lib"
    )
    assert_answers_a_dry_run(prefix, tmp_path / "dry", sys.executable)


def test_destdir_stages_and_uninstall_takes_only_its_own(tmp_path):
    (tmp_path / "usr/local/lib").mkdir(parents=True)
    (tmp_path / "usr/local/lib/libother.so").touch()
    assert make("install", "DESTDIR=~", "LDCONFIG=false", HOME=str(tmp_path)) == ""
    assert files_in(tmp_path / "usr/local") == {*INSTALLED, "lib/libother.so"}
    make("uninstall", f"DESTDIR={tmp_path}", "LDCONFIG=false")
    assert files_in(tmp_path) == {"usr/local/lib/libother.so"}


@pytest.fixture(scope="module")
def bare_machine(tmp_path_factory):
    """The environment of a user who has no root, no compiler and no network."""
    folder = tmp_path_factory.mktemp("bare")
    for absent in "apt-get", "dpkg-query", "sudo", "cc", "gcc", "ld", "as", "pkg-config":
        (folder / absent).symlink_to("/bin/false")
    return {
        "PATH": f"{folder}:/usr/bin:/bin",
        "HOME": str(folder),
        "OOMTRACE_CACHE": str(CACHE),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(TOOLS / "wheels"),
        "CFLAGS": "--meant-for-another-compiler",
    }


def copy_of_the_source(folder):
    listed = succeed("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, bare_machine):
    source = copy_of_the_source(tmp_path_factory.mktemp("source"))
    succeed("make", "wheel", f"PYTHON={TOOLS}/bin/python", folder=source, **bare_machine)
    (built,) = source.glob("build/dist/*")
    kept = shutil.move(built, tmp_path_factory.mktemp("wheel"))
    shutil.rmtree(source)
    return Path(kept)


def pip_install(prefix, release, requirement, settings):
    succeed(PYTHONS / release / "bin/python", "-m", "venv", "--without-pip", prefix)
    pip = [TOOLS / "bin/python", "-m", "pip", "--python", prefix / "bin/python"]
    succeed(*pip, "install", requirement, folder=prefix, **settings)
    return pip


def test_the_wheel_installs_under_any_python_and_uninstalls(tmp_path, wheel, bare_machine):
    prefix = tmp_path / "venv"
    pip = pip_install(prefix, "3.14", wheel, bare_machine)
    assert files_in(prefix) >= INSTALLED
    assert (prefix / "bin/oomtrace-run").read_bytes()[:4] == b"\x7fELF"
    library = succeed(prefix / "bin/oomtrace-run", "--print-preload")
    assert library == f"{prefix}/lib/liboomtrace.so\n"

    # The wheel's own libraries win over whatever is on the user's path.
    (tmp_path / "other").mkdir()
    for carried in (prefix / "lib/oomtrace").iterdir():
        if re.match(r"lib(glib|pcre|json|dw|elf|unwind)", carried.name):
            (tmp_path / "other" / carried.name).write_text("not a library")
    assert_explains_a_failure(
        prefix, tmp_path / "job", preload=library.strip(), libraries=tmp_path / "other"
    )

    assert_answers_a_dry_run(prefix, tmp_path / "dry", CACHE / "test-3.10/bin/python")

    succeed(*pip, "uninstall", "-y", "oomtrace", **bare_machine)
    assert not [name for name in files_in(prefix) if "oomtrace" in name]


@pytest.mark.long  # a second whole build
def test_a_git_url_installs_without_root_or_a_compiler(tmp_path, bare_machine):
    source = copy_of_the_source(tmp_path / "source")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        succeed(*git, *step, folder=source)
    prefix = tmp_path / "venv"
    pip_install(prefix, "3.11", f"git+file://{source}", bare_machine)
    shutil.rmtree(source)
    assert_explains_a_failure(prefix, tmp_path / "job", launcher=[prefix / "bin/oomtrace-run"])


@pytest.mark.parametrize(
    ("cache", "advice"),
    [("my cache", "has a space. Name another folder"), ("/dev/null/cache", "could not be built")],
)
def test_a_build_that_cannot_start_says_why(tmp_path, bare_machine, cache, advice):
    command = [TOOLS / "bin/python", "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    result = execute(command, ROOT, {**bare_machine, "OOMTRACE_CACHE": str(tmp_path / cache)})
    assert result.returncode == 1
    assert advice in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    (prefix,) = folder.glob("*.data/data")
    return prefix


def test_auditwheel_agrees_with_the_tag(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_17_x86_64.whl")
    verdict = squeezed(succeed(TOOLS / "bin/auditwheel", "show", wheel))
    assert 'is consistent with the following platform tag: "manylinux_2_17_x86_64"' in verdict


def test_the_wheels_analyser_runs_on_glibc_2_17(unpacked):
    glibc = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
    program = shutil.copy(unpacked / "bin/oomtrace-replay", unpacked / "bin/on-old-glibc")
    program.chmod(0o755)
    succeed(TOOLCHAIN / "bin/patchelf", "--set-interpreter", glibc / "ld-2.17.so", program)
    arguments = ["--format", "json", "--top", "0", TESTS / "fixtures/v1-simulated-names.oomtrace"]
    old = succeed(program, *arguments, LD_LIBRARY_PATH=f"{glibc}:{TOOLCHAIN / 'lib'}")
    assert json.loads(old) == replay_json(arguments[-1])


def test_the_wheel_brings_only_glibc_into_a_traced_process(unpacked):
    glibc = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
    for library in "liboomtrace.so", "oomtrace/libunwind.so.8":
        dynamic = subprocess.check_output(["readelf", "-d", unpacked / "lib" / library], text=True)
        assert {"libc.so.6"} <= set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= glibc


def test_each_carried_library_has_its_licence_and_its_recipe(unpacked):
    licences = unpacked / "share/doc/oomtrace/licences"
    packages = dict(re.findall(r"^(lib\S+): (\S+)", (licences / "NOTICE").read_text(), re.M))
    assert set(packages) == {path.name for path in (unpacked / "lib/oomtrace").glob("*.so*")}
    for package in packages.values():
        texts = [name for name in files_in(licences / package) if not name.startswith("recipe/")]
        assert max((licences / package / name).stat().st_size for name in texts) > 500
        assert list((licences / package / "recipe").glob("*.yaml"))
    assert "GNU GENERAL PUBLIC LICENSE" in (licences / "elfutils/COPYING-GPLV3").read_text()
