"""`flash` and `boards`, against the emulated Pico."""

import ast
import select
import shutil
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest
from mpremote import mip

from micropancreas.device.build import Build
from micropancreas.device.weights import ablate, hash_text, read_weights
from micropancreas.errors import InputError
from micropancreas_hil.board import Board, open_board
from micropancreas_hil.boards import attached
from micropancreas_hil.boards.kinds import EMULATED
from micropancreas_hil.boards.pico.emulator import PicoPort
from micropancreas_hil.boards.pico.flashed import start as open_pico
from micropancreas_hil.flash import blank, bundle, filesystem, made_up, selftest
from micropancreas_hil.flash.install import install
from micropancreas_hil.flash.linker import Linked
from micropancreas_hil.flash.made_up import THERAPY
from micropancreas_hil.flash.repl import Interpreter, Repl, prompt
from micropancreas_hil.flash.selftest import host_answers
from micropancreas_hil.link.exchange import BoardError, CrashedBoardError

REQUESTS = made_up.patients()[0].requests[:30]
pytestmark = pytest.mark.usefixtures("quick")

THEIRS = b"print('theirs')\n"


@pytest.fixture
def running(pico_image):
    return open_pico(Build())


@pytest.fixture
def quick(monkeypatch):
    """A self-test of a few steps, where that is not what is being tested."""
    patient = made_up.Patient(list(THERAPY.words()), REQUESTS[:3])
    monkeypatch.setattr(made_up, "patients", lambda: [patient])


@pytest.fixture
def other_weights(tmp_path):
    path = tmp_path / "other weights.bin"
    path.write_bytes(ablate(read_weights(), ["table"]).tobytes())
    return path


def weights_hash(port):
    """Of the firmware that starts after a power cycle, or None if none does."""
    port.power_cycle()
    try:
        return Board("pico", port).identity.weights_hash
    except BoardError:
        return None


def hash_of(path=None):
    return hash_text(int(read_weights(path)[-1]))


def file_on(port, path):
    with filesystem.mounted(bytearray(port.filesystem)) as files, files.open(path, "rb") as file:
        return file.read()


@contextmanager
def served(port):
    """A pyserial URL for an emulated Pico, which takes the same code as a physical port."""
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            if not select.select([listener], [], [], 0.05)[0]:
                continue
            with listener.accept()[0] as client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    if select.select([client], [], [], 0.001)[0]:
                        if not (data := client.recv(4096)):
                            break
                        port.write(data)
                    port.run(0.005)
                    client.sendall(port.read(port.in_waiting))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    ("chip", "index"), list(zip(bundle.ARCHITECTURES, [4, 7, 11, 10, 10, 11], strict=True))
)
def test_firmware_compiles_for_every_chip(command, tmp_path, chip, index):
    command("flash", "--mip", tmp_path, "--chip", chip)
    header = (tmp_path / bundle.CODE).read_bytes()[:3]
    assert header == bytes([ord("M"), 6, index << 2 | 3])
    reported = Interpreter(chip.upper(), "1.25.0", index << 10 | 3 << 8 | 6)
    assert reported.architecture == bundle.ARCHITECTURES[chip]


@pytest.mark.parametrize(
    ("interpreter", "cause"),
    [
        (Interpreter("RP2040", "1.22.2", 4 << 10 | 2 << 8 | 6), "needs 1.23"),
        (Interpreter("ESP32C3", "1.23.0", 3 << 8 | 6), "runs native code"),
        (Interpreter("STM32F405RG", "1.25.0", 7 << 10 | 3 << 8 | 6), "on STM32"),
    ],
)
def test_unsuitable_micropython_is_named(interpreter, cause):
    with pytest.raises(BoardError, match=cause):
        _ = interpreter.architecture


def test_viper_calls_only_viper():
    """A bytecode function would be handed an array's address instead of the array."""
    body = ast.parse(Linked(bundle.ENTRY).source).body
    viper = {node.name: node for node in body if getattr(node, "decorator_list", None)}
    nodes = [node for function in viper.values() for node in ast.walk(function)]
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    assert called - viper.keys() == {"int"}


