from pathlib import Path

import click

from ..terminal import out_option, progress
from ..text_tables import show_table

_NETWORKS = "gru-dqn"
_DQN_EPISODES_PER_EPISODE = 5

_seed_option = click.option(
    "--seed", type=click.IntRange(1, 1_000_000), default=1, help="Chooses all that is random."
)


@click.group()
def reproduce() -> None:
    """Repeat the experiments of a published controller."""


@reproduce.command()
@click.option(
    "--patients", type=click.IntRange(1, 10_000), default=1000, help="Random patients to test on."
)
@_seed_option
@out_option("snac")
def snac(patients: int, seed: int, out: Path) -> None:
    """Ali and Padhi's adaptive critic, against LQR and the optimum."""
    with progress("Training the critics") as advance:
        from micropancreas.methods.snac.report import snac_report
        from micropancreas.methods.snac.study import TABLE_HEADER, run_study
        from micropancreas.results import Results

        results = Results(out)
        study = run_study(seed, patients, advance)
        snac_report(study).write(results.path("report.html"))
        results.write_summary("snac", study.summary())
    show_table(TABLE_HEADER, study.table(), "Glucose in mg/dL.")
    click.echo(f"Report: {out / 'report.html'}")


@reproduce.command()
@click.option(
    "--episodes", type=click.IntRange(1, 2000), default=200, help="Days that the ESNs learn for."
)
@click.option(
    "--dqn-episodes",
    type=click.IntRange(0, 10_000),
    help="Days that GRU-DQN learns for: about a second each. 0 leaves it out.  "
    "[default: five times --episodes, with the dqn extra]",
)
@_seed_option
@out_option("mbrl", _NETWORKS)
def mbrl(episodes: int, dqn_episodes: int | None, seed: int, out: Path) -> None:
    """Yamagata and others' echo state networks (ESNs), GRU-DQN and basal-bolus, and the firmware.

    It runs on nine of simglucose's patients, and so needs the simglucose extra.
    """
    from micropancreas.errors import MissingExtraError, require_extra

    require_extra("simglucose", "simglucose")
    if dqn_episodes is None:
        dqn_episodes = _DQN_EPISODES_PER_EPISODE * episodes
        try:
            require_extra("optax", "dqn")
        except MissingExtraError as error:
            dqn_episodes = 0
            click.echo(f"GRU-DQN is left out: {error}", err=True)
    with progress("Running the episodes") as advance:
        from micropancreas.methods.mbrl.report import mbrl_report
        from micropancreas.methods.mbrl.study import run_study
        from micropancreas.results import Results

        results = Results(out)
        study = run_study(seed, episodes, dqn_episodes, advance)
        for patient, weights in study.networks.items():
            from micropancreas.methods.dqn.saved import write_weights

            results.path(_NETWORKS).mkdir(exist_ok=True)
            write_weights(results.path(_NETWORKS) / f"{patient.replace('#', '-')}.npz", weights)
        mbrl_report(study).write(results.path("report.html"))
        results.write_summary("mbrl", study.summary())
    for table in study.tables():
        show_table(*table)
    click.echo(f"Report: {out / 'report.html'}")
