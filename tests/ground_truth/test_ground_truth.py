"""Holds oomtrace-fit to figures that were measured on real cards."""

import sys

import pytest
from ground_truth.records import RECORDS, TOP_BATCH
from ground_truth.table import batches_by_stepping_down, errors_of, predict, steps_too_high

pytestmark = pytest.mark.torch


def assert_close(record, predicted):
    errors = errors_of(record, predicted)
    assert max(map(abs, errors.values())) <= record.tolerance, errors


def test_one_peak_from_a_real_card_is_predicted():
    (record,) = (each for each in RECORDS if each.job == "single_layers.py llama_mlp 1024")
    assert_close(record, predict(record, python=sys.executable))


@pytest.mark.long
@pytest.mark.parametrize(
    "record",
    [record for record in RECORDS if record.tolerance],
    ids=lambda record: f"{record.title} on {record.card}",
)
def test_each_peak_is_predicted(record):
    assert_close(record, predict(record))


@pytest.mark.long
def test_the_largest_batches_of_timm_are_predicted():
    misses = {
        (model, card): steps_too_high(model, card, batch)
        for card in TOP_BATCH
        for model, batch in batches_by_stepping_down(card).items()
    }
    assert len(misses) == 20
    assert list(misses.values()).count(0) >= 12, misses
    assert set(misses.values()) <= {-1, 0, 1}, misses
