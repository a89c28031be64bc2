"""Growth in a run that has not failed, from stories whose every step takes one second."""

import collections
import itertools
import random

import pytest
from built_trace import ABSENT, CONTRIBUTES, FORWARD, MAKING_WEIGHTS, ROOT, Machine, operator
from harness import MIB, replay, squeezed

CARD = 10_000


class Loop:
    def __init__(self, machine=None, **facts):
        self.machine = machine or Machine(CARD)
        self.job = self.machine.process(**facts)

    def wait(self, seconds):
        now = next(self.machine.clock)
        start = now - now % 10**6 + seconds * 10**6
        self.machine.clock = itertools.count(start)
        for process in self.machine.processes:
            process.file.clock = self.machine.clock

    def steps(self, count, work=200):
        for step in range(count):
            self.wait(1)
            if work:
                self.job.drop(self.job.tensor(work, at="train.py:1"))
            yield step

    def keep(self, size=50, at="train.py:2"):
        return self.job.malloc(size, at=at)

    def standing(self, *arguments):
        return self.machine.diagnose(*arguments).standing("growth")


def leaking(steps, **facts):
    loop = Loop(**facts)
    return loop, [loop.job.tensor(256, at="train.py:2") for _ in loop.steps(steps, work=200)]


def test_the_figures_of_a_steady_leak():
    loop, _ = leaking(20)
    figures = loop.machine.diagnose()["growth"]["figures"]
    room = CARD - 20 * 256 - 200
    assert figures == {
        "kept": 20 * 256 * MIB,
        "each_repetition": 256 * MIB,
        "room": pytest.approx(room * MIB, abs=256 * MIB),
        "bytes_per_second": pytest.approx(256 * MIB, rel=0.001),
        "seconds_left": pytest.approx(room / 256, abs=1),
    }


def test_it_is_found_though_the_program_cleared_up(tmp_path):
    loop, kept = leaking(20)
    loop.job.drop(*kept)
    loop.machine.write(tmp_path)
    text = squeezed(replay(tmp_path).stdout)
    assert text.startswith("oomtrace: no failure, but GPU 0 was still filling at the end")
    assert "would fill the rest in about 1" in text
    assert "256.00 MiB a second for 19.0 s" in text
    assert "It comes from train.py:2 (5.00 GiB)." in text
    assert loop.standing() == ROOT


def test_results_that_are_joined_at_the_end_were_wanted():
    loop, _ = leaking(10)
    loop.job.tensor(2560, by=operator("cat"))
    assert loop.standing() == ABSENT


def test_a_leak_under_a_cap_is_named_beside_it(tmp_path):
    loop, _ = leaking(20)
    loop.job.refused_tensor(256, attempts=0, at="train.py:2")
    diagnosis = loop.machine.diagnose()
    assert (diagnosis.standing("allocator-cap"), diagnosis.standing("growth")) == (
        ROOT,
        CONTRIBUTES,
    )
    loop.machine.write(tmp_path)
    assert replay("--at", "15", tmp_path).stdout.startswith("oomtrace: at that moment ")


def test_a_moment_is_judged_by_what_came_before_it():
    loop, _ = leaking(30)
    assert loop.standing("--at", "3") == ABSENT
    figures = loop.machine.diagnose("--at", "10.5")["growth"]["figures"]
    assert figures["kept"] == 10 * 256 * MIB


@pytest.mark.parametrize(
    ("status", "steps", "standing"),
    [(1, 19, ABSENT), (1, 22, ROOT), (0, 39, ABSENT), (0, 42, ROOT)],
)
def test_it_takes_a_tenth_of_the_card_or_a_fifth_if_all_ended_well(status, steps, standing):
    loop = Loop()
    for _ in loop.steps(steps):
        loop.keep()
    loop.job.status = status
    assert loop.standing() == standing


def test_a_rise_within_a_second_may_be_one_pass():
    loop = Loop()
    for _ in range(50):
        loop.job.drop(loop.job.tensor(200, at="train.py:1"))
        loop.keep(100)
    loop.job.status = 1
    assert loop.standing() == ABSENT


@pytest.mark.parametrize(("later", "standing"), [(3, ROOT), (10, ABSENT)])
@pytest.mark.parametrize("moment", ["end", "peak"])
def test_a_cache_has_stopped_filling(later, standing, moment):
    loop = Loop()
    for step in loop.steps(50 + later):
        if step < 50:
            loop.keep()
    assert loop.standing("--at", moment) == standing


def test_a_window_gives_its_oldest_back():
    loop, window = Loop(), collections.deque()
    for _ in loop.steps(60):
        window.append(loop.keep())
        if len(window) > 50:
            loop.job.free(window.popleft())
    assert loop.standing() == ABSENT


def test_a_pile_is_emptied_in_each_round():
    loop = Loop()
    for size in (40, 50):
        pile = [loop.keep() for _ in loop.steps(size)]
        for allocation in pile:
            loop.job.free(allocation)
    assert loop.standing() == ABSENT


@pytest.mark.parametrize(("entries", "standing"), [(60, ABSENT), (10_000, ROOT)])
def test_a_cache_that_is_hit_ever_more_often_levels_off(entries, standing):
    loop, cache, draw = Loop(), set(), random.Random(1)
    for _ in loop.steps(100):
        if (key := draw.randrange(entries)) not in cache:
            cache.add(key)
            loop.keep()
    assert loop.standing() == standing


def test_a_pause_is_no_part_of_the_rate():
    loop = Loop()
    for step in loop.steps(60):
        loop.keep()
        if step == 30:
            loop.wait(1000)
    figures = loop.machine.diagnose()["growth"]["figures"]
    assert figures["bytes_per_second"] == pytest.approx(50 * MIB, rel=0.05)


@pytest.mark.parametrize(
    ("frame", "standing"),
    [
        ("job.py:1 download", ROOT),
        ("job.py:1 load_layers", ABSENT),
        ("job.py:1 uploadWeights", ABSENT),
        ("job.py:1 warm_up", ABSENT),
        (MAKING_WEIGHTS, ABSENT),
        (FORWARD, ABSENT),
    ],
)
def test_what_the_stack_is_doing(frame, standing):
    loop = Loop()
    for _ in loop.steps(50, work=0):
        loop.keep(at=("job.py:9", frame))
    assert loop.standing() == standing


def test_the_leaking_rank_is_named_though_another_is_fuller(tmp_path):
    machine = Machine(CARD, CARD)
    machine.process(RANK=0).tensor(9000, device=1)
    loop, _ = leaking(20, machine=machine, RANK=1)
    machine.write(tmp_path)
    title = squeezed(replay(tmp_path).stdout.partition("\n\n")[0])
    assert "GPU 0" in title
    assert f"pid {loop.job.pid}" in title
    assert machine.diagnose("--device", "1").standing("growth") == ABSENT
