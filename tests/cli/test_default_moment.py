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


def test_ranks_that_start_late_are_still_alike_and_the_timeline_covers_the_run(tmp_path):
    for rank in range(4):
        steps = f"alloc:{900 if rank == 0 else 300} free churn:3000"
        run = run_steps(tmp_path, steps, OOMTRACE_RUN="job", RANK=rank)
    text = run.text()
    assert "3 processes, ranks 1-3: each exited with status 0" in text
    assert "held up to 300.00 MiB; peak in use 300.00 MiB" in text
    (timeline, *_) = (line for line in text.splitlines() if line.startswith("  Timeline"))
    assert timeline in run.text("--at", "end", "--rank", "0")
