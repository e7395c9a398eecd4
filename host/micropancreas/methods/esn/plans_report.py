"""One decision of the dose table, drawn: each candidate's forecast, spread and risk margin."""

from collections import deque
from itertools import islice
from typing import Any

import numpy as np

from ...controllers.custom import Custom
from ...report import Report, plots, scales
from ...trial.findings import Findings
from ...units import STEPS_PER_DAY, GlucoseUnit, format_clock
from .controller import EsnMpc
from .planner import STEPS_PER_HOUR, MealPlan, Plan

_MOST_REPLAYED_WEEKS = 2


def add_trial_plan(report: Report, result: Findings) -> None:
    """Run the trial's first `esn-mpc` run again, and draw its largest meal of the last day."""
    last_day: deque[MealPlan] = deque(maxlen=STEPS_PER_DAY)

    class Watched(EsnMpc):
        def _answer(self, chosen: int) -> Plan:
            plan = super()._answer(chosen)
            last_day.append(MealPlan(self._clock_minute, self._carbs_g.item(), plan))
            return plan

    patient = result.patients[0]
    weeks = Custom("esn-mpc", Watched).traces(result.scenario, [patient], result.seeds[:1])
    steps = sum(week.shape[-1] for week in islice(weeks, _MOST_REPLAYED_WEEKS))
    report.heading("Inside one esn-mpc decision")
    meal = max(reversed(last_day), key=lambda meal: meal.carbs_g)
    add_plan(report, meal, f"{patient.name}, day {steps / STEPS_PER_DAY:g}")


def add_plan(report: Report, meal: MealPlan, who: str) -> None:
    caption = (
        f"{who}, {format_clock(meal.clock_minute)}, with {meal.carbs_g:.0f} g announced. Above: "
        "for each candidate bolus, the five networks' forecasts, their mean, and one standard "
        "deviation either side. Below: the two costs, whose difference is the risk margin."
    )
    with report.figure(caption, 2, 1, 4.6, height_ratios=[3, 2]) as (place, costs):
        grid = place.get_subplotspec().subgridspec(1, len(meal.plan.boluses_u))
        place.remove()
        _draw_forecasts(grid.subplots(sharey=True), meal.plan, report.unit)
        _draw_costs(costs, meal.plan)


def _draw_forecasts(panels: Any, plan: Plan, unit: GlucoseUnit) -> None:
    hours = np.arange(1, plan.forecast_mgdl.shape[1] + 1) / STEPS_PER_HOUR
    for index, axes in enumerate(panels):
        colour, mark = (scales.BLUE, ", chosen") if index == plan.chosen else (scales.GREY, "")
        mean, spread = plan.forecast_mgdl[index], plan.spread_mgdl[index]
        axes.fill_between(hours, mean - spread, mean + spread, color=colour, alpha=0.25, lw=0)
        axes.plot(hours, plan.ensemble_mgdl[index].T, color=colour, linewidth=0.4)
        axes.plot(hours, mean, color=colour)
        axes.set(title=f"{plan.boluses_u[index]:.2f} U{mark}", xlabel="Hours ahead")
    for axes in panels:
        plots.glucose_axis(axes, unit, np.clip(plan.ensemble_mgdl.max(), 220, 600))
        axes.label_outer()


def _draw_costs(axes: Any, plan: Plan) -> None:
    places = np.arange(len(plan.boluses_u))
    for shift, risk, colour, label in (
        (-0.15, plan.risk - plan.risk_margin, scales.ORANGE, "Without uncertainty"),
        (0.15, plan.risk, scales.BLUE, "With uncertainty"),
    ):
        axes.bar_label(axes.bar(places + shift, risk, 0.3, color=colour, label=label), fmt="%.1f")
    axes.set_xticks(places, [f"margin {margin:+.2f}" for margin in plan.risk_margin])
    axes.set(ylabel="Risk", xlim=(-0.5, len(places) - 0.5), ymargin=0.15)
    plots.legend(axes)
