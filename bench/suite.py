"""What the benchmark measures: its rows, and the ways in which each is built and run."""

from __future__ import annotations

import re
from dataclasses import dataclass

TWELVE = (
    "fanout",
    "chain",
    "bezier",
    "bfs",
    "spmv",
    "quicksort",
    "mandelbrot",
    "quadtree",
    "lightfield",
    "solver",
    "mergesort_wait",
    "treesum_wait",
)
APPLICATIONS = ("cholesky", "cg", "amr", "tenants", "pipeline", "segsort")
OTHER_APPLICATIONS = (
    "product",
    "lu",
    "stencil",
    "waves",
    "multigrid",
    "cub_steps",
    "barnes_hut",
    "frames",
    "collide",
    "sprites",
    "nbody",
    "life",
    "closure",
)
IRREGULAR = ("queens", "quadrature", "triangles", "phases", "sssp")
THRESHOLDS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
LAUNCH_COUNTS = (100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)
NVIDIA_PENDING_CAP = 599_186
TASKS_AT_32 = 7_049_155  # of fibonacci_wait.cu
ROUND_TRIPS = 1000  # in one timed run of round_trip.cu

# The groups of rows, with the headings of their tables.
GROUPS = {
    "workloads": "workload (us)",
    "applications": "application (us)",
    "others": "application (us)",
    "irregular": "irregular (us)",
    "tasks": "fork-join (us)",
    "latency": "host to host (us)",
    "sweep": "threshold (us)",
    "scale": "one launch (ns)",
}


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    program: str
    setting: int | None = None
    factor: float = 1  # from the microseconds of a run to the unit of the group
    fits_nvidia: bool = True
    has_flat: bool = True


@dataclass(frozen=True)
class Side:
    """One column of times."""

    name: str
    brood: bool
    mode: str = "nested"
    flags: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    broodcc: str | None = None  # another than the one under test

    def measures(self, row: Row) -> bool:
        if self.mode == "flat":
            return row.has_flat
        return self.brood or row.fits_nvidia


NVCC = Side("nvcc", brood=False)
BROOD = Side("brood", brood=True)
FLAT = Side("flat", brood=False, mode="flat")

ROWS = (
    *(Row("workloads", name, name) for name in TWELVE),
    *(Row("applications", name, name) for name in APPLICATIONS),
    *(Row("others", name, name) for name in OTHER_APPLICATIONS),
    *(Row("irregular", name, name) for name in IRREGULAR),
    Row("tasks", "fibonacci_wait", "fibonacci_wait"),
    Row("tasks", "expression_wait", "expression_wait"),
    Row("scale", "fibonacci_wait@32", "fibonacci_wait", 32, 1000 / TASKS_AT_32, False, False),
    Row("latency", "no_child", "round_trip", 0, 1 / ROUND_TRIPS),
    Row("latency", "one_child", "round_trip", 1, 1 / ROUND_TRIPS),
    *(
        Row("sweep", f"{program}@{threshold}", program, threshold, has_flat=False)
        for program in ("bfs", "spmv")
        for threshold in THRESHOLDS
    ),
    *(
        Row("scale", f"launches@{n}", "launch_cost", n, 1000 / n, n < NVIDIA_PENDING_CAP, False)
        for n in LAUNCH_COUNTS
    ),
)


def select_rows(names: list[str]) -> list[Row]:
    """The rows that any of `names` picks: a group, a row, or a pattern that matches whole rows."""
    picked: set[Row] = set()
    for name in names or GROUPS:
        found = {row for row in ROWS if name == row.group or re.fullmatch(name, row.name)}
        if not found:
            raise SystemExit(f"no benchmark is called {name}; the groups are {', '.join(GROUPS)}")
        picked |= found
    return [row for row in ROWS if row in picked]
