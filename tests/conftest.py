import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A test runner in the background ignores SIGINT, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real, openly licensed records, which is not part of the project."""
    folder = os.environ.get("MICROPANCREAS_RECORDS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MICROPANCREAS_RECORDS does not name a folder of real records")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def command():
    """Run `micropancreas ...` in this process. Errors for the user are raised, not printed."""
    from micropancreas_tools.cli import cli

    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def pico_image():
    """MicroPython for the emulated Pico: cached or built, since tests download nothing."""
    from micropancreas.errors import MicropancreasError, require_extra
    from micropancreas_hil.boards.pico import image

    try:
        require_extra("rp2040py", "pico-emu")
        return image.cached_image() or image.pico_image(image.BUILD)
    except MicropancreasError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))