def test_boards_can_leave_a_board_at_its_prompt(command, running, monkeypatch):
    monkeypatch.setattr(attached, "open_port", {"port": running}.get)
    assert hash_of() in command("boards", "port", "--repl").output
    running.write(b"6 * 7\r")
    assert running.read(4096).endswith(b"42\r\n>>> ")


def test_flash_command_on_the_emulated_pico(command, pico_image, other_weights):
    output = command("flash", "pico-emu", "--weights", other_weights).output
    assert "RP2040, MicroPython 1." in output
    assert "Self-test passed" in output


def test_reflashing_a_running_board_keeps_its_state(running):
    board = Board("pico", running)
    board.configure(THERAPY)
    given = [[0, *board.step_words(request)] for request in REQUESTS[:15]]
    install(running, led=3)
    given += [[0, *board.step_words(request)] for request in REQUESTS[15:]]
    assert given == host_answers(THERAPY.words(), REQUESTS)
    assert board.status().saved_state == "restored"


def test_the_only_attached_board_is_found_flashed_and_listed(
    command, running, other_weights, monkeypatch
):
    monkeypatch.setattr(blank, "boot_drives", list)
    with served(running) as url:
        ports = [SimpleNamespace(device=url, vid=0x2E8A), SimpleNamespace(device="mouse", vid=1)]
        monkeypatch.setattr(attached, "comports", lambda: ports)
        command("flash", "--weights", other_weights)
        rows = command("boards").output.splitlines()
    assert [row.split()[0] for row in rows[1:]] == [url, *EMULATED]
    assert rows[1].split()[1] == "RP2040"
    assert rows[1].endswith(f"weights {hash_of(other_weights)}")
    assert Board("pico", running).identity.weights_hash == hash_of(other_weights)


@pytest.mark.parametrize(("count", "cause"), [(0, "found no board"), (2, "more than one")])
def test_flash_does_not_guess_a_board(command, monkeypatch, count, cause):
    monkeypatch.setattr(attached, "attached_ports", lambda: ["port"] * count)
    with pytest.raises(BoardError, match=cause):
        command("flash")


def test_a_device_without_micropython_is_named():
    silent = mock.Mock(timeout=1, **{"read.return_value": b""})
    with pytest.raises(BoardError, match="no MicroPython prompt"):
        install(silent)


@pytest.mark.parametrize("main", [THEIRS, bundle.main_py() + THEIRS])
def test_another_main_is_kept(pico_image, main):
    files = {"/main.py": main, "/main.py.1.bak": b"older"}
    port = PicoPort(pico_image, files)
    before = port.filesystem
    with pytest.raises(BoardError, match=r"another main\.py"):
        install(port)
    assert port.filesystem == before
    assert install(port, force=True).kept_main == "/main.py.2.bak"
    assert [file_on(port, f"/main.py.{number}.bak") for number in (1, 2)] == [b"older", main]


def test_a_wrong_pin_leaves_the_board_running(running):
    with pytest.raises(BoardError, match="bad TX pin"):
        install(running, uart=(0, 3, 1))
    assert Board("pico", running).identity.weights_hash == hash_of()


