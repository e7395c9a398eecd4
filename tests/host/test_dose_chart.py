from itertools import product

import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.methods.chart import Logbook, backtest, predict_chart, read_logbook, train
from micropancreas.methods.chart.analysis import METHODS
from micropancreas.methods.chart.paper import Hmm, anneal, as_blocks, baum_welch

NAN = np.nan


def logbook(doses, glucose=None):
    doses = np.array(doses)
    glucose = np.full(doses.shape, NAN) if glucose is None else glucose
    return Logbook("test", np.datetime64("2024-01-01") + np.arange(len(doses)), doses, glucose)


def sliding_scale(days):
    glucose = np.random.default_rng(0).uniform(70, 350, (days, 4))
    extra = np.maximum(glucose - 150, 0) / 50
    doses = np.rint([8, 4, 6, 0] + extra * [2, 1, 0, 0]).astype(int)
    doses[:, 3] = 3 * (glucose[:, 3] > 220)
    return logbook(doses, glucose)


def read(tmp_path, text, **options):
    (tmp_path / "log").write_text(text)
    return read_logbook(tmp_path / "log", **options)


def uci(*lines):
    return "".join("\t".join(line.split(" ")) + "\n" for line in lines)


@pytest.mark.parametrize(
    ("clock", "date", "slot"),
    [
        ("3:59", "1991-04-20", 3),
        ("4:00", "1991-04-21", 0),
        ("10:59", "1991-04-21", 0),
        ("11:00", "1991-04-21", 1),
        ("15:29", "1991-04-21", 1),
        ("15:30", "1991-04-21", 2),
        ("20:29", "1991-04-21", 2),
        ("20:30", "1991-04-21", 3),
    ],
)
def test_each_time_of_day_has_its_slot(tmp_path, clock, date, slot):
    book = read(tmp_path, uci(f"04-21-1991 {clock} 33 007"))
    assert (str(book.dates[0]), book.doses_u[0, slot], book.doses_u.sum()) == (date, 7, 7)


def test_a_slot_sums_its_doses_and_keeps_the_earliest_reading_before_them(tmp_path):
    day = ["8:00 33 2", "9:00 33 0.5", "8:00 58 120", "7:00 57 100", "12:00 33 4", "12:01 60 300"]
    day += ["18:00 63 250", "18:00 34 20"]
    book = read(tmp_path, uci(*(f"01-02-1991 {line}" for line in day)))
    assert str(book.dates[0]) == "1991-01-02"
    assert book.doses_u.tolist() == [[3, 4, 0, 0]]
    np.testing.assert_array_equal(book.glucose_mgdl, [[100, NAN, NAN, NAN]])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("06-31-1991 8:00 33 5", "not a date"),
        ("06-20-1991 56:35 33 5", "not a date"),
        ("06-20-1991  33 5", "no time of day"),
        (" 138 33 3A", "no date"),
        ("06-20-1991 7:00 0 ", "unknown code"),
        ("06-20-1991 7:00 33 ", "no value"),
        ("06-20-1991 7:00 58 0Hi", "not a number"),
        ("06-20-1991 7:00 58 19", "not from 20 to 600"),
        ("06-20-1991 7:00 33 61", "over 60 U in one slot"),
        ("06-20-1991 8:00 33 6", "repeats"),
    ],
)
def test_a_damaged_line_is_counted_and_changes_nothing(tmp_path, line, reason):
    book = read(tmp_path, uci("06-20-1991 8:00 33 6", "06-20-1991 18:00 33 60", line))
    [sentence] = book.drops.describe()
    assert reason in sentence
    assert sentence.endswith("(line 3)")
    assert book.doses_u.tolist() == [[6, 0, 60, 0]]
    assert np.isnan(book.glucose_mgdl).all()


