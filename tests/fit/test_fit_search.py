"""--try and --set, on jobs whose memory is a known function of the value."""

import random

import pytest
from fitting import answer_to, driver_job, fit
from harness import MIB, squeezed

ROOM = 24000
CARD = ["--gpu", f"{ROOM + 256}M"]


def search(folder, values, size):
    answer = answer_to(folder, *CARD, "--try", f"n={values}", *driver_job(f"take={size}"))
    return answer, [trial["value"] for trial in answer["trials"]]


def assert_finds_the_largest(folder, size, most_trials):
    largest = max(n for n in range(1, 513) if eval(size.format(n=n)) <= ROOM)
    answer, tried = search(folder, "1..512", size)
    assert (answer["verdict"], answer["best"]) == ("fits", largest)
    assert answer["needs"] == (eval(size.format(n=largest)) + 256) * MIB
    assert largest == 512 or largest + 1 in tried
    assert len(tried) <= most_trials, tried


@pytest.mark.parametrize(
    ("size", "most_trials"),
    [
        ("15000+3400*{n}", 4),
        ("900+61*{n}+{n}*7%20", 6),
        ("max(16000,8000+70*{n})", 6),
        ("100+{n}", 3),
        ("500+{n}*{n}", 9),
    ],
)
def test_a_range_takes_few_trials(tmp_path, size, most_trials):
    assert_finds_the_largest(tmp_path, size, most_trials)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(30))
def test_any_job_that_is_about_linear_takes_six_at_most(tmp_path, seed):
    choose = random.Random(seed)
    fixed = choose.randrange(100, 16000)
    slope = (ROOM - fixed) // choose.randrange(2, 500)
    floor = choose.choice([0, fixed + (ROOM - fixed) // 3])
    size = f"max({floor},{fixed}+{slope}*{{n}}+{{n}}*{choose.randrange(99)}%20)"
    assert_finds_the_largest(tmp_path, size, 6)


def test_when_the_least_does_not_fit_nothing_more_is_tried(tmp_path):
    answer, tried = search(tmp_path, "2 .. 64", "20000*{n}")
    assert (answer["verdict"], answer["best"], tried) == ("does-not-fit", None, [2])


@pytest.mark.parametrize("values", ["1,2,4,8,16", "[16, 8, 4, 2, 1, 1]", "1 2 4 8 16"])
def test_a_list_of_numbers_is_searched_in_order(tmp_path, values):
    assert search(tmp_path, values, "5000*{n}")[0]["best"] == 4


def test_each_of_a_list_of_words_is_tried(tmp_path):
    answer, tried = search(tmp_path, "big,small,big2", "dict(big=30e3,small=9,big2=40e3)['{n}']")
    assert (answer["best"], tried) == ("small", ["big", "small", "big2"])


def test_a_value_that_breaks_the_program_is_not_said_to_be_too_large(tmp_path):
    result = fit(tmp_path, *CARD, "--try", "n=1..8", *driver_job("take={n}", "leave=int({n}>5)"))
    assert result.returncode == 0
    assert "with n=5," in result.stdout
    assert "6 may fit too. The program failed" in squeezed(result.stdout)


def test_a_least_value_that_breaks_the_program_is_passed_over_once(tmp_path):
    job = driver_job("take=5000*{n}", "leave=int({n}==1)")
    assert answer_to(tmp_path, *CARD, "--try", "n=1..64", *job)["best"] == 4
    result = fit(tmp_path, *CARD, "--try", "n=1..64", *driver_job("take={n}", "leave=1"))
    assert result.returncode == 1
    assert "no answer with n=2. The program failed" in result.stderr


def test_a_name_reaches_a_variable_in_python_and_in_a_shell(tmp_path):
    job = driver_job("take=int(os.environ['BATCH'])*int(os.getenv('size'))")
    answer = answer_to(tmp_path, *CARD, "--set", "size = 5000", "--try", "BATCH=1-8", *job)
    assert answer["best"] == 4
    assert "setting" not in [doubt["kind"] for doubt in answer["doubts"]]
    script = " ".join(map(str, driver_job("take=${size}")[1:]))
    assert answer_to(tmp_path, *CARD, "--set", "size=44", "sh", "-c", script)["needs"] == 300 * MIB


def test_a_name_that_nothing_takes_gets_no_verdict(tmp_path):
    result = fit(tmp_path, *CARD, "--try", "bacth=1..8", *driver_job("take=1"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "Nothing took the setting bacth" in result.stderr
    assert "trial 2" not in result.stderr
    answer = answer_to(tmp_path, *CARD, "--set", "PYTORCH_CUDA_ALOC_CONF=1", *driver_job("take=1"))
    assert "setting" in [doubt["kind"] for doubt in answer["doubts"]]
