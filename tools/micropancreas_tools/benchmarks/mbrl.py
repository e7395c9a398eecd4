"""Echo state networks and the firmware under the protocol of Yamagata and others."""

from pathlib import Path

from micropancreas.methods.mbrl.study import run_study


def measure(data: Path | None) -> str:
    return "\n\n".join(table.markdown() for table in run_study(dqn_episodes=0).tables())
