from pathlib import Path

import click

from ..terminal import out_option, progress

SHIPPED_SEED = 1
SHIPPED_STEPS = 9000


@click.command()
@click.option("--seed", type=click.IntRange(0), default=SHIPPED_SEED)
@click.option(
    "--steps",
    type=click.IntRange(1, 1_000_000),
    default=SHIPPED_STEPS,
    help="Gradient steps, about ten a second on two cores. 500 give a usable controller.",
)
@out_option("train", "weights.bin")
def train(seed: int, steps: int, out: Path) -> None:
    """Train the critic and the estimator's prior. The defaults made the shipped weights."""
    with progress("Training") as advance:
        from micropancreas.results import Results

        from ..training import report
        from ..training.train import train as run_training

        results = Results(out)
        trained = run_training(seed, steps, advance)
        path = results.path("weights.bin")
        path.write_bytes(trained.weights.tobytes())
        summary = report.write(results, trained, seed, steps)
    click.echo(
        f"Weights {summary['weights_hash']}: {path}, for --weights of run, trial or flash.\n"
        f"Against floating point, a dose is out by {summary['mean_dose_error_u']:.4f} U on average "
        f"and {summary['dose_error_u']:.4f} U at most.\n"
        f"On the built-in cohort: {summary['time_in_range_pct']:.1f}% in range, "
        f"{summary['below_70_pct']:.2f}% below 70 mg/dL."
    )
