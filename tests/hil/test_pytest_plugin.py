import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

USERS_TESTS = """
import pytest

def test_a_low_suspends(board, patient):
    assert patient.name == "child-01"
    assert board.step(0, 50).insulin_u == 0

def test_too_strict(bench, scenario):
    reset = {"kind": "reset", "at": "12:05", "expect": {"same_doses": True}}
    bench(scenario, faults=[reset], expect={"max_glucose_mgdl": 80})
"""


def run_pytest(folder, *options, tests=USERS_TESTS):
    (folder / "test_mine.py").write_text(tests)
    words = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", *options]
    subprocess.run(words, cwd=folder, capture_output=True, check=False)
    return {case.get("name"): case for case in ElementTree.parse(folder / "junit.xml").iter()}


def test_each_board_gets_the_tests_and_an_absent_one_is_skipped(tmp_path, command, monkeypatch):
    boards = ["--board=cpython", f"--board={tmp_path / 'no-port'}"]
    cases = run_pytest(tmp_path, *boards, "--patient=child-01", "--bench-out=kept")
    assert [part.tag for part in cases["test_a_low_suspends[cpython]"]] == ["properties"]
    assert "Highest glucose at most 80" in cases["test_too_strict[cpython]"].find("failure").text
    skips = [case.find("skipped") for name, case in cases.items() if "no-port" in str(name)]
    assert ["is absent" in skip.get("message") for skip in skips] == [True, True]
    kept = sorted(path.name for path in tmp_path.glob("kept/*/*"))
    assert kept == [
        "frames.jsonl",
        "frames.jsonl",
        "report-1.html",
        "scenario-1.toml",
        "trace-1.csv",
    ]
    monkeypatch.chdir(tmp_path)
    failure = cases["test_too_strict[cpython]"].find("failure").get("message")
    again = command(*shlex.split(failure.partition("Repeat it with: micropancreas")[2]))
    assert again.exit_code == 1
    first = next(tmp_path.glob("kept/*/trace-1.csv"))
    assert first.read_text() == (tmp_path / "results/run/trace.csv").read_text()


def test_the_conformance_suite_and_repeated_patients_become_tests(tmp_path):
    patients = ["--patient=child-01", "--patient=adult-02"]
    cases = run_pytest(tmp_path, "--conformance", *patients, "-k", "protocol or board-reset")
    tests = [case for case in cases.values() if case.tag == "testcase"]
    assert len(tests) == 3
    assert {part.tag for case in tests for part in case} == {"properties"}


def test_a_board_that_is_broken_or_mistyped_is_no_skip(tmp_path):
    program = shlex.join([sys.executable, "-c", "raise SystemExit('no flash')"])
    cases = run_pytest(tmp_path, f"--board=exec:{program}", "--board=micropyton")
    assert cases["pytest"].get("errors") == "4"


def test_a_crash_fails_its_own_test_and_not_the_next(tmp_path):
    script = Path(__file__).with_name("plain_firmware.py")
    program = shlex.join([sys.executable, str(script), "state.json", "crash"])
    tests = "def test_late(bench): bench()\ndef test_early(board): board.step(0, 100)"
    cases = run_pytest(tmp_path, f"--board=exec:{program}", tests=tests)
    late, early = (case for case in cases.values() if case.tag == "testcase")
    assert "KeyError" in late.find("failure").get("message")
    assert [part.tag for part in early] == ["properties"]


def test_an_absent_board_fails_if_it_is_required(tmp_path):
    cases = run_pytest(tmp_path, f"--board={tmp_path / 'no-port'}", "--require-board")
    assert cases["pytest"].get("errors") == "2"


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, micropancreas_hil.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "serial"} & set(loaded)
