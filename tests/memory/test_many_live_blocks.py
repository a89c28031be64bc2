"""Among very many live blocks, the sums by stack are kept up to date and not made afresh."""

import pytest
from built_trace import Event, Machine, in_bytes
from diagnosis import detect
from harness import MIB


@pytest.mark.parametrize("bystanders", [10, 20_000])
@pytest.mark.parametrize(("keeping", "weight"), [(40, "root"), (5, "absent")])
def test_they_do_not_change_what_is_found_to_grow(tmp_path, bystanders, keeping, weight):
    machine = Machine(10_000)
    job = machine.process()
    arena = job.malloc(20)
    site = job.tensor_site(1 / 1024, at="train.py:9 load")
    fields = (in_bytes(1 / 1024), *job.file.references(site))
    for index in range(bystanders):
        job.file.add_block(Event.BLOCK, site, arena.address + 1024 * index, *fields)
    kept = []
    for _ in range(40):
        job.drop(job.tensor(20, at="train.py:1 loop"))
        kept.append(job.tensor(100, at="train.py:2 loop"))
        job.drop(*kept[:-keeping])
        del kept[:-keeping]
    machine.write(tmp_path)
    found = detect("growth", tmp_path)
    assert found["weight"] == weight
    assert weight == "absent" or found["each_repetition"] == 100 * MIB
