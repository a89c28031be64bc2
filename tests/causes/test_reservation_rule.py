"""The rule for reservation, on built traces."""

import pytest
from built_trace import ABSENT, NCCL, PROGRAM, PYTORCH, ROOT, TENSORFLOW, XLA, Machine, operator
from harness import MIB

CAUSE = "reservation"
XLA_FRACTION = "XLA_CLIENT_MEM_FRACTION="
ZEROS = operator("zeros")
CACHE_LINE = "/job/server.py:20"
NAMED_LINE = "/job/server.py:20 allocate_kv_cache"


def one_block(size, by=PROGRAM, asked=300, card=10_000, taken=0, older=None, **facts):
    machine = Machine(card)
    machine.occupy(taken)
    job = machine.process(**facts)
    if older:
        job.malloc(**older)
    job.malloc(size, by=by)
    job.fill(leaving=100)
    job.refused_malloc(asked, by=NCCL)
    return machine.diagnose()


def test_jax_took_three_quarters():
    diagnosis = one_block(7500, XLA)
    assert diagnosis.standing(CAUSE) == ROOT
    assert diagnosis[CAUSE].remedies == [
        ("set-env", f"{XLA_FRACTION}0.65"),
        ("set-env", "XLA_PYTHON_CLIENT_PREALLOCATE=false"),
    ]
    assert diagnosis[CAUSE].frees("set-env") == 1000
    assert diagnosis[CAUSE]["figures"] == {
        "missing": 200 * MIB,
        "set_aside": 7500 * MIB,
        "blocks": 1,
        "fraction": 0.75,
        "fitting_fraction": 0.65,
    }


def test_tensorflow_took_nearly_all():
    remedies = one_block(9400, TENSORFLOW)[CAUSE].remedies
    assert remedies == [("memory-fraction", 0.85), ("set-env", "TF_FORCE_GPU_ALLOW_GROWTH=true")]


# 200 is missing, and 500 is a twentieth.
@pytest.mark.parametrize(("size", "fraction"), [(7700, "0.70"), (7698, "0.65")])
def test_the_new_fraction_leaves_a_twentieth_of_the_card_to_spare(size, fraction):
    assert one_block(size, XLA)[CAUSE].remedies[0] == ("set-env", XLA_FRACTION + fraction)


# What is missing and the request again have to leave it a twentieth.
@pytest.mark.parametrize(("asked", "standing"), [(1300, ROOT), (1302, ABSENT)])
def test_the_request_has_to_be_small_beside_it(asked, standing):
    assert one_block(3000, XLA, asked).standing(CAUSE) == standing


@pytest.mark.parametrize(
    ("by", "size", "standing"),
    [(XLA, 3000, ROOT), (XLA, 2999, ABSENT), (PROGRAM, 4500, ROOT), (PROGRAM, 4499, ABSENT)],
)
def test_a_block_of_no_known_framework_has_to_be_larger(by, size, standing):
    assert one_block(size, by).standing(CAUSE) == standing


@pytest.mark.parametrize(
    ("by", "variable", "value"),
    [
        (XLA, "XLA_PYTHON_CLIENT_PREALLOCATE", "False"),
        (XLA, "XLA_PYTHON_CLIENT_PREALLOCATE", "0"),
        (TENSORFLOW, "TF_FORCE_GPU_ALLOW_GROWTH", "true"),
    ],
)
def test_a_framework_that_grows_on_demand_needed_its_block(by, variable, value):
    assert one_block(7500, by, **{variable: value}).standing(CAUSE) == ABSENT


@pytest.mark.parametrize(
    ("size", "by", "standing"), [(400, XLA, ABSENT), (399, XLA, ROOT), (400, NCCL, ROOT)]
)
def test_an_older_block_of_a_sixteenth_shows_a_pool_that_has_grown(size, by, standing):
    assert one_block(6400, XLA, older={"size": size, "by": by}).standing(CAUSE) == standing


@pytest.mark.parametrize(
    ("size", "standing"), [(7497.9, ABSENT), (7498, ROOT), (7502, ROOT), (7502.1, ABSENT)]
)
def test_one_of_no_known_framework_is_whole_twentieths_to_within_a_page(size, standing):
    assert one_block(size).standing(CAUSE) == standing


@pytest.mark.parametrize(
    ("card", "size", "standing"), [(10_000, 125 * 64, ABSENT), (9600, 225 * 32, ROOT)]
)
def test_a_multiple_of_64_was_more_likely_typed(card, size, standing):
    assert one_block(size, card=card).standing(CAUSE) == standing


