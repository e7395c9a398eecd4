"""The adaptive critic on Bergman's model, against LQR and the true optimum."""

from pathlib import Path

from micropancreas.methods.snac.study import TABLE_HEADER, run_study

from ..markdown import table


def measure(data: Path | None) -> str:
    study = run_study()
    return (
        f"{table(TABLE_HEADER, study.table())}\n\n"
        "Glucose under the integer critic strays from floating point's by at most "
        f"{study.fixed.integer_error_mgdl:.2f} mg/dL for the fixed patient, and "
        f"{study.random.integer_error_mgdl:.2f} for the random ones."
    )
