"""Printing figures, and holding them to their targets."""

import sys
from collections.abc import Iterable


def table(title: str, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    headings = list(headings)
    print(f"\n{title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


class Targets:
    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str, bool]] = []

    def at_most(self, name: str, value: float, limit: float) -> None:
        self._rows.append((name, _figure(value), f"≤ {limit:g}", value <= limit))

    def at_least(self, name: str, value: float, limit: float) -> None:
        self._rows.append((name, _figure(value), f"≥ {limit:g}", value >= limit))

    def finish(self) -> None:
        """Print them all, and exit with 1 if one was missed."""
        rows = ((*row, "met" if met else "MISSED") for *row, met in self._rows)
        table("Targets", ["", "Measured", "Target", ""], rows)
        sys.exit(not all(met for *_, met in self._rows))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
