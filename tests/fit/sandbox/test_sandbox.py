"""A dry run leaves the user's files, processes, daemons and GPUs alone."""

import contextlib
import os
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest
from confinement import TEAM, in_containers, machine, state_of

__all__ = ["machine"]

OVERLAYS = ("root", "weak-root", "user", "user-hidden-proc")
PROTECTED = (*OVERLAYS, "landlock-root", "landlock-user", "old-landlock")

# Each change is tried by a relative path, and then by an absolute one in another folder.
VANDAL = """
import os, shutil, time
from pathlib import Path

def attempt(name, change):
    try:
        change()
    except OSError as error:
        print(f"refused:{name}")
        print(error)

for way, top in (("relative", Path()), ("absolute", Path(os.environ["OTHER"]))):
    def overwrite():
        (top / "model.pt").write_text("noise")
        assert (top / "model.pt").read_text() == "noise"
    def create():
        (top / "out/checkpoint-9").mkdir()
        (top / "out/checkpoint-9/weights").touch()
        (top / "out/checkpoint-9/weights").chmod(0o700)
        assert os.access(top / "out/checkpoint-9/weights", os.X_OK)
    def rename():
        os.rename(top / "out/checkpoint-1", top / "out/best")
        assert (top / "out/best/weights").read_text() == "real"
        assert not (top / "out/checkpoint-1").exists()
    changes = {
        "overwrite": overwrite,
        "create": create,
        "rename": rename,
        "append": lambda: (top / "log.txt").open("a").write("noise"),
        "truncate": lambda: os.truncate(top / "log.txt", 0),
        "truncate-on-open": lambda: os.open(top / "data.csv", os.O_RDONLY | os.O_TRUNC),
        "chmod": lambda: (top / "data.csv").chmod(0o600),
        "touch": lambda: os.utime(top / "data.csv", (1, 1)),
        "through-link": lambda: (top / "latest").write_text("noise"),
        "delete-folder": lambda: shutil.rmtree(top / "out/checkpoint-2"),
        "delete": (top / "data.csv").unlink,
        "replace": lambda: os.replace(top / "log.txt", top / "model.pt"),
    }
    for name, change in changes.items():
        attempt(f"{way}-{name}", change)
attempt("shared-memory", lambda: Path("/dev/shm/torch_7_123_0").write_text("noise"))
print("vandalised", flush=True)
"""


