"""What the firmware remembers after a reset, a power cut, damage or new code."""

import pytest

from micropancreas.device.weights import SHIPPED_WEIGHTS, read_weights, seal
from micropancreas_fw import messages, sections, step
from micropancreas_fw.link import protocol, session, store
from micropancreas_fw.link.protocol import STATUS, STEP
from micropancreas_hil.boards.process.child import Flash
from micropancreas_hil.link.facts import Status
from micropancreas_hil.link.steps import step_payload


@pytest.mark.parametrize("steps", [0, 4, 5], ids=["first record", "later record", "snapshot"])
def test_a_power_cut_anywhere_in_a_save_loses_and_repeats_nothing(device, twin, monkeypatch, steps):
    expected = twin.run(steps + 2)[steps:]
    last_minutes = set()
    for share in range(49):
        flash = Flash()
        with monkeypatch.context() as patch:
            patch.setattr(store, "open", flash.open, raising=False)
            patch.setattr(store, "os", flash)
            device.run(steps)
            flash.share = share / 48
            device.step(steps)
        flash.cut()
        device.boot()
        last_minutes.add(device.ask(STATUS)[3])
        assert device.step(steps) == expected[0]
        device.boot()
        assert device.step(steps + 1) == expected[1]
        assert device.memory() == twin.memory()
    assert len(last_minutes) == 2, "cuts should fall before and after the step is safe"


def test_the_last_patients_journal_is_not_applied_to_the_next(device, twin):
    device.run(5)
    journal = (device.folder / store.JOURNAL).read_bytes()
    device.run(0)
    (device.folder / store.JOURNAL).write_bytes(journal)
    device.boot()
    assert device.step(0) == twin.run(1)[0]


