import os

import pytest

from micropancreas_hil.board import open_board
from micropancreas_hil.boards.kinds import EMULATED
from micropancreas_hil.boards.pico.emulator import PicoPort
from micropancreas_hil.boards.process import unix_port
from micropancreas_hil.flash import bundle
from micropancreas_hil.link.client import Board
from micropancreas_hil.link.exchange import BoardError


@pytest.fixture(scope="session")
def micropython():
    """The Unix port's interpreter."""
    try:
        return unix_port.interpreter()
    except BoardError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def qemu():
    """Gives a kind of board under QEMU, once its MicroPython is built."""

    def ready(name):
        kind = EMULATED[name]
        try:
            kind.open_blank(None).close()
        except BoardError as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))
        return kind

    return ready


@pytest.fixture
def opened(request):
    """Gives a kind of board that holds a build, set up with the test module's THERAPY."""

    def open_kind(kind, build):
        if kind == "pico-emu":
            # Flashing, with its self-test, would take longer than all else here.
            files = bundle.on_board(bundle.compile_firmware("armv6m", build))
            port = PicoPort(
                request.getfixturevalue("pico_image"), files | {"/main.py": bundle.main_py()}
            )
            board = Board(kind, port, build=build, locate=bundle.locate)
        else:
            if kind == "micropython":
                request.getfixturevalue("micropython")
            board = open_board(kind, build)
        request.addfinalizer(board.close)
        board.configure(request.module.THERAPY)
        return board

    return open_kind
