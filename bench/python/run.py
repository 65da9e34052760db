#!/usr/bin/env python3
"""Times fanout and bfs from CuPy and from C, with the same kernels, data and method, and what
brood adds to a script's second start.

Run it as `bench/python/run.py build/bin/brood`, on a GPU.
"""

from __future__ import annotations

import ctypes
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent / "workloads"
BLOCK, JOBS, JOB_SIZE = 256, 131072, 32
SCALE, LAUNCH_DEGREE = 20, 1024
STARTS = 10
SCRIPT = """
import cupy, sys
module = cupy.RawModule(code=sys.argv[1], options=("-dc",), name_expressions=["launch_jobs"])
values = cupy.zeros(32, cupy.uint32)
module.get_function("launch_jobs")((1,), (1,), (values, cupy.int32(1)))
values.get()
"""


def definitions(file: str, *names: str) -> str:
    """Those top-level declarations of a workload's file, which NVRTC could not take whole."""
    text = (WORKLOADS / file).read_text()
    pattern = r"^[^\s/#][^\n(=]*\b{}\b(?:[^\n]*[;}}](?: +//[^\n]*)?$|.*?^}};?$)"
    found = (re.search(pattern.format(name), text, re.MULTILINE | re.DOTALL) for name in names)
    return "".join(f"{match[0]}\n" for match in found if match)


def source_of(file: str, *names: str) -> str:
    shared = "ceil_div", "counting_launches", "launches_counted", "device_error"
    harness = definitions("harness.h", *shared, "check_on_device", "check_launch")
    return "using uint64_t = unsigned long long;\n" + harness + definitions(file, "BLOCK", *names)


FANOUT = source_of("fanout.cu", "JOB_SIZE", "update", "run_job", "launch_jobs")
BFS = source_of("bfs.cu", "UNSEEN", "Search", "visit", "visit_edges", "expand_level")


def load(source: str, name: str) -> Any:
    return cupy.RawModule(code=source, options=("-dc",), name_expressions=[name]).get_function(name)


def measure(reset: Callable[[], None], run: Callable[[], None]) -> float:
    """Microseconds between two events: the median of five runs after a first."""
    start, stop, times = cupy.cuda.Event(), cupy.cuda.Event(), []
    for _ in range(6):
        reset()
        cupy.cuda.runtime.deviceSynchronize()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(1000 * float(cupy.cuda.get_elapsed_time(start, stop)))
    return statistics.median(times[1:])


def fanout() -> float:
    kernel, values = load(FANOUT, "launch_jobs"), cupy.empty(JOBS * JOB_SIZE, cupy.uint32)
    arguments = values, cupy.int32(JOBS)
    taken = measure(lambda: values.fill(1), lambda: kernel((JOBS // BLOCK,), (BLOCK,), arguments))
    assert (values == 3 + cupy.arange(values.size) // JOB_SIZE).all()
    return taken


def make_graph(folder: Path) -> tuple[Any, Any]:
    library = folder / "graph.so"
    command = ["nvcc", "-O3", "-shared", "-Xcompiler=-fPIC", str(HERE / "graph.cu")]
    subprocess.run([*command, "-o", library], check=True)
    make = ctypes.CDLL(str(library)).make_graph
    make.restype = ctypes.c_size_t
    offsets = (ctypes.c_int * ((1 << SCALE) + 1))()
    neighbors = (ctypes.c_int * make(SCALE, None, None))()
    make(SCALE, offsets, neighbors)
    return cupy.frombuffer(offsets, cupy.int32), cupy.frombuffer(neighbors, cupy.int32)


def bfs(offsets: Any, neighbors: Any) -> float:
    kernel, vertices = load(BFS, "expand_level"), offsets.size - 1
    level, found = cupy.empty(vertices, cupy.int32), cupy.empty(vertices + 1, cupy.uint64)
    source = int(cupy.argmax(cupy.diff(offsets) >= 8))
    pointers = (array.data.ptr for array in (offsets, neighbors, level))
    search = numpy.array([(vertices, LAUNCH_DEGREE, *pointers)], "i4,i4,u8,u8,u8")[0]

    def reset() -> None:
        level.fill(-1)
        level[source] = 0
        found.fill(0)

    def run() -> None:
        for depth in range(vertices):
            flag = found[depth : depth + 1]
            kernel((vertices // BLOCK,), (BLOCK,), (search, cupy.int32(depth), flag))
            if not flag.item():
                break

    taken = measure(reset, run)
    own, other = cupy.repeat(level, cupy.diff(offsets)), level[neighbors]
    assert ((own < 0) == (other < 0)).all() and (abs(own - other) <= 1).all()
    return taken


def from_c(name: str, folder: Path) -> float:
    """The nvcc on PATH is broodcc here."""
    program, source = folder / name, WORKLOADS / f"{name}.cu"
    subprocess.run(["nvcc", "-O3", "-arch=native", "-rdc=true", source, "-o", program], check=True)
    said = subprocess.check_output([program], text=True, timeout=120)
    return float(said.split("time_us=")[1].split()[0])


def start_time(*prefix: str) -> float:
    """Milliseconds for a script that loads and runs fanout's kernel."""
    start = time.perf_counter()
    subprocess.run([*prefix, sys.executable, "-c", SCRIPT, FANOUT], check=True, timeout=120)
    return 1000 * (time.perf_counter() - start)


def compare_starts(brood: str) -> None:
    """The two take turns, since the time of a start drifts by more than they differ."""
    pairs = [(start_time(), start_time(brood, "run", "--device=gpu", "--")) for _ in range(STARTS)]
    plain, lowered = (statistics.median(times) for times in zip(*pairs[1:], strict=True))
    print(f"a second start: {plain:.0f} ms without brood, {lowered:.0f} with it")


def compare_kernels() -> None:
    with tempfile.TemporaryDirectory(prefix="brood-bench-") as temporary:
        folder = Path(temporary)
        for name, taken in (("fanout", fanout()), ("bfs", bfs(*make_graph(folder)))):
            own = from_c(name, folder)
            print(f"{name}: {taken:.1f} us from CuPy, {own:.1f} from C, ratio {taken / own:.2f}")


def main() -> None:
    if sys.argv[1] == "--inside":
        return compare_kernels()
    compare_starts(sys.argv[1])
    subprocess.run([sys.argv[1], "run", "--", sys.executable, __file__, "--inside"], check=True)


if __name__ == "__main__":
    main()