@pytest.mark.parametrize(
    "text",
    [
        "date,time,glucose_mgdl,insulin_u\n2024-01-31,08:00,180.16,4\n2024-01-31,18:00,,6\n",
        "My log\nDate;Time;Glucose (mmol/L);Insulin (U)\n\n"
        "31.01.2024;8:00;10,0;4\n31.01.2024;18:00;;6",
        "01-31-2024,8:00,58.0,180.16\n01-31-2024,8:00,33.0,4.0\n01-31-2024,18:00,33.0,6.0\n",
        "timestamp,bg_mgdl,dose,type\n2024-01-31 08:00,180.16,4,Rapid\n2024-01-31 08:00,,70,NPH\n"
        "2024-01-31 18:00,,6,regular\n",
    ],
)
def test_logbooks_read_alike_however_they_were_saved(tmp_path, text):
    book = read(tmp_path, text)
    assert book.doses_u.tolist() == [[4, 0, 6, 0]]
    assert book.glucose_mgdl[0, 0] == pytest.approx(180.16)
    assert not book.drops.total


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,time,insulin_u\n01/02/2024,8:00,4\n", "--date-order"),
        ("date,time,glucose,insulin_u\n2024-01-31,8:00,100,4\n", "--unit"),
        ("date,insulin_u\n2024-01-31,4\n", "time of day"),
        ("date,time,insulin_u\n", "no rows"),
        ("a,b,c,d\n1,2,3,4\n", "no header row"),
        ("", "is empty"),
    ],
)
def test_an_unusable_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("doses_u", [[70], [35, 30]])
def test_a_habit_over_the_limit_is_refused_and_not_charted_as_no_dose(tmp_path, doses_u):
    def log(*dates):
        lines = (f"{date} {8 + n}:00 33 {u}" for date in dates for n, u in enumerate(doses_u))
        return uci("01-01-1991 18:00 33 5", *lines)

    assert read(tmp_path, log("01-01-1991", "01-02-1991", "01-31-1991")).doses_u.sum() == 5
    with pytest.raises(InputError, match="line 2: a slot often has over 60 U"):
        read(tmp_path, log("01-01-1991", "01-02-1991", "01-30-1991"))


@pytest.mark.parametrize("method", METHODS)
def test_doses_after_the_logbooks_last_line_do_not_count_as_skipped(method):
    chart = predict_chart(logbook([[9, 4, 7, 0]] * 20 + [[9, 0, 0, 0]]), method=method, days=3)
    assert chart.coming.dose_u.tolist() == [[9, 4, 7, 0]] * 3
    assert chart.coming.low_u[:, :3].all()
    assert str(chart.coming_dates[0]) == "2024-01-22"


def test_a_chart_needs_eighteen_days_and_ten_doses():
    assert len(backtest(logbook([[4, 0, 0, 0]] * 18)).test) == 6
    with pytest.raises(InputError, match="only 17 days"):
        backtest(logbook([[4, 0, 0, 0]] * 17))
    assert backtest(logbook([[0] * 4] * 2 + [[4, 0, 0, 0]] * 16))
    with pytest.raises(InputError, match="only 9 doses"):
        backtest(logbook([[0] * 4] * 3 + [[4, 0, 0, 0]] * 15))


def test_the_back_test_takes_the_first_or_the_last_days():
    book = sliding_scale(100)
    assert backtest(book).test.dates[-1] == book.dates[44]
    assert backtest(book, period="last").test.dates[-1] == book.dates[-1]


def test_a_sliding_scale_is_learned():
    summary = predict_chart(sliding_scale(45)).summary()
    assert summary["mae_u"] < 0.25
    assert summary["baseline_mae_u"] > 1


@pytest.mark.parametrize("method", METHODS)
def test_a_steady_habit_is_predicted_exactly(method):
    coming = predict_chart(logbook([[40, 0, 7, 2]] * 18), method=method, days=4).coming
    assert coming.dose_u.tolist() == [[40, 0, 7, 2]] * 4
    assert np.all((coming.low_u <= coming.dose_u) & (coming.dose_u <= coming.high_u))


