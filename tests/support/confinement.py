"""Runs oomtrace-fit as the kinds of user, and in the kinds of container, that its sandbox meets.

Each run has a mount namespace of its own, so nothing that is mounted here is seen elsewhere.
"""

import ctypes
import os
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import BUILD, squeezed

USER, TEAM = 4321, 4322
LIBC = ctypes.CDLL(None, use_errno=True)
SYS_CLONE, SYS_UNSHARE, SYS_LANDLOCK_CREATE_RULESET = 56, 272, 444
NEW_MOUNTS, NEW_USERS, ANY_NAMESPACE = 0x20000, 0x10000000, 0x7E020000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
HAS_LANDLOCK = LIBC.syscall(SYS_LANDLOCK_CREATE_RULESET, 0, 0, 1) > 0


@dataclass(frozen=True)
class Container:
    is_root: bool = True
    forbidden_namespaces: int = 0
    has_landlock: bool = True
    has_old_landlock: bool = False
    has_sys_admin: bool = True
    hides_part_of_proc: bool = False

    @property
    def has_overlay(self):
        return self.forbidden_namespaces != ANY_NAMESPACE


CONTAINERS = {
    "root": Container(forbidden_namespaces=NEW_USERS),
    "weak-root": Container(has_sys_admin=False),
    "user": Container(is_root=False),
    "user-hidden-proc": Container(is_root=False, hides_part_of_proc=True),
    "landlock-root": Container(forbidden_namespaces=ANY_NAMESPACE),
    "landlock-user": Container(is_root=False, forbidden_namespaces=ANY_NAMESPACE),
    "old-landlock": Container(forbidden_namespaces=ANY_NAMESPACE, has_old_landlock=True),
    "bare": Container(forbidden_namespaces=ANY_NAMESPACE, has_landlock=False),
}


def check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind=None, flags=0, options=None):
    source, target, kind, options = (
        text and os.fsencode(text) for text in (source, target, kind, options)
    )
    check(LIBC.mount(source, target, kind, ctypes.c_ulong(flags), options))


def forbid(container):
    """A seccomp filter, as Docker's default profile has."""
    load, equals, has_bits, answer = 0x20, 0x15, 0x45, 0x06
    number, first_argument, fail, allow = 0, 16, 0x50000, 0x7FFF0000
    code = []
    for call in (SYS_CLONE, SYS_UNSHARE):
        code += [(load, 0, 0, number), (equals, 0, 3, call), (load, 0, 0, first_argument)]
        code += [(has_bits, 0, 1, container.forbidden_namespaces), (answer, 0, 0, fail | 1)]
    if not container.has_landlock:
        code += [(load, 0, 0, number), (equals, 0, 1, SYS_LANDLOCK_CREATE_RULESET)]
        code += [(answer, 0, 0, fail | 38)]
    code += [(answer, 0, 0, allow)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in code))
    set_seccomp, filtered = 22, 2
    check(
        LIBC.prctl(set_seccomp, filtered, struct.pack("HP", len(code), ctypes.addressof(program)))
    )


@dataclass
class Machine:
    """`top` is a folder that anyone can enter. The user's files are in `home`."""

    top: Path
    container: Container
    mounts: list = field(default_factory=list)
    temporary_disk: Path | None = None  # an image to mount on TMPDIR

    def __post_init__(self):
        self.home, self.temporary, self.shared_memory = (
            self.top / name for name in ("home", "temporary", "shm")
        )
        self.work = self.home / "my work, v2: naïve"
        self.tools = [(BUILD, self.top / "build"), (sys.base_prefix, self.top / "python")]
        for folder in (self.work, self.temporary, self.shared_memory):
            folder.mkdir(parents=True)
        for _, folder in self.tools:
            folder.mkdir()
        # The tests' own Python may be in a folder that only root can enter.
        self.python = sys.executable if self.container.is_root else self.top / "python/bin/python3"

    def give_to_user(self):
        if not self.container.is_root:
            folders = (self.home, self.temporary, self.shared_memory)
            subprocess.run(["chown", "-hR", f"{USER}:{USER}", *folders], check=True)

    def enter(self):
        check(LIBC.unshare(NEW_MOUNTS))
        mount(None, "/", flags=RECURSIVE | PRIVATE)
        for source, target in [*self.tools, (self.shared_memory, "/dev/shm"), *self.mounts]:
            mount(source, target, flags=BIND)
        if self.temporary_disk:
            subprocess.run(["mount", "-o", "loop", self.temporary_disk, self.temporary], check=True)
        if self.container.hides_part_of_proc:
            mount("/dev/null", "/proc/interrupts", flags=BIND)
        forbid(self.container)
        if not self.container.has_sys_admin:
            drop_from_bounding_set, sys_admin = 24, 21
            check(LIBC.prctl(drop_from_bounding_set, ctypes.c_ulong(sys_admin)))
        if not self.container.is_root:
            os.setgroups([TEAM])
            os.setgid(USER)
            os.setuid(USER)
        os.chdir(self.work)

    def start(self, script, *flags, pass_fds=(), **settings):
        command = [self.top / "build/bin/oomtrace-fit", "--gpu", "t4", *flags, "--"]
        environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "HOME": self.home,
            "TMPDIR": self.temporary,
            "OOMTRACE_DIR": self.temporary / "runs",
            **settings,
        }
        if self.container.has_old_landlock:
            environment["LD_PRELOAD"] = self.top / "build/tests/libold_landlock.so"
        (self.top / "script.py").write_text(script)
        return subprocess.Popen(
            [*command, self.python, "-u", self.top / "script.py"],
            env={name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            preexec_fn=self.enter,
            start_new_session=True,
            pass_fds=pass_fds,
        )

    def run(self, script, *flags, **settings):
        """All that the program and oomtrace-fit print, on one line."""
        return squeezed(self.start(script, *flags, **settings).communicate(timeout=300)[0])

    def layers(self):
        return list(self.temporary.glob("oomtrace-fit-layer-*"))


def state_of(*folders):
    """All that a user could notice of their files."""
    state = {}
    for path in (path for folder in folders for path in (folder, *folder.rglob("*"))):
        status = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        state[path] = (content, status.st_mode, status.st_uid, status.st_mtime_ns, status.st_nlink)
    return state


@pytest.fixture
def machine(request):
    """Takes the name of a container, through `in_containers`."""
    container = CONTAINERS[request.param]
    if os.geteuid() != 0:
        pytest.skip("only root can play other users and containers")
    if not container.has_overlay and container.has_landlock and not HAS_LANDLOCK:
        pytest.skip("this kernel has no Landlock")
    with tempfile.TemporaryDirectory(prefix="oomtrace-test-", dir="/var/tmp") as top:
        os.chmod(top, 0o755)
        machine = Machine(Path(top), container)
        machine.give_to_user()
        yield machine


def in_containers(*names):
    return pytest.mark.parametrize("machine", names, indirect=True)