def test_no_interruption_leaves_a_board_that_doses_from_mixed_files(
    pico_image, running, other_weights
):
    moments = [running.filesystem]
    running.watch_flash(
        lambda: running.filesystem == moments[-1] or moments.append(running.filesystem)
    )
    install(running, Build(other_weights))
    outcomes = [
        weights_hash(PicoPort(pico_image, moment)) for moment in moments[::8] + moments[-1:]
    ]
    assert list(dict.fromkeys(outcomes)) == [hash_of(), None, hash_of(other_weights)]

    interrupted = PicoPort(pico_image, moments[len(moments) // 2])
    install(interrupted)
    assert weights_hash(interrupted) == hash_of()


def test_a_file_damaged_on_the_way_is_noticed(running, other_weights, monkeypatch):
    write = Repl.write_file
    monkeypatch.setattr(Repl, "write_file", lambda self, path, data: write(self, path, data[1:]))
    with pytest.raises(BoardError, match="did not reach the board intact"):
        install(running, Build(other_weights))
    assert weights_hash(running) is None


def test_a_board_that_fails_the_self_test_is_not_started(running, monkeypatch):
    monkeypatch.setattr(selftest, "crc32", lambda *arguments: 7)
    with pytest.raises(BoardError, match=r"self-test failed at step 1: .* 7 on the host"):
        install(running)
    assert weights_hash(running) is None


def test_single_uf2_boots_and_doses(command, pico_image, tmp_path):
    path = tmp_path / "pump.uf2"
    command("flash", "--uf2", path)
    board = Board("pico", PicoPort(path))
    board.configure(THERAPY)
    given = [[0, *board.step_words(request)] for request in REQUESTS]
    assert given == host_answers(THERAPY.words(), REQUESTS)
    with pytest.raises(InputError, match="exists"):
        command("flash", "--uf2", path)


def test_mip_installs_the_package_and_half_of_one_never_doses(command, pico_image, tmp_path):
    command("flash", "--mip", tmp_path)
    main = b"from micropancreas_fw.board import run\nrun()\n"
    port = PicoPort(pico_image, {"/main.py": main})
    with prompt(port) as repl:
        mip._install_json(repl, str(tmp_path / "package.json"), None, "/lib", None, True)
    assert weights_hash(port) == hash_of()
    with prompt(port) as repl:
        other_code = bundle.compile_firmware("armv6m", bytecode=True)[bundle.CODE]
        repl.fs_writefile(f"{bundle.FOLDER}/{bundle.CODE}", other_code)
    assert weights_hash(port) is None


def test_blank_pico_gets_micropython_through_its_boot_drive(
    command, pico_image, tmp_path, monkeypatch
):
    with pytest.raises(InputError, match="hold BOOTSEL"):
        blank.write_uf2(pico_image, tmp_path)
    (tmp_path / "INFO_UF2.TXT").write_text("UF2 Bootloader v3.0\nBoard-ID: RPI-RP2\n")
    copied, port = tmp_path / "micropython.uf2", PicoPort(pico_image)
    monkeypatch.setattr(blank, "boot_drives", lambda: [tmp_path])
    monkeypatch.setattr(attached, "attached_ports", lambda: ["new port"] * copied.exists())
    monkeypatch.setattr(attached, "open_port", {"new port": port}.get)
    monkeypatch.setattr(attached, "_FIRST_BOOT_S", 0)
    command("flash", "--micropython", pico_image)
    assert copied.read_bytes() == pico_image.read_bytes()
    assert weights_hash(port) == hash_of()


POLICY = """
class Mine:
    def __init__(self, therapy):
        self.basal_u = therapy.at(0).basal_u_per_h / 12

    def step(self, minute, glucose_mgdl, carbs_g, delivered_u):
        {line}
        return self.basal_u
"""


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [("pass", 0, "Self-test passed"), ("import statistics", 1, "'statistics' (mine.py, line 7)")],
)
def test_a_policy_is_tried_on_the_board(command, qemu, tmp_path, line, status, said):
    (tmp_path / "mine.py").write_text(POLICY.format(line=line))
    done = command("flash", qemu("esp32-emu").name, "--policy", f"{tmp_path / 'mine.py'}:Mine")
    assert (done.exit_code, said in done.output) == (status, True)


@pytest.mark.parametrize("name", ["pico-emu", "esp32c3-emu"])
def test_a_crash_of_another_tree_is_told_with_its_file_and_line(qemu, pico_image, tmp_path, name):
    qemu(name)
    tree = shutil.copytree(Build().tree.package, tmp_path / "micropancreas_fw")
    source = (tree / "link/session.py").read_text()
    opening = "    def _status(self, bad_frames: int) -> int:\n"
    (tree / "link/session.py").write_text(source.replace(opening, opening + "        [][0]\n"))
    line = source[: source.index(opening)].count("\n") + 2
    with open_board(name, Build(firmware=tree)) as board:
        with pytest.raises(CrashedBoardError, match=rf"IndexError.*session.py, line {line}\b"):
            board.status()
        board.configure(THERAPY)


@pytest.mark.parametrize(
    "options", [["--chip", "esp32"], ["--mip", "package", "--micropython", "pico"]]
)
def test_no_option_is_dropped(command, options):
    assert command("flash", *options).exit_code == 2
