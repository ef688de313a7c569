"""Prints figures as Markdown tables, each beside its target."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from foldline.demo import binary


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def cells(self) -> tuple[str, ...]:
        bounds = (("≤", self.at_most), ("≥", self.at_least))
        target = ", ".join(f"{sign} {bound:,g}{self.unit}" for sign, bound in bounds if bound is not None)
        verdict = "" if not target else "met" if self.met else "**missed**"
        return self.name, f"{number(self.value)}{self.unit}", target, verdict, self.detail


def number(value: float) -> str:
    """Counts in full, and measurements to three digits."""
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:#.3g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as it comes."""
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header)):
        _row(cells)
    for cells in rows:
        _row(cells)


def _row(cells: Sequence[str]) -> None:
    print("|", " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells), "|", flush=True)


def report(title: str, figures: Iterable[Figure]) -> bool:
    """Whether every target was met."""
    table(title, ("Measure", "Figure", "Target", "Result", "Detail"), ())
    met = True
    for figure in figures:
        _row(figure.cells())
        met &= figure.met
    return met


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{named[1] if named else platform.processor() or platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, OpenCode {binary.chosen_version()}. "
        f"Load average at the start: {psutil.getloadavg()[0]:.1f}."
    )
