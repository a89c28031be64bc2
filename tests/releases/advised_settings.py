"""Advice must suit the PyTorch at hand."""

from harness import run_torch


def test_each_setting_advised_against_fragmentation_is_accepted_and_cures(tmp_path):
    failed = run_torch(tmp_path / "failed", "small_cases", "fragmented")
    remedies = failed.report()["findings"][0]["remedies"]
    settings = [remedy["value"] for remedy in remedies if remedy["action"] == "set-env"]
    assert settings
    for number, setting in enumerate(settings):
        name, value = setting.split("=", 1)
        cured = run_torch(tmp_path / str(number), "small_cases", "fragmented", **{name: value})
        assert cured.status == 0, cured.stderr
