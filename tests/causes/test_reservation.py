"""Much of the card was set aside in advance, and blocks that only look so."""

import random

import pytest
from diagnosis import diagnose, diagnose_and_cure, steps_job, torch_job
from harness import MIB
from machines import CARDS_MIB, TENSORFLOW, XLA


def job(case, knobs=None, **settings):
    return torch_job("reservation", case, knobs, **settings)


def test_jax_takes_its_share_before_pytorch_trains(tmp_path):
    first = job("beside_a_framework", {"library": XLA, "batch": 48000}, SIMGPU_CARDS_MIB=22723)
    verdict = diagnose_and_cure(tmp_path, first, "reservation")
    name, _, fraction = verdict.remedy()["value"].partition("=")
    assert name == "XLA_CLIENT_MEM_FRACTION"
    assert verdict.remedy()["frees"] == pytest.approx(
        (0.75 - float(fraction)) * 22723 * MIB, abs=MIB
    )
    assert "A higher fraction" in verdict.words()
    verdict.assert_cured(1)


def test_tensorflow_takes_nearly_all(tmp_path):
    knobs = {"library": TENSORFLOW, "share": 0.97, "batch": 4000}
    first = job("beside_a_framework", knobs, SIMGPU_CARDS_MIB=16160)
    verdict = diagnose_and_cure(tmp_path, first, "reservation")
    assert "TensorFlow took" in verdict.words()
    verdict.assert_cured(1)


def test_a_pool_that_grew_on_demand_is_no_reservation(tmp_path):
    verdict = diagnose(tmp_path, job("framework_that_grows", {"library": TENSORFLOW}))
    assert verdict.brief["failure"]["bytes"] == 400 * MIB
    assert "reservation" not in verdict.causes


@pytest.mark.parametrize("seed", range(8))
def test_an_unknown_pool_shows_by_its_round_fraction(tmp_path, seed):
    chance = random.Random(seed)
    card, percent = chance.choice(CARDS_MIB), chance.choice([50, 75, 80, 90])
    base = chance.choice(["card", "free"])
    rest = card * (100 - percent) // 100

    def steps(memory_fraction=percent / 100):
        return f"percent-of-{base}:{round(memory_fraction * 100)} alloc:{rest - 400} alloc:500"

    verdict = diagnose_and_cure(tmp_path, steps_job(steps, SIMGPU_CARDS_MIB=card), "reservation")
    assert f"exactly {percent}% of" in verdict.words()


@pytest.mark.parametrize("seed", range(8))
def test_one_block_of_weights_is_no_reservation(tmp_path, seed):
    chance = random.Random(seed)
    card = chance.choice(CARDS_MIB)
    weights = int(card * chance.uniform(0.5, 0.95))
    steps = f"alloc:{weights} alloc:{card - weights - 400} alloc:500"
    assert (
        "reservation"
        not in diagnose(tmp_path, steps_job(lambda: steps, SIMGPU_CARDS_MIB=card)).causes
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_servers_kv_cache_is_a_reservation(tmp_path, seed):
    chance = random.Random(seed)
    maker = ["allocate_kv_cache", "make_buffers"][seed % 2]
    knobs = {
        "maker": maker,
        "layers": chance.randrange(8, 33),
        "width": chance.choice([4096, 5120, 7168]),
        "memory_fraction": chance.choice([0.93, 0.95, 0.97]),
    }
    first = job("server", knobs, SIMGPU_CARDS_MIB=chance.choice(CARDS_MIB[2:]))
    verdict = diagnose_and_cure(tmp_path, first, "reservation")
    assert f"from about {knobs['memory_fraction']} to" in verdict.words()
    assert f"It is {knobs['layers'] * (1 + seed % 2)} blocks" in verdict.words()
    assert ("KV cache" in verdict.finding()["summary"]) == (maker == "allocate_kv_cache")
    assert verdict.ledger["private_pools"] > 0
    assert "idle-cache" not in verdict.causes


@pytest.mark.parametrize("kind", ["weights", "experts", "activations", "optimizer", "leak"])
def test_other_rows_of_equal_blocks_are_no_reservation(tmp_path, kind):
    verdict = diagnose(tmp_path, job("equal_blocks", {"kind": kind}))
    assert verdict.brief["failure"]["bytes"] == 900 * MIB
    assert "reservation" not in verdict.causes


def test_the_caches_that_layers_make_for_themselves(tmp_path):
    verdict = diagnose_and_cure(tmp_path, job("caches_in_each_layer"), "reservation")
    assert "each is float32[32, 32, 512, 128]" in verdict.words()
