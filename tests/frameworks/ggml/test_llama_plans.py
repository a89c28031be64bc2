"""The advised values fit, and are near the largest that do, which bisection finds."""

import pytest
from llama_runs import Llama, last_true, other_ways, plan_of, root_of, typed

CONTEXT_STEP = 256


def assert_near_the_largest(llama, flags, flag, step=1):
    finding = root_of(llama.run(flags))
    plan = plan_of(finding)
    advised = int(plan[flag]) // step
    assert llama.fits(f"{flags} {typed(plan)}")
    others = typed({name: value for name, value in plan.items() if name not in (flag, "-ts")})
    largest = last_true(
        lambda value: llama.fits(f"{flags} {others} {flag} {value * step}"), advised, 2 * advised
    )
    print(f"\n{llama.release} {llama.model} {llama.cards}: {flag} {advised / largest:.3f}")
    assert advised >= 0.9 * largest, (advised, largest)
    return finding


def test_the_context(tmp_path):
    assert_near_the_largest(Llama(tmp_path, cards=2048), "-ngl 99 -c 131072", "-c", CONTEXT_STEP)


def test_the_layers(tmp_path):
    assert_near_the_largest(Llama(tmp_path, cards=480), "-ngl 99 -c 1024", "-ngl")


WAYS = [(6800, True), (7700, True), (7880, True), (7880, False)]


@pytest.mark.long
@pytest.mark.parametrize(("release", "is_hooked"), WAYS)
@pytest.mark.parametrize(
    ("model", "cards", "flags"),
    [
        ("8b", 16384, "-c 131072"),
        ("8b", 6144, "-c 32768"),
        ("8b", 8192, "-c 131072 -np 4"),
        ("8b", 8192, "-c 131072 -ctk q8_0 -ctv q8_0"),
        ("8b", "8192,8192", "-c 131072"),
        ("wordy", 4096, "-c 262144"),
        ("half", 4096, "-c 65536"),
        ("experts", 6144, "-c 131072"),
        ("windowed", 3072, "-c 524288"),
        ("hybrid", 2048, "-c 131072"),
    ],
)
def test_the_context_of_many_models(tmp_path, model, cards, flags, release, is_hooked):
    llama = Llama(tmp_path, release, model, cards, is_hooked)
    assert_near_the_largest(llama, f"-ngl 99 {flags}", "-c", CONTEXT_STEP)


@pytest.mark.long
@pytest.mark.parametrize(("release", "is_hooked"), WAYS)
@pytest.mark.parametrize(
    ("model", "cards", "flags"),
    [
        ("8b", 3072, ""),
        ("8b", 4000, "-c 8192"),
        ("8b", "1800,1800", "-c 2048"),
        ("wordy", 1080, "-c 2048"),
        ("half", 1000, "-c 2048"),
        ("experts", 1400, "-c 4096"),
        ("windowed", 1000, "-c 4096"),
    ],
)
def test_the_layers_of_many_models(tmp_path, model, cards, flags, release, is_hooked):
    llama = Llama(tmp_path, release, model, cards, is_hooked)
    assert_near_the_largest(llama, f"-ngl 99 {flags}", "-ngl")


@pytest.mark.parametrize(
    ("card", "flags", "way"),
    [(900, "-c 32768", "-ctk q8_0 -ctv q8_0 -c"), (2000, "-c 32768 -fa off", "-ub")],
)
def test_the_other_ways_hold_when_the_prompt_fills_the_context(tmp_path, card, flags, way):
    llama = Llama(tmp_path, cards=card)
    (found,) = (w for w in other_ways(root_of(llama.run(f"-ngl 99 {flags}"))) if way in w)
    words = f"{flags} {found}".split()
    tokens = int(words[max(i for i, word in enumerate(words) if word == "-c") + 1])
    assert llama.fits(f"-ngl 99 {flags} {found} -p {'a' * (tokens - 16)}")


@pytest.mark.long
@pytest.mark.parametrize("release", [6800, 7880])
@pytest.mark.parametrize("card", [490, 530, 570])
def test_the_layers_of_a_recurrent_model_fit(tmp_path, card, release):
    """Its compute buffer jumps by three layers' worth as -ngl changes, so the advice errs low."""
    llama, flags = Llama(tmp_path, release, "hybrid", card), "-ngl 99 -c 1024"
    assert llama.fits(f"{flags} {typed(plan_of(root_of(llama.run(flags))))}")
