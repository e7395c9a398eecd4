from math import isnan
from pathlib import Path

import click

from micropancreas.errors import InputError

from ..terminal import out_option, progress, typed_words
from ..text_tables import show_table


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--settings",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="The default allows for unrecorded inputs; paper is Enright et al.'s filter.",
)
@click.option(
    "--plan",
    "steady_plans",
    type=(float, float),
    multiple=True,
    metavar="U_PER_H G_PER_H",
    help="Forecast under these insulin and dextrose rates. Repeat it to compare plans.",
)
@click.option(
    "--plan-file",
    "plan_files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A plan as CSV: minute (after the stay's end), insulin_u_per_h, dextrose_g_per_h.",
)
@click.option("--hours", default=6.0, help="How far to forecast.")
@click.option("--weight-kg", type=float, help="The patient's weight.  [default: from the file]")
@click.option("--unit", help="mg/dL or mmol/L: for the report, and a file that does not say.")
@click.option("--particles", type=int, help="[default: 10000; with the paper's settings, 50000]")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@out_option("icu", "paths.csv", "readings.csv", "forecasts.csv")
def icu(
    file: Path,
    settings: str,
    steady_plans: tuple[tuple[float, float], ...],
    plan_files: tuple[Path, ...],
    hours: float,
    weight_kg: float | None,
    unit: str | None,
    particles: int | None,
    seed: int,
    out: Path,
) -> None:
    """Track and forecast glucose in an intensive-care stay.

    FILE is a table with the columns minute, glucose_mgdl, insulin_u_per_h, dextrose_g_per_h
    and weight_kg. This predicts; it does not recommend a dose for any person.
    """
    with progress("Filtering") as advance:
        from micropancreas.methods.icu import Infusions, analyse, read_plan, read_stay
        from micropancreas.methods.icu.report import (
            NOTICE,
            error_table,
            forecast_table,
            write_results,
        )
        from micropancreas.units import parse_unit

        stay = read_stay(file, unit=unit, weight_kg=weight_kg)
        shown_unit = parse_unit(unit or stay.unit)
        if any(isnan(rate) for rates in steady_plans for rate in rates):
            raise InputError("--plan takes two numbers: insulin in U/h, and dextrose in g/h")
        plans = {"{:g} U/h, {:g} g/h".format(*r): Infusions.steady(*r) for r in steady_plans}
        # A path can hold the patient's name.
        plans |= {f"Plan file {n}": read_plan(path) for n, path in enumerate(plan_files, 1)}
        analysis = analyse(
            stay,
            settings=settings,
            plans=plans,
            hours=hours,
            particles=particles,
            seed=seed,
            progress=advance,
        )
        write_results(analysis, out, shown_unit, typed_words(particles=analysis.particles))

    for what in stay.unread:
        click.echo(f"Left out: {what}")
    for number, path in enumerate(plan_files, 1):
        click.echo(f"Plan file {number} is {path}")
    show_table(*forecast_table(analysis, shown_unit))
    if len(analysis.scores.readings_mgdl):
        show_table(*error_table(analysis, shown_unit))
        click.echo(f"Inside the 95% band: {analysis.scores.coverage_95_pct:.0f}% of readings")
    click.echo(f"{NOTICE}\nReport: {out / 'report.html'}")
