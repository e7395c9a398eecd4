import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest

from micropancreas.bodies import UVA_PADOVA
from micropancreas.bodies.uva_padova import insulin_effect
from micropancreas.errors import InputError
from micropancreas.patients import GROUPS, draw_patients, find_patient, is_held_out, load_cohort
from micropancreas.patients.cohorts import BUILTIN_FILE
from micropancreas.patients.population import MAX_COUNT, POPULATION_FILE
from micropancreas.scenario import load_scenario
from micropancreas.sim import Simulation
from micropancreas_tools.fit_population import fit_population, fitting_patients


@pytest.fixture
def cohort_file(tmp_path):
    def write(text):
        path = tmp_path / "my cohort.toml"
        path.write_text(f"version = 1\n{text}", encoding="utf-8")
        return path

    return write


def fasting_glucose(patients, extra_u=0.0, hours=24):
    simulation = Simulation(patients, load_scenario("fasting"))
    basal_u = np.array([patient.basal_u_per_h for patient in patients]) / 12
    glucose = []
    for step in range(12 * hours):
        simulation.advance(basal_u + (extra_u if step == 0 else 0))
        glucose.append(simulation.glucose_mgdl)
    return np.array(glucose)


def test_builtin_cohort_has_ten_of_each_group():
    names = [(patient.name, patient.group) for patient in load_cohort()]
    assert names == [(f"{group}-{n:02}", group) for group in GROUPS for n in range(1, 11)]


def test_builtin_cohort_never_changes_by_accident():
    digest = hashlib.sha256(BUILTIN_FILE.read_text(encoding="utf-8").encode()).hexdigest()
    assert digest[:16] == "b5ce0119d085ff8f"


