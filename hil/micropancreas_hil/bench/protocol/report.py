"""The files that a probe of the protocol leaves."""

from collections.abc import Sequence

from micropancreas.report import Cell, Report
from micropancreas.report.page import Style
from micropancreas.results import REPORT_NAME, Results

from ...link.client import Board
from .rules import Finding

_STYLES: dict[str, Style] = {"held": "good", "broken": "bad", "not tried": ""}


def write_findings(
    results: Results, board: Board, findings: Sequence[Finding], command: Sequence[object]
) -> None:
    identity = board.identity
    verdicts: list[str] = [finding.verdict for finding in findings]
    report = Report("The protocol's rules", f"board {board.name}")
    report.key_figures((verdict.capitalize(), str(verdicts.count(verdict))) for verdict in _STYLES)
    if unheld := [(Cell(e.name, "code"), e.verdict, e.why) for e in findings if e.why]:
        report.table(["Name", "Result", "Why"], unheld)
        report.heading("Every rule")
    rows = [(Cell(e.name, "code"), e.rule, Cell(e.verdict, _STYLES[e.verdict])) for e in findings]
    report.table(["Name", "Rule", "Result"], rows)
    facts = {"Firmware": identity.firmware, "Code": identity.code_hash or "not declared"}
    report.repeat(command, facts)
    report.write(results.path(REPORT_NAME))
    summary = {
        "board": board.name,
        "firmware": identity.firmware,
        "code_hash": identity.code_hash,
        "weights_hash": identity.weights_hash,
        "passed": "broken" not in verdicts,
        "rules": [finding._asdict() for finding in findings],
    }
    results.write_summary("protocol", summary)
