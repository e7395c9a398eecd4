"""What holds for every command: one-line errors, a light start, and no need of Unix."""

import os
import subprocess
import sys

import pytest

from micropancreas_tools.cli import cli, main

UNIX_ONLY = ["termios", "tty", "pty", "fcntl", "resource", "pwd", "grp", "readline", "curses"]


@pytest.fixture
def shell(monkeypatch, tmp_path, capsys):
    """The exit status and the lines on standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["micropancreas", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, capsys.readouterr().err.splitlines()

    return run


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --days x", "'x' is not a valid integer"),
        ("run --bord cpython", "--board"),
        ("run --out file", "'file' is a file"),
        ("run --patient nobody", "unknown patient 'nobody'"),
        ("run --junit file", "file exists and is not JUnit XML"),
        ("run --junit file/junit.xml", "cannot make the folder of"),
        ("flash --mip file/package", "package: "),
        ("forecast", "Missing argument"),
        ("dose", "No such command 'dose'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(shell, tmp_path, line, cause):
    (tmp_path / "file").write_text("mine")
    status, (error,) = shell(line)
    assert status == 2
    assert cause in error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_bare_command_lists_the_others(shell):
    listed = {line.split()[0] for line in shell("")[1] if line.startswith("  ")}
    assert listed >= set(cli.commands)


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_has_help(shell, name):
    assert shell(f"{name} --help") == (0, [])


@pytest.mark.parametrize("name", ["micropython", "cpython"])
def test_a_board_on_this_computer_can_be_listed_alone(command, name):
    _, row = command("boards", name).output.splitlines()
    assert row.split()[:3] == [name, "this", "computer"]


def test_ctrl_c_is_not_mistaken_for_a_failed_expectation(shell, monkeypatch):
    def interrupt(**options):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli.commands["trial"], "callback", interrupt)
    assert shell("trial")[0] == 130


def test_an_earlier_junit_report_is_kept(shell, tmp_path):
    for name in ("junit.xml", "junit.xml.1.bak"):
        (tmp_path / name).write_text(f"<testsuites name='{name}'/>")
    assert shell("run --board cpython --junit junit.xml")[0] == 0
    assert "three-meals" in (tmp_path / "junit.xml").read_text()
    assert "junit.xml.1.bak" in (tmp_path / "junit.xml.1.bak").read_text()
    assert (tmp_path / "junit.xml.2.bak").read_text() == "<testsuites name='junit.xml'/>"


def test_a_controller_file_that_exits_fails_the_trial(shell, tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit(0)")
    status, lines = shell("trial --controller script.py:Mine")
    assert status == 2
    assert "sys.exit(0) (script.py, line 1)" in lines[-1]


def test_output_that_its_pipe_cannot_spell_is_no_failure(tmp_path):
    (tmp_path / "mine.toml").write_text('version = 1\nname = "Żółć"', encoding="utf-8")
    words = [sys.executable, "-m", "micropancreas_tools", "run", "mine.toml", "--board=cpython"]
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert b"?\xf3??: adult-01" in subprocess.check_output(words, cwd=tmp_path, env=environment)


def test_help_imports_no_heavy_library():
    loaded = python("import sys, micropancreas_tools.cli; print(*sys.modules)")
    assert not {"numpy", "numba", "pandas", "pydantic", "matplotlib", "rich"} & set(loaded)


def test_no_module_imports_what_only_unix_has():
    # Libraries such as pyserial choose by platform, so only this project's imports are refused.
    imported = python(f"""
import builtins, importlib, pkgutil
usual = builtins.__import__
def refusing(name, globals=None, *rest, **named):
    if name in {UNIX_ONLY} and (globals or {{}}).get("__name__", "").startswith("micropancreas"):
        raise ImportError(name)
    return usual(name, globals, *rest, **named)
builtins.__import__ = refusing
for name in "micropancreas", "micropancreas_fw", "micropancreas_hil", "micropancreas_tools":
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if module.name not in ("micropancreas_fw.board", "micropancreas_tools.__main__"):
            print(importlib.import_module(module.name).__name__)
""")
    assert {"micropancreas_hil.boards.process.ports", "micropancreas_hil.flash.repl"} <= set(
        imported
    )