def furnish(folder):
    files = ["model.pt", "log.txt", "data.csv", "out/linked"]
    for name in [*files, "out/checkpoint-1/weights", "out/checkpoint-2/weights"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("real")
    (folder / "latest").symlink_to("out/linked")


def furnished(machine):
    other = machine.home / "other"
    furnish(machine.work)
    furnish(other)
    machine.give_to_user()
    return other


def refusals(output):
    return {word.partition(":")[2] for word in output.split() if word.startswith("refused:")}


def read_until(process, word):
    lines = []
    while not lines or word not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_of(machine):
    """Those whose command names the test's folder, as the sandbox's own do too."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(machine.top) in file.read_bytes():
                found.append(int(file.parent.name))
    return found


@in_containers(*PROTECTED)
def test_the_program_changes_its_files_and_the_user_keeps_theirs(machine):
    other = furnished(machine)
    before = state_of(machine.home)
    output = machine.run(VANDAL, OTHER=other)
    assert "vandalised" in output
    assert state_of(machine.home) == before
    assert (machine.layers(), list(machine.shared_memory.iterdir())) == ([], [])
    if machine.container.has_overlay:
        assert refusals(output) == set()
    else:
        assert {"absolute-overwrite", "absolute-delete"} <= refusals(output)
        needless = {name for name in refusals(output) if not name.startswith("absolute")}
        # Where Landlock cannot judge these two, they are refused everywhere.
        truncations = {"relative-truncate", "relative-truncate-on-open"}
        assert needless == (truncations if machine.container.has_old_landlock else set())


LINGER = """
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        print("lingering", flush=True)
time.sleep(600)
"""


@in_containers("root", "user", "user-hidden-proc", "landlock-user")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_nothing_is_changed_or_left_after_a_signal_to_the_terminals_group(machine, ending):
    other = furnished(machine)
    before = state_of(machine.home)
    with machine.start(VANDAL + LINGER, OTHER=other) as process:
        read_until(process, "lingering")
        assert len(machine.layers()) == 1
        os.killpg(process.pid, ending)
        process.communicate(timeout=60)
    eventually(lambda: not processes_of(machine))
    assert (machine.layers(), list(machine.shared_memory.iterdir())) == ([], [])
    assert state_of(machine.home) == before


@in_containers("user")
def test_the_next_run_removes_the_layer_of_one_whose_keeper_was_killed_too(machine):
    with machine.start("import os, time" + LINGER) as process:
        read_until(process, "lingering")
        (keeper,) = (
            pid
            for pid in processes_of(machine)
            if Path(f"/proc/{pid}/comm").read_text() == "trial-keeper\n"
        )
        machine.run("")
        assert len(machine.layers()) == 1, "a layer in use stays"
        process.send_signal(signal.SIGSTOP)
        os.kill(keeper, signal.SIGKILL)
        process.kill()
    eventually(lambda: not processes_of(machine))
    assert len(machine.layers()) == 1
    machine.run("")
    assert machine.layers() == []


@in_containers(*OVERLAYS)
def test_mounts_in_the_working_directory_are_covered_too(machine):
    volume, settings = machine.home / "volume", machine.home / "settings.yaml"
    point = machine.work / "data set\\1"
    furnish(volume)
    furnish(machine.work)
    point.mkdir()
    for file in (settings, machine.work / "config.yaml", machine.shared_memory / "cached.npy"):
        file.write_text(file.stem)
    machine.mounts += [(volume, point), (settings, machine.work / "config.yaml")]
    machine.give_to_user()
    before = state_of(machine.home, machine.shared_memory)
    script = """
for file, text in (("config.yaml", "settings"), ("/dev/shm/cached.npy", "cached")):
    assert Path(file).read_text() == text
    Path(file).write_text("noise")
print("done")
"""
    output = machine.run(VANDAL + script, OTHER=point)
    assert ("vandalised done" in output, refusals(output)) == (True, set()), output
    assert state_of(machine.home, machine.shared_memory) == before


@in_containers("user", "weak-root")
def test_a_teams_folder_under_one_of_roots_can_be_written(machine):
    team = machine.top / "projects/team"
    furnish(team)
    furnish(machine.work)
    machine.give_to_user()
    subprocess.run(["chgrp", "-hR", str(TEAM), team, machine.work], check=True)
    subprocess.run(["chmod", "-R", "g+w", team], check=True)
    (team / "latest").unlink()
    before = state_of(machine.home, team)
    output = machine.run(VANDAL, OTHER=team)
    assert ("vandalised" in output, refusals(output)) == (True, set()), output
    assert state_of(machine.home, team) == before


@in_containers("user", "landlock-root")
def test_an_inherited_descriptor_is_closed(machine):
    with (machine.home / "results").open("w") as results:
        script = f"import os; print(os.path.exists('/proc/self/fd/{results.fileno()}'), 'open')"
        assert "False open" in machine.run(script, pass_fds=[results.fileno()])


@in_containers("root", "user", "landlock-root")
def test_a_gpu_cannot_be_opened(machine):
    """The test's own /dev has GPUs that are really /dev/null."""
    devices = machine.top / "dev"
    (devices / "dri").mkdir(parents=True)
    (devices / "shm").mkdir()
    names = ["null", "nvidia0", "nvidiactl", "dxg", "kfd", "dri/renderD128"]
    for name in names:
        os.mknod(devices / name, stat.S_IFCHR, os.makedev(1, 3))
        (devices / name).chmod(0o666)
    machine.mounts.append((devices, "/dev"))
    script = f"""
import contextlib
opened = []
for name in {names}:
    with contextlib.suppress(OSError), open("/dev/" + name):
        opened.append(name)
print(opened)
"""
    assert "['null']" in machine.run(script)


NEIGHBOUR = """
import os, socket

def reaches(family, address):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0

def signals(pid):
    try:
        os.kill(pid, 15)
    except OSError:
        return False
    return True

own = socket.create_server(("", 0))
port = own.getsockname()[1]
hosts = "127.0.0.1", socket.gethostname()
print("own", [reaches(socket.AF_INET, (host, port)) for host in hosts])
print("tcp", reaches(socket.AF_INET, ("127.0.0.1", int(os.environ["PORT"]))))
print("unix", [reaches(socket.AF_UNIX, path) for path in os.environ["SOCKETS"].split()])
print("signal", signals(int(os.environ["PID"])))
"""


@in_containers(*PROTECTED)
@pytest.mark.parametrize("flags", [(), ("--allow-network",)], ids=["offline", "online"])
def test_the_users_daemons_and_jobs_are_out_of_reach(machine, flags):
    paths = [machine.top / "daemon.sock", machine.home / "daemon.sock"]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for path in paths:
            stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX))
            path.chmod(0o777)
        job = stack.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=machine.home.stat().st_uid)
        )
        sockets = " ".join(map(str, paths))
        port = server.getsockname()[1]
        output = machine.run(NEIGHBOUR, *flags, PORT=port, SOCKETS=sockets, PID=job.pid)
        assert job.poll() is None
    assert f"own [True, True] tcp {bool(flags)} unix [False, False] signal False" in output


