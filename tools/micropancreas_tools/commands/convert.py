import shlex
from pathlib import Path
from typing import Any

import click

from ..record_options import echo_reading, read_one, record_options
from ..terminal import out_option, progress


@click.command()
@record_options
@out_option("convert", "scenario.toml", "meals.csv")
def convert(records: tuple[Path, ...], out: Path, **reading: Any) -> None:
    """Turn a record's meals and settings into a scenario.

    RECORDS are one person's files or folder, in any format that `forecast` reads.
    """
    with progress("Reading the record"):
        from micropancreas.twin.convert import SCENARIO_NAME, write_scenario

        record = read_one(records, **reading)
        own_patient = write_scenario(record, out)
    echo_reading(record)
    if own_patient:
        click.echo(
            "Its patient is a typical body that suits the settings; `twin` fits the person's."
        )
    click.echo(f"Replay it with: {shlex.join(['micropancreas', 'run', str(out / SCENARIO_NAME)])}")