@pytest.mark.parametrize(("days_since", "expected_u"), [(1, 6), (10, 12)])
def test_a_lasting_change_is_followed_and_one_odd_day_is_not(days_since, expected_u):
    book = logbook([[6, 0, 0, 0]] * 200 + [[12, 0, 0, 0]] * days_since)
    assert set(train(book).days_ahead(14).dose_u[:, 0]) == {expected_u}


@pytest.mark.parametrize("method", METHODS)
def test_no_prediction_sees_its_own_dose_or_a_later_one(method):
    book = sliding_scale(27)
    doses = book.doses_u.copy()
    doses[21:] = 30
    one, other = (backtest(b, method) for b in (book, logbook(doses, book.glucose_mgdl)))
    np.testing.assert_array_equal(one.days_ahead, other.days_ahead)
    np.testing.assert_array_equal(one.next_dose.dose_u[:4], other.next_dose.dose_u[:4])
    assert not np.array_equal(one.next_dose, other.next_dose)


def test_forward_likelihood_is_the_sum_over_all_paths():
    rng = np.random.default_rng(0)
    model = Hmm(rng.dirichlet(np.ones(4), 4), rng.dirichlet(np.ones(3), 4))
    doses = [2, 0, 1, 1]
    total = sum(
        (0.01 if path[0] else 0.97)
        * model.transitions[path[:-1], path[1:]].prod()
        * model.emissions[path, doses].prod()
        for path in product(range(4), repeat=4)
    )
    assert model.log_likelihoods(np.array([doses])) == pytest.approx(np.log(total))


@pytest.mark.parametrize("fit", [anneal, baum_welch])
def test_training_raises_the_likelihood(fit):
    blocks = as_blocks(sliding_scale(30))
    model = fit(blocks)
    assert model.log_likelihoods(blocks).sum() > Hmm.counted(blocks).log_likelihoods(blocks).sum()
    assert all(np.allclose(matrix.sum(axis=1), 1) for matrix in model)


def test_the_papers_rule_adds_the_change_that_followed_a_like_block():
    model = train(logbook(np.repeat([[3] * 4, [5] * 4], 3, axis=0)), "baum-welch")
    assert model.successor(np.full(12, 1)).tolist() == [3] * 12
    assert model.successor(np.full(12, 4)).tolist() == [5] * 12


def test_the_public_records_meet_the_targets_or_give_a_reason(real_data):
    summaries, reasons = [], []
    for path in real_data.glob("uci-diabetes/data-*"):
        try:
            summaries.append(predict_chart(read_logbook(path)).summary())
        except InputError as error:
            reasons.append(str(error))

    def mean(key):
        return np.mean([summary[key] for summary in summaries])

    assert (len(summaries), len(reasons)) == (59, 11)
    assert all("a chart needs" in reason or "no regular insulin" in reason for reason in reasons)
    assert mean("baseline_mae_u") == pytest.approx(1.14, abs=0.005)
    assert mean("mae_u") <= 0.8
    assert mean("days_ahead_mae_u") <= min(1.16, mean("baseline_days_ahead_mae_u"))


@pytest.mark.parametrize(
    "text",
    [
        "Day,Date,Time,Insulin\nWed,2024-03-13,07:30,6\n,,12:30,4",
        "time,insulin,kind\n13.3.24 7:30,6,Humalog\n13.3.24 12:30,4,\n13.3.24 22:00,9,Lantus",
        "０３-１３-２０２４\t７:３０\t３３\t６\n03-13-2024\t12:30\t３３\t４",
    ],
)
def test_a_logbook_as_people_type_it_gives_the_same_chart(tmp_path, text):
    (tmp_path / "log").write_text(text, encoding="utf-8")
    logbook = read_logbook(tmp_path / "log")
    assert (logbook.doses_u.tolist(), logbook.drops.total) == ([[6, 4, 0, 0]], 0)
