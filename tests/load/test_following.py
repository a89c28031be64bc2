"""A trace that is read on as it grows tells what one whole read of it does."""

import json
import shutil
import signal
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import MIB, PROGRAMS, environment, execute, run_steps

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
COMPACTIONS_OFFSET = 68
HEADER_SIZE = 96


@contextmanager
def following(trace):
    with subprocess.Popen([PROGRAMS / "follow", trace], **PIPES) as follower:

        def look():
            print(file=follower.stdin, flush=True)
            return json.loads(follower.stdout.readline())

        look.pid = follower.pid
        yield look
    assert follower.returncode == 0


def agreed(look):
    seen = look()
    assert not seen["replaced"]
    assert seen["followed"] == seen["whole"]
    assert seen["followed"]["taken_in"] == seen["followed"]["applied"]
    return seen["followed"]


def outcomes(seen):
    return [(refusal["outcome"], refusal["tries"]) for refusal in seen["refusals"]]


def test_a_running_program_is_followed_through_refusals_to_its_ending(tmp_path):
    steps = [f"alloc:{size}" for size in range(2, 42, 2)] + ["block:0", "churn:50000", "free:19"]
    steps += ["alloc:900000", "alloc:900000", "alloc:2", "alloc:800000"]
    command = [PROGRAMS / "steps", "link", *" wait ".join([*steps, "abort"]).split()]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), **PIPES) as program:
        program.stdout.readline()
        (trace,) = tmp_path.glob("oomtrace-out/*/*.oomtrace")
        with following(trace) as look:
            views = [agreed(look)]
            for _ in steps[1:]:
                print(file=program.stdin, flush=True)
                assert program.stdout.readline() == "wait 0\n"
                program.stdout.readline()
                views.append(agreed(look))
            assert Path(f"/proc/{look.pid}/maps").read_text().count(str(trace)) == 1
            print(file=program.stdin, flush=True)
            assert program.wait() == -signal.SIGABRT
            end = agreed(look)
            assert agreed(look) == end

    assert all(view["running"] for view in views)
    assert [view["held"] for view in views[:20]] == [n * (n + 1) * MIB for n in range(1, 21)]
    assert [outcomes(view) for view in views[-5:]] == [
        [],
        [("open", 1)],
        [("open", 2)],
        [("recovered", 2)],
        [("recovered", 2), ("open", 1)],
    ]
    assert outcomes(end) == [("recovered", 2), ("fatal", 1)]
    assert "main" in end["refusals"][-1]["frames"]
    assert (end["running"], end["held"], end["in_blocks"]) == (0, 382 * MIB, MIB)


def test_a_copy_that_arrives_in_pieces_is_followed_across_cut_records(tmp_path):
    recorded = run_steps(tmp_path, "alloc:64 block:0 alloc:900000 strict alloc:900000")
    content = recorded.file("*.oomtrace").read_bytes()
    (length,) = struct.unpack_from("<Q", content, 16)
    copy = tmp_path / "copy.oomtrace"
    copy.write_bytes(content[:HEADER_SIZE])
    with following(copy) as look, copy.open("ab", buffering=0) as file:
        for start in range(HEADER_SIZE, length, 7):
            assert agreed(look)["partial"]
            file.write(content[start : min(start + 7, length)])
        end = agreed(look)
    assert (end["partial"], end["held"], outcomes(end)) == (0, 64 * MIB, [("fatal", 2)])


def test_a_compacted_trace_is_said_to_be_replaced_and_the_old_one_stays_readable(tmp_path):
    trace = run_steps(tmp_path, "strict alloc:64 alloc:900000").file("*.oomtrace")
    compacted = Path(shutil.copy(trace, tmp_path / "compacted"))
    with compacted.open("r+b") as file:
        file.seek(COMPACTIONS_OFFSET)
        file.write(struct.pack("<I", 1))
    with following(trace) as look:
        before = agreed(look)
        compacted.rename(trace)
        after = look()
    assert after["replaced"]
    assert after["followed"] == before


def test_phrases_go_with_their_scope():
    """Kept, the 200,000 phrases would take megabytes."""
    result = execute([PROGRAMS / "follow", "--phrases"], None, {})
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) < 64 * 1024
