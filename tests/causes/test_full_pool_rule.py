"""A run that died beside a pool whose own refusals are not seen gets no clean bill."""

import signal

import pytest
from built_trace import ABSENT, NCCL, ROOT, XLA, Ending, Event, Machine, Outcome
from harness import LAUNCHER, MIB, PROGRAMS, replay, run, run_steps, squeezed

CARD = 16_376
ARENA = {"at": "/job/serve.py:7", "by": ("/lib/libarena.so",)}


def with_one_block(size, ending=Ending.EXITED, status=1, frees=False):
    machine = Machine(CARD)
    job = machine.process()
    block = job.malloc(size, by=XLA)
    if frees:
        job.free(block)
    job.end(ending, status)
    return machine


@pytest.mark.parametrize(
    ("story", "standing"),
    [
        ({"size": CARD * 0.75}, ROOT),
        ({"size": CARD * 0.75, "frees": True}, ROOT),
        ({"size": CARD * 0.75, "ending": Ending.NONE}, ROOT),
        ({"size": CARD * 0.75, "ending": Ending.ABORTED}, ROOT),
        ({"size": CARD * 0.75, "status": 0}, ABSENT),
        ({"size": CARD * 0.75, "ending": Ending.KILLED, "status": signal.SIGTERM}, ABSENT),
        ({"size": CARD * 0.25}, ABSENT),
    ],
)
def test_a_pool_that_took_its_share_of_the_card(story, standing):
    assert with_one_block(**story).diagnose().standing("full-pool") == standing


@pytest.mark.parametrize(("size", "standing"), [(9000, ABSENT), (14_000, ABSENT), (15_400, ROOT)])
def test_a_block_of_no_round_size_has_to_fill_the_card(size, standing):
    machine = Machine(CARD)
    machine.process().malloc(size)
    machine.processes[0].end(Ending.EXITED, 1)
    assert machine.diagnose().standing("full-pool") == standing


def test_a_server_that_is_killed_with_its_cache_mapped_is_no_suspect():
    machine = Machine(CARD)
    machine.process().wake(machine.processes[0].malloc(15_400, "cuMemAddressReserve"))
    machine.processes[0].end(Ending.NONE)
    assert machine.diagnose().standing("full-pool") == ABSENT


def test_a_card_full_of_tensors_that_are_seen_is_no_suspect():
    machine = Machine(CARD)
    job = machine.process()
    job.tensor(CARD * 0.75)
    job.fill(leaving=10)
    job.end(Ending.EXITED, 1)
    assert machine.diagnose().standing("full-pool") == ABSENT


def test_no_headroom_is_claimed_for_it(tmp_path):
    with_one_block(CARD * 0.75).write(tmp_path)
    text = squeezed(replay(tmp_path).stdout)
    assert text.startswith("oomtrace: the program died, perhaps for want of GPU memory")
    assert "headroom" not in text


def shrinking(status, granted=6480):
    machine = Machine(CARD)
    job = machine.process()
    for size in (4000, 4100):
        job.malloc(size, **ARENA)
    for size in (10_000, 9000, 8400):
        job.refused_malloc(size, **ARENA)
    if granted:
        job.malloc(granted, **ARENA)
        job.file.add(Event.OUTCOME, 1, Outcome.RECOVERED, 0)
    job.end(Ending.EXITED, status)
    return machine


def test_a_death_just_after_shrinking_retries_is_suspect():
    diagnosis = shrinking(status=1).diagnose()
    assert diagnosis.standing("full-pool") == ROOT
    assert diagnosis["full-pool"]["figures"]["has_shrunk"]
    assert diagnosis.report["failures"] == []
    assert "refused 9.77 GiB, and made do with 6.33 GiB" in diagnosis["full-pool"]["evidence"][0]


@pytest.mark.parametrize("story", [{"status": 0}, {"status": 1, "granted": 100}])
def test_a_clean_end_or_an_unrelated_request_is_not(story):
    assert shrinking(**story).diagnose().findings == {}


def test_retries_that_all_fail_are_one_failure_of_uncertain_size(tmp_path):
    machine = shrinking(status=1, granted=None)
    assert [failure["bytes"] for failure in machine.diagnose().report["failures"]] == [8400 * MIB]
    machine.write(tmp_path)
    assert "the last of 3 tries, down from 9.77 GiB" in squeezed(replay(tmp_path).stdout)


@pytest.mark.parametrize(("status", "prints"), [(1, True), (0, False)])
def test_the_suspicion_is_printed_as_the_program_dies(tmp_path, status, prints):
    steps = f"alloc:3000 alloc:5500 alloc:4900 exit:{status}"
    bare = run_steps(tmp_path / "bare", steps)
    command = [LAUNCHER, "--", PROGRAMS / "steps", "link", *steps.split()]
    for result in (bare, run(tmp_path / "launched", *command, traced=False)):
        assert result.status == status
        assert result.stderr.count("oomtrace: the program died, perhaps") == prints


def test_what_it_holds_beside_the_pool_is_not_called_the_pools(tmp_path):
    result = run_steps(tmp_path, "alloc:12282 alloc:1000 exit:1", SIMGPU_CARDS_MIB=CARD)
    (finding,) = result.report()["findings"]
    assert finding["figures"]["held"] == finding["figures"]["limit"] == 12_282 * MIB
    assert finding["summary"].startswith("What looks like a pool held 11.99 GiB of the 11.99 GiB")


def test_another_librarys_memory_is_no_part_of_a_pool_that_grew():
    machine = Machine(CARD)
    job = machine.process()
    job.malloc(1000, by=NCCL)
    job.malloc(8000, **ARENA)
    job.refused_malloc(8000, **ARENA)
    job.malloc(7000, **ARENA)
    job.file.add(Event.OUTCOME, 1, Outcome.RECOVERED, 0)
    job.end(Ending.EXITED, 1)
    figures = machine.diagnose()["full-pool"]["figures"]
    assert (figures["held"], figures["limit"]) == (15_000 * MIB, (CARD - 1000) * MIB)
