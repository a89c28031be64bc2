"""Which moment a report opens at."""

from harness import run_steps


def test_the_text_report_of_a_run_that_ended_well_opens_at_its_peak(tmp_path):
    run = run_steps(tmp_path / "well", "alloc:100 alloc:900 free free")
    assert run.text() == run.text("--at", "peak")
    assert run.text("--device", "0") == run.text("--device", "0", "--at", "peak")
    assert run.text().startswith("oomtrace: no failure recorded; memory at the peak")
    assert "peak 1000.00 MiB allocated" in run.text().partition("Peak and headroom")[2]
    assert "900.00 MiB" in run.text()
    assert run.report()["at"] == "end"
    badly = run_steps(tmp_path / "badly", "alloc:100 free exit:3")
    assert badly.text().startswith("oomtrace: no failure recorded; memory at the end")