@pytest.mark.parametrize(("twentieth", "standing"), [(64, ROOT), (63, ABSENT)])
def test_on_a_tiny_card_any_size_is_near_a_twentieth(twentieth, standing):
    diagnosis = one_block(15 * twentieth + 1, asked=120, card=20 * twentieth)
    assert diagnosis.standing(CAUSE) == standing


@pytest.mark.parametrize(("twentieths", "standing"), [(19, ROOT), (20, ABSENT)])
def test_it_may_be_a_fraction_of_what_was_free_but_not_all(twentieths, standing):
    assert one_block(twentieths * 445, taken=1100).standing(CAUSE) == standing


def test_a_worker_of_the_run_reserved_it():
    machine = Machine(10_000)
    job, worker = machine.process(), machine.process()
    worker.malloc(7500, by=XLA)
    job.fill(leaving=100)
    job.refused_tensor(300)
    assert machine.diagnose().standing(CAUSE) == ROOT


def server(
    weights=3500,
    trial=500,
    blocks=8,
    each=500,
    taken=0,
    lines=(CACHE_LINE,),
    by=ZEROS,
    rank=3,
    between=None,
    fails_at=None,
    role="",
):
    """It loads weights, tries the model, fills a row of buffers, and is then refused a little."""
    machine = Machine(10_000)
    job = machine.process()
    job.fill(leaving=10_000 - weights)
    machine.occupy(taken)
    job.drop(job.tensor(trial))
    job.empty_cache()
    shape, row = (1,) * (rank - 1) + (each * MIB,), []
    for block in range(blocks):
        row.append(job.tensor(each, at=lines[block % len(lines)], by=by, shape=shape))
        if between and block == 0:
            job.drop(job.tensor(between, at=lines[0]))
    job.fill(leaving=100)
    job.refused_tensor(200, at=fails_at)
    job.naming({block: {"role": role} for block in row})
    return machine.diagnose()


def test_a_row_of_blank_buffers_after_a_trial():
    diagnosis = server()
    assert diagnosis.standing(CAUSE) == ROOT
    assert diagnosis[CAUSE].remedies == [("memory-fraction", 0.7)]
    assert diagnosis[CAUSE].frees("memory-fraction") == 1000
    assert diagnosis[CAUSE]["figures"] == {
        "missing": 100 * MIB,
        "set_aside": 8 * 500 * MIB,
        "blocks": 8,
        "fraction": (3500 + 500 + 8 * 500) / 10_000,
        "fitting_fraction": 0.7,
    }


def test_a_kv_cache_by_name_needs_no_other_sign():
    diagnosis = server(trial=10, lines=[NAMED_LINE], by=PYTORCH, rank=2)
    assert diagnosis[CAUSE].remedies == [("memory-fraction", 0.65), ("shorter-context", None)]


@pytest.mark.parametrize(
    ("is_one", "is_not"),
    [
        pytest.param({"trial": 50}, {"trial": 48}, id="the trial takes a two-hundredth"),
        pytest.param({"weights": 2500}, {"weights": 2498}, id="in all it fills seven tenths"),
        pytest.param(
            {"weights": 1476, "taken": 1500},
            {"weights": 1474, "taken": 1500},
            id="with up to a gibibyte for the context",
        ),
        pytest.param(
            {"weights": 5000, "blocks": 4},
            {"weights": 5000, "blocks": 4, "each": 498},
            id="the row takes a fifth",
        ),
        pytest.param({"blocks": 4, "each": 1200}, {"blocks": 3, "each": 1200}, id="four blocks"),
        pytest.param(
            {"lines": ["/job/a.py:1", "/job/a.py:2"]},
            {"lines": ["/job/a.py:1", "/job/a.py:2", "/job/a.py:3"]},
            id="two lines",
        ),
        pytest.param({"between": 0.95}, {"between": 1}, id="no mebibyte is made meanwhile"),
        pytest.param({"rank": 1}, {"rank": 2}, id="matrices are weights"),
        pytest.param({"role": "buffer"}, {"role": "parameter"}, id="so is what is trained"),
        pytest.param({"by": operator("empty")}, {"by": operator("add_Tensor")}, id="no results"),
        pytest.param({}, {"fails_at": CACHE_LINE}, id="the row is complete"),
    ],
)
def test_what_tells_such_a_row_from_others(is_one, is_not):
    assert server(**is_one).standing(CAUSE) == ROOT
    assert server(**is_not).standing(CAUSE) == ABSENT


@pytest.mark.parametrize(("each", "holds"), [(1, True), (0.95, False)])
def test_blocks_under_a_mebibyte_make_no_row(each, holds):
    machine = Machine(1000)
    job = machine.process()
    for _ in range(900):
        job.malloc(each, at=NAMED_LINE)
    job.refused_malloc(200)
    assert (CAUSE in machine.diagnose().findings) == holds
