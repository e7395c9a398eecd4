"""The firmware's session in this process, with a folder for its flash."""

from array import array
from types import SimpleNamespace

import pytest

from micropancreas.device.therapy import Therapy
from micropancreas.device.weights import SHIPPED_WEIGHTS
from micropancreas_fw import messages
from micropancreas_fw.link import protocol, session
from micropancreas_fw.link.framing import Decoder
from micropancreas_fw.link.protocol import CONFIGURE, STATUS, STEP


class Device:
    THERAPY = Therapy(1.2, 10, 35, 50, 80).words()

    def __init__(self, folder, weights=SHIPPED_WEIGHTS):
        folder.mkdir(exist_ok=True)
        self.folder, self.weights = folder, weights
        self.sequence = self.clock_us = 0
        self.boot()

    def boot(self, cause=protocol.RESET_POWER):
        self.replies = []
        hardware = SimpleNamespace(
            write=lambda data: self.replies.extend(Decoder().feed(bytes(data))),
            ticks_us=self.tick,
            heap_used=lambda: 0,
        )
        self.session = session.Session(hardware, str(self.weights), str(self.folder), cause)

    def tick(self):
        self.clock_us = (self.clock_us + 700) % 2**30
        return self.clock_us

    def send(self, *words):
        self.session.handle(array("i", words), 0, self.tick())
        return self.replies.pop()[1:].tolist() if self.replies else None

    def ask(self, kind, *payload):
        self.sequence += 1
        return self.send(protocol.header(kind, self.sequence), *payload)

    def configure(self, new_patient=1, words=THERAPY):
        return self.ask(CONFIGURE, new_patient, len(words), 0, *words)

    def step(self, number, answered=protocol.NO_MINUTE):
        minute = 5 * number
        carbs_dg = 300 * (number % 3 == 1)
        request = [minute, minute, 150 + 3 * number, 0, carbs_dg, 400 + 10 * number, 0]
        return self.ask(STEP, *request, answered)

    def run(self, steps):
        assert self.configure() == [0]
        return [self.step(number) for number in range(steps)]

    def saved_state(self):
        return self.ask(STATUS)[2]

    def memory(self):
        return [words.tolist() for words in self.session._controller.state]

    @staticmethod
    def holds_to_basal(reply):
        answer = reply[1:]
        alarm = answer[messages.ALARMS] & messages.ALARM_HISTORY_LOST
        return bool(alarm) and answer[messages.INSULIN_MU] <= 100


@pytest.fixture(scope="session")
def new_device():
    return Device


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path / "flash")


@pytest.fixture
def twin(tmp_path):
    """A device that nothing bad happens to."""
    return Device(tmp_path / "twin")
