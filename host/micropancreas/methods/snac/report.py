"""The report of `reproduce snac`."""

from typing import Any

import numpy as np

from ...report import Report, plots, scales
from ...sim.bergman import BASAL_INSULIN_UU_PER_ML
from .baselines import GUARD_FLOOR_MGDL
from .problem import HYPOGLYCAEMIA_MGDL, INSULIN, MINUTES
from .study import LABELS, TABLE_HEADER, Case, Study

_STYLES: dict[str, dict[str, Any]] = {
    "untreated": {"color": scales.GREY},
    "lqr": {"color": scales.ORANGE},
    "snac": {"color": scales.BLUE},
    "refined": {"color": scales.SKY, "linewidth": 3},
    "guarded": {"color": scales.GREEN},
    "optimum": {"color": scales.INK, "linestyle": (0, (4, 4))},
}
_INFUSION = "Infusion above basal (µU/mL/min)"
_LOW_LINE = f"The dotted red line is the paper's hypoglycaemia, {HYPOGLYCAEMIA_MGDL:g} mg/dL."
_COHORT_STRIDE_MINUTES = 4


def snac_report(study: Study) -> Report:
    report = Report(
        "A single network adaptive critic (SNAC)",
        "Ali and Padhi's comparisons on Bergman's minimal model, against the true optimum",
    )
    fixed_gap, random_gap = (
        f"{np.median(case.outcomes['snac'].cost_gap_pct):.3f}%"
        for case in (study.fixed, study.random)
    )
    error_mgdl = max(study.fixed.integer_error_mgdl, study.random.integer_error_mgdl)
    report.key_figures(
        [
            ("LQR nadir", f"{study.reference_nadir_mgdl('lqr'):.1f}", "mg/dL, reference start"),
            ("SNAC nadir", f"{study.reference_nadir_mgdl('snac'):.1f}", "mg/dL, reference start"),
            ("Above the optimum", fixed_gap, "median cost, fixed patient"),
            ("Above the optimum", random_gap, "median cost, random patients"),
            ("Integer error", f"{error_mgdl:.2f}", "mg/dL at worst, closed loop"),
        ]
    )
    report.table(
        TABLE_HEADER,
        study.table(),
        f"Runs of {MINUTES} minutes. A nadir is a run's lowest glucose, in mg/dL. Every controller "
        "knows the true state and parameters. LQR is the linear-quadratic regulator. The "
        "unrepaired critic is as published. The integer one runs in the firmware's network "
        "kernel. The refined one is wider and trains on closed-loop runs. The guarded one is that, "
        f"with a limit that stops the pump in time to hold {GUARD_FLOOR_MGDL:g} mg/dL.",
    )
    report.heading("The reference start")
    _draw_reference(report, study.fixed)
    report.heading("Random starts")
    _draw_cohort(report, study.fixed, "starts of the fixed patient")
    report.heading("Random patients")
    _draw_cohort(report, study.random, "patients, each with its own parameters and start")
    _draw_nadirs(report, study.random)
    report.heading("Training")
    _draw_training(report, study)
    patients = len(study.random.outcomes["snac"].nadir_mgdl)
    report.repeat(
        ["micropancreas", "reproduce", "snac", "--seed", study.seed, "--patients", patients]
    )
    return report


def _draw_reference(report: Report, case: Case) -> None:
    caption = f"From 250 mg/dL, with a meal appearing at 10 mg/dL/min. {_LOW_LINE}"
    with report.figure(caption, 1, 3, 3.2, width_ratios=[1.5, 1, 1]) as axes:
        glucose, insulin, infusion = axes
        for name in ("untreated", "lqr", "snac", "optimum"):
            run, style = case.outcomes[name].first_runs, _STYLES[name]
            glucose.plot(run.glucose_mgdl[:, 0], **style)
            insulin.plot(run.states[:, INSULIN, 0] + BASAL_INSULIN_UU_PER_ML, **style)
            infusion.plot(run.infusion[:, 0], label=LABELS[name], **style)
        _glucose_axes(glucose)
        insulin.set(xlim=(0, 240), xlabel="Minutes", ylabel="Plasma insulin (µU/mL)")
        infusion.set(xlim=(0, 240), xlabel="Minutes", ylabel=_INFUSION)
        infusion.legend()


def _draw_cohort(report: Report, case: Case, what: str) -> None:
    count = case.outcomes["snac"].first_runs.infusion.shape[1]
    minutes = np.arange(0, MINUTES, _COHORT_STRIDE_MINUTES)
    with report.figure(f"The first {count} {what}. {_LOW_LINE}", 2, 3, 4.8, sharey="row") as axes:
        for name, (glucose, infusion) in zip(("untreated", "lqr", "snac"), axes.T, strict=True):
            run = case.outcomes[name].first_runs
            style = {"linewidth": 0.7, "alpha": 0.6, **_STYLES[name]}
            glucose.plot(minutes, run.glucose_mgdl[minutes], **style)
            glucose.set_title(LABELS[name])
            _glucose_axes(glucose)
            infusion.plot(minutes, run.infusion[minutes], **style)
            infusion.set(xlim=(0, MINUTES), xlabel="Minutes", ylabel=_INFUSION)
            glucose.label_outer()
            infusion.label_outer()


def _draw_nadirs(report: Report, case: Case) -> None:
    with report.figure(f"How many random patients fall below each level. {_LOW_LINE}") as axes:
        for name in ("lqr", "snac", "refined", "guarded", "optimum"):
            nadirs = np.sort(case.outcomes[name].nadir_mgdl)
            counts = np.arange(len(nadirs) + 1)
            axes.step(
                [nadirs[0], *nadirs], counts, where="post", label=LABELS[name], **_STYLES[name]
            )
        axes.axvline(HYPOGLYCAEMIA_MGDL, color=scales.RED, linestyle=":")
        axes.set(xlim=(30, 70), xlabel="Lowest glucose (mg/dL)", ylabel="Patients", yscale="log")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.yaxis.set_minor_formatter("")
        plots.legend(axes)


def _draw_training(report: Report, study: Study) -> None:
    caption = (
        "The convergence test: the worst network's distance from targets at fresh states. "
        "The domain grows once that is small, and training goes on over the whole of it."
    )
    with report.figure(caption, 1, 2, 2.6) as (errors, domains):
        for label, case in (("Fixed patient", study.fixed), ("Random patients", study.random)):
            errors.semilogy(100 * np.array(case.training.errors))
            domains.plot(100 * np.array(case.training.domains), label=label)
        errors.set(xlabel="Iteration", ylabel="Costate error (%)")
        errors.yaxis.set_major_formatter("{x:g}")
        errors.yaxis.set_minor_formatter("")
        domains.set(xlabel="Iteration", ylabel="Domain (%)")
        domains.legend()


def _glucose_axes(axes: Any) -> None:
    axes.axhline(HYPOGLYCAEMIA_MGDL, color=scales.RED, linestyle=":")
    axes.set(xlim=(0, MINUTES), ylim=(0, 500), xlabel="Minutes")
    plots.glucose_axis(axes, "mg/dL", top_mgdl=500)
