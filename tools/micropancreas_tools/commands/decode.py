from pathlib import Path

import click


@click.command()
@click.argument("recording", type=click.Path(path_type=Path), default=Path("results", "run"))
def decode(recording: Path) -> None:
    """Print a recording as messages, with their times.

    RECORDING is a run's frames.jsonl, or its folder (results/run by default).
    """
    from micropancreas_hil.link.recording import Recording
    from micropancreas_hil.link.wording import decoded

    for line in decoded(Recording(recording)):
        click.echo(line)
