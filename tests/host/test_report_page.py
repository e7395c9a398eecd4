import html
import re
import shlex

import numpy as np
import pytest

from micropancreas.metrics import metrics
from micropancreas.report import Cell, Report
from micropancreas.report.drawing import envelope
from micropancreas.report.plots import glucose_axis, time_axis
from micropancreas.report.ranges import add_range_bars

AWKWARD = "<img src=x> $\\notmath$ & 'it'"


def test_users_text_stays_text_everywhere():
    report = Report(AWKWARD, AWKWARD)
    for add in (report.heading, report.text, report.warning):
        add(AWKWARD)
    report.key_figures([(AWKWARD, AWKWARD, AWKWARD)])
    report.table([AWKWARD], [[AWKWARD], [Cell(AWKWARD, "code")]], AWKWARD)
    report.repeat([AWKWARD], {AWKWARD: AWKWARD})
    with report.figure(AWKWARD) as axes:
        axes.set_title(AWKWARD)
    add_range_bars(report, {AWKWARD: metrics([100, 200])}, AWKWARD)
    page = report.html()
    assert "<img" not in page
    assert AWKWARD in html.unescape(page[page.index("<svg") : page.index("</svg>")])


@pytest.mark.filterwarnings("error")
def test_a_name_in_any_script_is_drawn_without_complaint():
    report = Report("Trial")
    with report.figure("Ranges.") as axes:
        axes.set_title("患者")
    assert ">患者<" in report.html()


def test_the_command_survives_a_shell():
    words = ["micropancreas", "run", "my meals; $HOME.toml", "--patient", "adult#001"]
    report = Report("Run")
    report.repeat(words)
    shown = re.search("<pre>(.*)</pre>", report.html())[1]
    assert shlex.split(html.unescape(shown)) == words


def test_a_page_loads_nothing_and_says_what_it_is_for():
    report = Report("Run")
    with report.figure("Glucose.") as axes:
        axes.plot([100, 200])
    page = report.html()
    assert not re.search(r'(src|href)="(?!#|data:)', page)
    assert "For research only" in page


def test_a_report_in_mmol_shows_no_mgdl():
    report = Report("Run", unit="mmol/L")
    report.glucose_figures(metrics([90, 270]))
    report.metrics_table({"Run": metrics([90, 270])})
    with report.figure("Glucose.") as axes:
        glucose_axis(axes, report.unit)
        ticks = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    assert round(ticks["10"]) == 180
    assert "3.9–10.0 mmol/L" in report.html()
    assert "mg/dL" not in report.html()


def test_thinning_a_long_line_keeps_its_extremes():
    glucose = np.full(100_000, 120.0)
    glucose[[777, 778, 99_999]] = 41, np.nan, 399
    _, thinned = envelope(np.arange(len(glucose)), glucose)
    assert (len(thinned), thinned.min(), thinned.max()) == (1500, 41, 399)
    _, falling = envelope(np.arange(9000), -np.arange(9000))
    assert (np.diff(falling) < 0).all()


@pytest.mark.parametrize(
    ("top_mgdl", "unit", "limits"), [(220, "mg/dL", "70 180"), (600, "mmol/L", "3.9 10")]
)
def test_the_target_range_is_named_on_the_axis(top_mgdl, unit, limits):
    with Report("Run").figure("Glucose.") as axes:
        glucose_axis(axes, unit, top_mgdl)
        assert set(limits.split()) <= {label.get_text() for label in axes.get_yticklabels()}
        assert np.diff(np.sort(axes.get_yticks())).min() > top_mgdl / 15


def test_days_are_counted_from_one_as_in_the_text():
    with Report("Run").figure("A week from 06:00.") as axes:
        time_axis(axes, 360, 360 + 7 * 1440)
        noons = {label.get_text(): label.get_position()[0] for label in axes.get_xticklabels()}
    assert (noons["1"], noons["5"]) == (720, 4 * 1440 + 720)


@pytest.mark.parametrize(("readings", "missed"), [([100, 120], 0), ([100, 200], 1)])
def test_a_headline_figure_is_marked_if_it_misses_its_target(readings, missed):
    report = Report("Run")
    report.glucose_figures(metrics(readings))
    assert report.html().count('class="bad"') == missed
