"""Records a second, as bars."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def plot_rates(
    rates: Mapping[str, Sequence[float | None]], names: Sequence[str], path: Path
) -> None:
    """One panel for each task, with a bar for each engine that ran. The first is ours."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.2), layout="constrained")
    panels = figure.subplots(1, len(rates), sharey=True, squeeze=False)[0]
    for panel, (task, values) in zip(panels, rates.items(), strict=True):
        ran = {name: value for name, value in zip(names, values, strict=True) if value}
        colours = ["#1f6feb", *["#9aa4af"] * (len(ran) - 1)]
        panel.bar_label(panel.barh(list(ran), list(ran.values()), color=colours), fmt=" %.2f")
        panel.set(title=task, xlabel="records a second", xlim=(0, 1.25 * max(ran.values())))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    save(figure, path)


def save(figure: Any, path: Path) -> None:
    from matplotlib import rc_context

    path.parent.mkdir(parents=True, exist_ok=True)
    # With text as text and no date or random ids, the file changes only when the figures do.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgegram"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
