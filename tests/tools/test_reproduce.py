import json
from dataclasses import replace

import pytest

from micropancreas import errors
from micropancreas.methods.snac import study


def test_snac_reproduces_the_papers_claim_and_the_guard_completes_it(
    command, tmp_path, monkeypatch
):
    # Shortened training, on a few of the paper's starts. test_snac.py trains in full.
    for name, final in (("PAPER", 10), ("UNREPAIRED", 0), ("REFINED", 2)):
        quick = replace(getattr(study, name), most_iterations=1, final_iterations=final)
        monkeypatch.setattr(study, name, quick)
    monkeypatch.setattr(study, "FIXED_STARTS", 5)
    command("reproduce", "snac", "--patients", 20, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["lqr_nadir_mgdl"] < 51 < 65 < summary["snac_nadir_mgdl"]
    random = summary["random_parameters"]["controllers"]
    assert random["lqr"]["runs_below_50"] > random["guarded"]["runs_below_50"] == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<figure>") == 5


def test_mbrl_prints_measured_columns_beside_quoted_ones(command, tmp_path):
    pytest.importorskip("simglucose")
    pytest.importorskip("optax")
    sizes = ["--episodes", 2, "--dqn-episodes", 1]
    output = command("reproduce", "mbrl", *sizes, "--out", tmp_path).output
    assert output.count("(quoted)") == 6
    summary = json.loads((tmp_path / "summary.json").read_text())
    for key in ("completed_pct", "time_in_range_pct"):
        best_quoted = max(column[key] for column in summary["quoted"].values())
        assert summary["controllers"]["firmware"][key] > best_quoted
    assert summary["controllers"].keys() > summary["quoted"].keys()
    assert (tmp_path / "gru-dqn/adult-001.npz").is_file()
    assert "without uncertainty" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_mbrl_says_how_to_get_simglucose(command, tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(errors.MissingExtraError, match=r'pip install .*"simglucose=='):
        command("reproduce", "mbrl", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