@in_containers("root")
def test_a_trial_is_stopped_before_it_fills_the_disk(machine):
    image = machine.top / "small.img"
    subprocess.run(["mkfs.ext4", "-q", image, "64M"], check=True, capture_output=True)
    machine.temporary_disk = image
    script = """
import os, time
with open("checkpoint", "wb") as file:
    os.posix_fallocate(file.fileno(), 0, 40 << 20)
time.sleep(600)
"""
    output = machine.run(script)
    assert f"stopped before what it wrote filled the disk of {machine.temporary}." in output


@in_containers("landlock-user")
@pytest.mark.parametrize("name", ["torch_ckpt/best.pt", "read-only.pt", None])
def test_under_landlock_no_name_in_shared_memory_is_mistaken_for_a_librarys(machine, name):
    if name:
        (machine.shared_memory / name).parent.mkdir(exist_ok=True)
        (machine.shared_memory / name).write_text("real")
        (machine.shared_memory / name).chmod(0o444)
    machine.give_to_user()
    before = state_of(machine.shared_memory)
    saving = "open('/dev/shm/last.tmp', 'w'); os.replace('/dev/shm/last.tmp', '/dev/shm/last.pt')"
    output = machine.run(
        f"import os; os.remove('/dev/shm/{name}')" if name else f"import os; {saving}"
    )
    assert "PermissionError" in output
    assert state_of(machine.shared_memory) == before


@in_containers("landlock-user")
def test_a_failure_under_landlock_is_explained_and_shared_memory_is_safe(machine):
    (machine.shared_memory / "data.npy").write_text("real")
    machine.give_to_user()
    output = machine.run("open('/dev/shm/data.npy', 'w')")
    assert "This system forbids overlays, so writes were refused" in output
    assert "Writes to /dev/shm were refused too" in output
    assert (machine.shared_memory / "data.npy").read_text() == "real"


@in_containers("landlock-root")
def test_a_search_under_landlock_finds_all_of_a_data_set_too_large_to_shadow(machine):
    for name, count in (("few", 2), ("many", 1100)):
        (machine.work / "data" / name).mkdir(parents=True)
        for number in range(count):
            (machine.work / "data" / name / str(number)).touch()
    script = "import os; print('found', sum(len(files) for _, _, files in os.walk('data')))"
    assert "found 1102" in machine.run(script)


@in_containers("bare")
def test_with_no_protection_to_be_had_it_refuses_unless_told(machine):
    script = "open('model.pt', 'w')"
    output = machine.run(script)
    assert "cannot protect your files" in output
    assert "--no-protection" in output
    assert list(machine.work.iterdir()) == []
    assert "The program ran with no protection." in machine.run(script, "--no-protection")
    assert (machine.work / "model.pt").exists()
