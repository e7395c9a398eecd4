import numpy as np
import pytest

from micropancreas.errors import InputError
from micropancreas.methods.esn.episodes import Episodes, scenario
from micropancreas.methods.esn.planner import BOLUSES
from micropancreas.methods.mbrl import published
from micropancreas.methods.mbrl.baseline import FifthBolus
from micropancreas.patients import find_patient
from micropancreas.trial import run_trial

pytest.importorskip("optax")
from micropancreas.methods.dqn import network, saved
from micropancreas.methods.dqn.agent import WINDOW_STEPS, Agent

ADULT = [find_patient("adult-01")]


@pytest.fixture
def weights():
    return network.new_weights(np.random.default_rng(1))


def test_the_network_is_two_gru_layers_and_a_dense_one_of_128(weights):
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    random = np.random.default_rng(2)
    weights["out"] = random.normal(size=(128, 6)).astype(np.float32)
    memory, ours = np.zeros((2, 128)), np.zeros((2, 1, 128), np.float32)
    for seen in random.normal(size=(5, 3)):
        signal = seen
        for layer in range(2):
            driven = (signal @ weights[f"input{layer}"] + weights[f"bias{layer}"]).reshape(3, 128)
            back = (memory[layer] @ weights[f"recurrent{layer}"]).reshape(3, 128)
            keep, reset = sigmoid(driven[:2] + back[:2])
            signal = keep * memory[layer] + (1 - keep) * np.tanh(driven[2] + reset * back[2])
            memory[layer] = signal
        out = np.maximum(signal @ weights["dense"], 0) @ weights["out"]
        values, ours = network.decide(weights, ours, seen[None].astype(np.float32))
        assert np.asarray(values)[0] == pytest.approx([out[0], *(out[0] + out[1:])], abs=1e-4)


def test_a_return_stops_at_the_end_of_its_episode():
    found = network.returns(np.array([1.0, 2, 4]), np.array([True, False, True]), np.full(3, 10.0))
    first = 1 + network.DISCOUNT * (0.1 * 10 + 0.9 * 2)
    assert np.asarray(found) == pytest.approx([first, 2, 4 + network.DISCOUNT * 10])


def test_training_finds_the_bolus_that_pays_off_a_step_later(weights):
    random, training = np.random.default_rng(1), network.new_training(weights)
    memory, lived = np.ones((2, 16, 128), np.float32), np.ones((2, 16), bool)
    for _ in range(120):
        action = random.integers(6, size=(2, 16), dtype=np.int32)
        seen, reward = np.zeros((3, 16, 3), np.float32), np.zeros((2, 16), np.float32)
        seen[1, :, 0], seen[1, :, 2] = 1, action[0] == 3
        reward[1] = np.where(action[0] == 3, 0, -1)
        goes_on = lived & [[True], [False]]
        windows = network.Windows(memory, seen, action, reward, lived, goes_on)
        training = network.update(training, windows)
    values = np.asarray(network.decide(training.weights, memory, seen[0])[0])[0]
    assert values[3] > -0.5 > -0.75 > np.delete(values, 3).max()


def test_each_bolus_is_remembered_with_what_followed_it(monkeypatch):
    replayed = []
    monkeypatch.setattr(network, "update", lambda training, windows: replayed.append(windows))
    agent, bolus = Agent(seed=1), np.zeros(1)
    for step in range(WINDOW_STEPS + 1):
        cgm_mgdl, going = np.where(bolus == 20, 112.5, 600), np.array([step < 40])
        values = agent.observe(cgm_mgdl, np.zeros(1), bolus, going)
        bolus = BOLUSES[agent.choose(values, exploration=1)]
    agent.learn(1)
    _, _, action, reward, lived, goes_on = (part[:, 0] for part in replayed[0])
    assert reward[:39] == pytest.approx(np.where(action[:39] == 3, 0, -0.2), abs=0.01)
    assert (reward[39], lived.sum(), goes_on.sum()) == (-10, 40, 39)


def test_untrained_it_gives_no_more_than_basal_and_the_meals_boluses():
    result = run_trial("gru-dqn", ADULT, days=3, workers=1, traces=True)
    trace = {key: values[0, 0] for key, values in result.traces["gru-dqn"].items()}
    now = ADULT[0].therapy.at(0)
    extra_u = np.cumsum(trace["asked_u"] - now.basal_u_per_h / 12)
    assert extra_u[-1] > 0
    assert (extra_u <= trace["announced_g"].cumsum() / now.carb_ratio_g_per_u + 1e-6).all()


def test_a_saved_network_is_the_one_that_doses(weights, tmp_path):
    weights["out_bias"][1] = 1
    saved.write_weights(tmp_path / "net.npz", weights)
    name = f"gru-dqn(weights={str(tmp_path / 'net.npz')!r}"
    result = run_trial(
        {"bare": f"{name}, guard=False)", "guarded": f"{name})"}, ADULT, days=1, workers=1
    )
    bare_u, guarded_u = (result.overall(each)["insulin_u_per_day"] for each in result.controllers)
    assert bare_u == pytest.approx(6 * ADULT[0].therapy.daily_basal_u, abs=0.1)
    assert guarded_u < bare_u / 2

    saved.write_weights(tmp_path / "short.npz", weights | {"dense": weights["dense"][1:]})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "net.npz").read_bytes()[:9000])
    for damaged in ("short.npz", "cut.npz"):
        with pytest.raises(InputError, match="not a gru-dqn network"):
            saved.read_weights(tmp_path / damaged)


def test_a_fifth_of_each_meals_bolus_gives_the_papers_basal_bolus_column():
    pytest.importorskip("simglucose")
    patients = [find_patient(name) for name in published.PATIENTS]
    result = run_trial(FifthBolus, patients, scenario(), seeds=100, traces=True, workers=1)
    episodes = Episodes.cut(result.traces["FifthBolus"]["glucose_mgdl"])
    in_range = np.average(episodes.metric("time_in_range_pct"), 1, episodes.completed)
    quoted = published.SCORES["basal-bolus"]
    assert in_range == pytest.approx(quoted["time_in_range_pct"], abs=5)
    assert 100 * episodes.completed.mean(axis=1) == pytest.approx(quoted["completed_pct"], abs=15)