DAMAGE = {
    "first byte": lambda data: bytes([data[0] ^ 1]) + data[1:],
    "last byte": lambda data: data[:-1] + bytes([data[-1] ^ 128]),
    "cut short": lambda data: data[:-40],
    "cut mid-record": lambda data: data[:-3],
    "erased": lambda data: b"\xff" * len(data),
    "zeroed": lambda data: bytes(len(data)),
    "emptied": lambda data: b"",
    "deleted": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", [store.SNAPSHOT, store.JOURNAL])
def test_damaged_state_means_no_extra_insulin_even_after_another_reset(device, name, damage):
    assert not device.holds_to_basal(device.run(4)[-1])
    path = device.folder / name
    path.write_bytes(DAMAGE[damage](path.read_bytes())) if DAMAGE[damage] else path.unlink()
    device.boot()
    if name == store.SNAPSHOT:
        assert device.step(4, answered=15) == [messages.NOT_CONFIGURED]
        device.configure(new_patient=0)
    assert device.holds_to_basal(device.step(4, answered=15))
    assert device.saved_state() == protocol.STATE_LOST
    device.boot()
    assert device.holds_to_basal(device.step(5, answered=20))
    assert not device.holds_to_basal(device.run(1)[0])


def test_a_damaged_journal_is_noticed_without_the_hosts_help(device):
    device.run(4)
    path = device.folder / store.JOURNAL
    path.write_bytes(DAMAGE["last byte"](path.read_bytes()))
    device.boot()
    assert device.holds_to_basal(device.step(4))


def test_the_hold_runs_from_when_the_loss_is_found(device):
    device.run(2)
    # The board has forgotten six hours, and with them a dose of five minutes ago.
    replies = [device.step(number, answered=5 * number - 5) for number in range(74, 135)]
    assert [device.holds_to_basal(reply) for reply in replies] == [True] * 60 + [False]


def with_section(monkeypatch, section, version=0, words=0):
    """As later code, in which a section has a newer version or more words."""
    table = list(sections.SECTIONS)
    table[section] = table[section][0] + version, table[section][1] + words
    monkeypatch.setattr(sections, "SECTIONS", tuple(table))


def other_weights(tmp_path):
    weights = read_weights().copy()
    weights[-2] += 1
    seal(weights).tofile(tmp_path / "other.bin")
    return tmp_path / "other.bin"


GUARDS = slice(sections.HISTORY)


def test_a_snapshot_of_an_unknown_format_is_not_used(device, monkeypatch):
    device.run(2)
    monkeypatch.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
    device.boot()
    assert device.saved_state() == protocol.STATE_LOST


@pytest.mark.parametrize("section", range(sections.HISTORY, len(sections.SECTIONS)))
def test_a_changed_section_of_the_policy_starts_afresh_alone(device, twin, monkeypatch, section):
    device.run(24)
    expected = device.memory()
    assert expected[section] != twin.memory()[section]
    expected[section] = twin.memory()[section]
    with_section(monkeypatch, section, version=1)
    device.boot()
    assert (device.memory(), device.saved_state()) == (expected, protocol.STATE_RESTORED)


def test_a_section_that_has_grown_keeps_its_words(device, monkeypatch):
    device.run(6)
    expected = device.memory()
    expected[sections.LEDGER] += [0, 0]
    with_section(monkeypatch, sections.LEDGER, words=2)
    device.boot()
    assert (device.memory(), device.saved_state()) == (expected, protocol.STATE_RESTORED)


def test_a_ledger_that_cannot_be_read_means_no_extra_insulin(device, monkeypatch):
    device.run(6)
    with_section(monkeypatch, sections.LEDGER, version=1)
    device.boot()
    assert device.holds_to_basal(device.step(6))


def test_new_weights_keep_the_history_and_drop_the_learning(device, twin, tmp_path):
    device.run(24)
    before = device.memory()
    device.weights = other_weights(tmp_path)
    device.boot()
    assert device.memory() == before[: sections.MODEL] + twin.memory()[sections.MODEL :] != before


@pytest.mark.parametrize("steps", [1, 2, 5, 6, 8])
def test_other_code_changes_neither_an_answer_nor_insulin_on_board(
    device, tmp_path, monkeypatch, steps
):
    def meals(numbers):
        requests = ([5 * n, 5 * n, 150 + 3 * n, 0, 200, 0, 0, 0, 0, 0, 1] for n in numbers)
        return [device.ask(STEP, *step_payload(request, -1)) for request in requests]

    def timid_finish(request, answer, state, finish=step.finish):
        answer[messages.INSULIN_MU] = 0
        finish(request, answer, state)

    device.run(0)
    given = meals(range(steps))[-1]
    guards = device.memory()[GUARDS]
    monkeypatch.setattr(step, "finish", timid_finish)
    device.weights = other_weights(tmp_path)
    for _ in range(2):
        device.boot()
        assert meals([steps - 1]) == [given]
        assert device.memory()[GUARDS] == guards
    assert meals([steps])[0][1] == 0 < given[1]


def test_a_step_waits_for_one_short_write_and_the_snapshot_comes_after(device, monkeypatch):
    flash, done = Flash(), []
    perform = flash.do
    flash.do = lambda *operation: (done.append(operation), perform(*operation))
    monkeypatch.setattr(store, "open", flash.open, raising=False)
    monkeypatch.setattr(store, "os", flash)
    device.run(0)
    snapshots = 0
    for number in range(20):
        if number == 9:
            (device.folder / store.JOURNAL).write_bytes(b"cut short")
            device.boot()
        device.session._hardware.write = lambda data: done.append("reply")
        done.clear()
        device.step(number)
        (path, _, record), reply, *after = done
        assert (path.endswith(store.JOURNAL), len(record) < 100, reply) == (True, True, "reply")
        snapshots += bool(after)
    assert snapshots >= 2


def test_a_start_that_finds_all_in_order_writes_nothing(device):
    device.run(8)
    before = {path: path.read_bytes() for path in device.folder.rglob("*.bin")}
    device.boot()
    assert {path: path.read_bytes() for path in device.folder.rglob("*.bin")} == before


@pytest.mark.parametrize(
    "contents", [None, b"", SHIPPED_WEIGHTS.read_bytes()[:-4] + b"oops"], ids=range(3)
)
def test_damaged_weights_mean_no_dose_and_leave_the_state_alone(device, twin, tmp_path, contents):
    device.run(3)
    device.weights = tmp_path / "damaged.bin"
    if contents is not None:
        device.weights.write_bytes(contents)
    device.boot()
    assert device.step(3) == device.configure() == [protocol.DAMAGED_WEIGHTS]
    assert device.session.state() == session.FAULT
    device.weights = SHIPPED_WEIGHTS
    device.boot()
    assert device.step(3) == twin.run(4)[-1]


@pytest.mark.parametrize("steps", [2, 5], ids=["journal", "snapshot"])
def test_a_step_that_cannot_be_saved_is_not_answered_until_it_can(device, twin, monkeypatch, steps):
    def full(*operation):
        raise OSError("no space")

    flash = Flash()
    monkeypatch.setattr(store, "open", flash.open, raising=False)
    device.run(steps)
    flash.do = full
    assert device.step(steps) == device.step(steps) == [protocol.CANNOT_SAVE]
    assert device.session.state() == session.FAULT
    del flash.do
    expected = twin.run(steps + 2)
    assert device.step(steps) == expected[steps]
    device.boot()
    assert device.step(steps + 1) == expected[-1]


def test_a_parting_note_names_the_next_start_only(device):
    def cause_after(chips_cause):
        device.boot(chips_cause)
        return Status.from_words(device.ask(STATUS)[1:]).reset_cause

    device.session.part(protocol.RESET_REQUESTED)
    # An RP2040 restarts itself by its watchdog.
    assert cause_after(protocol.RESET_WATCHDOG) == "requested"
    assert cause_after(protocol.RESET_WATCHDOG) == "watchdog"