def test_reading_simglucose_patients_imports_neither_it_nor_pandas():
    code = (
        "import sys; from micropancreas.patients import load_cohort;"
        "print(len(load_cohort('simglucose')), {'simglucose', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "30 set()"


@pytest.mark.parametrize(("typed", "name"), [(" Adult-01", "adult-01"), ("CHILD#002", "child#002")])
def test_names_forgive_case_and_spaces(typed, name):
    assert find_patient(typed).name == name


@pytest.mark.parametrize(("typed", "offer"), [("adult-1", "adult-01"), ("adult#01", "adult#001")])
def test_unknown_patient_is_offered_the_nearest(typed, offer):
    with pytest.raises(InputError, match=f"unknown patient '{typed}'.*{offer}"):
        find_patient(typed)


def test_unknown_cohort_is_offered_the_known():
    with pytest.raises(InputError, match="builtin, simglucose"):
        load_cohort("bulitin")


def test_steady_state_matches_simglucose():
    # adult#004's listed rates belong to another body weight than its listed one.
    for patient in (p for p in fitting_patients() if p.name != "adult#004"):
        given = {name: patient.parameters[name] for name in UVA_PADOVA.independent}
        parameters, state = UVA_PADOVA.at_rest(given)
        assert parameters == pytest.approx(patient.parameters)
        assert state == pytest.approx(patient.state)


def test_every_patient_rests_on_basal():
    patients = load_cohort() + draw_patients(300, seed=3, spread=2)
    resting = [patient.parameters["Gb"] for patient in patients]
    assert np.abs(fasting_glucose(patients) - resting).max() < 1e-6


def test_every_body_dips_and_recovers_after_a_bolus():
    patients = draw_patients(300, seed=4)
    fall = [patient.parameters["Gb"] for patient in patients] - fasting_glucose(patients, 0.2, 96)
    assert fall.min() > -1e-6
    assert (fall[-1] < 0.2 * fall.max(axis=0)).all()


def test_linearised_fall_tracks_the_simulated_one():
    patients = draw_patients(90, seed=5)
    glucose = fasting_glucose(patients, 0.1)
    simulated = 10 * ([patient.parameters["Gb"] for patient in patients] - glucose.min(axis=0))
    predicted = [insulin_effect(patient.parameters, patient.state)[1] for patient in patients]
    assert np.log(simulated / predicted).std() < 0.2


def test_draws_depend_on_the_seed_and_not_on_the_count():
    assert draw_patients(500, seed=1)[:7] == draw_patients(7, seed=1)
    assert draw_patients(1, seed=1)[0].parameters != draw_patients(1, seed=2)[0].parameters


def test_no_spread_gives_one_body_to_a_group():
    assert len({p.parameters["Vmx"] for p in draw_patients(30, spread=0)}) == 3


@pytest.mark.parametrize(
    "options",
    [{"count": 0}, {"count": MAX_COUNT + 1}, {"spread": 2.1}, {"seed": -1}, {"group": "cat"}],
)
def test_impossible_draws_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        draw_patients(**{"count": 1} | options)


def test_population_is_wider_than_the_patients_it_was_fitted_to():
    fitted, drawn = fitting_patients(), draw_patients(1500, seed=1)
    for name in json.loads(POPULATION_FILE.read_bytes())["parameters"]:
        known, new = ([patient.parameters[name] for patient in some] for some in (fitted, drawn))
        assert min(new) < min(known) < max(known) < max(new), name


def test_shipped_population_is_the_fit_to_patients_one_to_five():
    patients = fitting_patients()
    assert sorted(patient.name[-3:] for patient in patients) == sorted(
        3 * ["001", "002", "003", "004", "005"]
    )
    assert fit_population(patients) == json.loads(POPULATION_FILE.read_bytes())
    assert not any(is_held_out(patient.name) for patient in draw_patients(30))


def test_file_mixes_known_changed_and_drawn_patients(cohort_file):
    path = cohort_file("""
        [[patient]]
        like = "Child#001"
        [[patient]]
        Name = "Slow"
        like = "adult-01"
        parameters = { KABS = 0.02 }
        therapy = { correction_mmoll_per_u = 2, basal_u_per_h = { "00:00" = 1, "06:00" = 2 } }
        [[draw]]
        count = 2
        seed = 9
        group = "Child"
    """)
    known, slow, *drawn = load_cohort(path)
    assert known == find_patient("child#001")
    assert slow.parameters == find_patient("adult-01").parameters | {"kabs": 0.02}
    assert slow.therapy.at(400).basal_u_per_h == 2
    assert slow.therapy.correction_mgdl_per_u == pytest.approx(36.03, abs=0.01)
    assert tuple(drawn) == draw_patients(2, 9, group="child")
    assert find_patient(f"{path}:slow") == find_patient("slow", path) == slow
    with pytest.raises(InputError, match="several patients"):
        find_patient(str(path))


def test_changed_body_gets_a_new_rest_and_settings_to_match(cohort_file):
    usual = find_patient("adult-01")
    halved = ", ".join(f"{name} = {usual.parameters[name] / 2}" for name in ("Vmx", "kp3"))
    path = cohort_file(f'[[patient]]\nlike = "adult-01"\nparameters = {{ Gb = 220, {halved} }}')
    resistant = find_patient(str(path))
    assert fasting_glucose([resistant]) == pytest.approx(220)
    assert resistant.therapy.carb_ratio_g_per_u < 0.8 * usual.therapy.carb_ratio_g_per_u
    assert resistant.therapy.total_daily_u > usual.therapy.total_daily_u


LIKE = '[[patient]]\nlike = "adult-01"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs from 1"),
        ("[[draw]]\ncount = 100001", "to 100,000 patients"),
        ("extends = 'standard'", "is a scenario, not a cohort"),
        ("[[draw]]\ncuont = 3", "unknown key 'cuont'"),
        ("[draw]\ncount = 3", r"its own \[\[draw\]\]"),
        ("[[patient]]", "needs a name"),
        ('[[patient]]\nname = "x"', "parameters BW, Gb"),
        (LIKE + LIKE, "2 patients are named adult-01"),
        (LIKE + "parameters = { kabz = 1 }", "unknown parameter 'kabz'; try kabs"),
        (LIKE + "parameters = { u2ss = 1 }", "u2ss follows from"),
        (LIKE + "parameters = { BW = 0 }", "BW must be from"),
        (LIKE + "parameters = { BW = true }", "BW must be a number"),
        (LIKE + "parameters = { b = 1 }", "b must be from"),
        (LIKE + "parameters = { kabs = 2.1 }", "2 times a minute"),
        (LIKE + "parameters = { kmin = 0.5 }", "kmin must not be above kmax"),
        (LIKE + "parameters = { k1 = 0.001 }", "hold no glucose"),
        (LIKE + "therapy = { carb_ratio_g_per_u = 0 }", "no. 1: carb_ratio_g_per_u must be"),
    ],
)
def test_bad_file_names_the_cause(cohort_file, text, cause):
    with pytest.raises(InputError, match=f"my cohort.toml.*{cause}"):
        load_cohort(cohort_file(text))


def test_file_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "new.toml").write_text("version = 2\nnovelty = 1")
    with pytest.raises(InputError, match="version = 1"):
        load_cohort(tmp_path / "new.toml")


def test_quoted_numbers_give_the_same_cohort(tmp_path):
    text = """version = "1"
        [[patient]]
        like = 'adult-01'
        parameters = { BW = "80" }
        therapy = { weight_kg = "80.5" }"""
    (tmp_path / "plain.toml").write_text(text.replace('"', ""))
    (tmp_path / "quoted.toml").write_text(text.replace(".", ","))
    assert load_cohort(tmp_path / "quoted.toml") == load_cohort(tmp_path / "plain.toml")


def test_a_name_like_no_patients_is_answered_with_the_range():
    with pytest.raises(InputError, match="from child-01 to adult-10"):
        find_patient("bob")
