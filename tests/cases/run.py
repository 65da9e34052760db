#!/usr/bin/env python3
"""Tests programs without a GPU.

Each is built once, as for a GPU, so that ptxas must accept its lowered code. Its PTX must use only
forms that tests/sim/isa has recorded, and a case's must survive parsing and printing. It then
runs on the device `cpu`, and on `cpu-lowered` under three seeds. A case with a build.sh is built by
that alone, and one of the folder `build` is then simply run.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from catalog import TESTS, Case, find_cases, tree_case
from cubin import sections
from machine import ROOT, SKIPPED, execute
from sim.isa.covered import unrecorded

BUILD_TIMEOUT = 600


class Workload(Case):
    """A benchmark's program at its small size, which checks itself."""

    def __init__(self, name):
        flags = ["-DDEVICE_WAIT"] if name.endswith("_wait") else []
        super().__init__(f"workloads/{name}", [ROOT / f"bench/workloads/{name}.cu"], None, flags)

    def judge(self, outcome):
        return outcome.trouble() or (None if outcome.stdout.endswith(" ok\n") else outcome.stdout)


def runs_of(case, options):
    """Options of `brood run`, and the program's arguments."""
    if case.folder == "build":
        yield [], []
        return
    is_workload = isinstance(case, Workload)
    arguments = ["--", "nested", "small"] if is_workload else []
    if "cpu" in options.devices and "lowered-only" not in case.marks:
        yield ["--device", "cpu"], arguments
        if is_workload:
            yield ["--device", "cpu"], ["--", "flat", "small"]
    if "cpu-lowered" in options.devices and "unseeded" in case.marks:
        yield ["--device", "cpu-lowered"], arguments
    elif "cpu-lowered" in options.devices:
        for seed in range(1, options.seeds + 1):
            yield ["--device", "cpu-lowered", "--seed", str(seed)], arguments


def hardships(case, device):
    """Under the second seed a missing fence shows, though the largest programs would take too long.
    Under the third, blocks wait for space on a multiprocessor, and trees have a tiny arena."""
    folders = ("launch", "wait", "polling", "progress", "beyond", "trees", "waits")
    if device[-2:] == ["--seed", "2"] and case.folder in folders:
        return ["BROOD_WEAK_MEMORY=1"]
    if device[-2:] == ["--seed", "3"]:
        arena = [f"BROOD_ARENA_RECORDS={case.least_records}", "BROOD_FRAME_MIB=1"]
        return [
            "BROOD_FINITE_ROOM=1",
            "BROOD_CPU_MULTIPROCESSORS=3",
            *arena * bool(case.least_records),
        ]
    return []


def step(*command):
    trouble = execute(command, BUILD_TIMEOUT).trouble()
    return trouble and f"{shlex.join(map(str, command))}\n{trouble}"


def surroundings(case, options, binary):
    compiler = options.build / "bin/broodcc"
    return case.in_folder(binary.parent, compiler, options.build) if case.script else []


def build(case, options, binary):
    if case.script:
        return step(*surroundings(case, options, binary), "sh", case.script)
    checks = [*case.brood_options, "--brood-checked"]
    arguments = case.compiler_arguments(["-arch=sm_90", *shlex.split(options.flags)])
    common = ["-cudart", "shared", "--keep", "--keep-dir", binary.parent, "-o", binary]
    return step(options.build / "bin" / options.compiler, *checks, *arguments, *common)


def round_trip(original, options):
    """The PTX, parsed and printed, must assemble to the same machine code."""
    printed, cubin = original.with_name("printed.ptx"), original.with_name("assembled.cubin")
    if trouble := step(options.build / "bin/ptx_roundtrip", printed, original):
        return trouble
    made = []
    for ptx in (original, printed):
        if trouble := step("ptxas", "-arch=sm_90", "--compile-only", ptx, "-o", cubin):
            return trouble
        made.append(sections(cubin))
    if made[0] != made[1]:
        return f"{original.name} assembles differently once it is parsed and printed"
    return None


def inspect_ptx(case, options, folder):
    for source in [] if case.script else case.sources:
        ptx = min(folder.glob(f"{source.stem}.*ptx"))
        is_case = source.is_relative_to(TESTS)
        if trouble := unrecorded(ptx) or (is_case and round_trip(ptx, options)):
            return trouble
    return None


def check(case, options, binary):
    """A correct program raises no error under `brood check`, and prints the same."""
    is_correct = case.folder in ("launch", "wait", "api", "clean", "trees", "waits")
    if not is_correct or "cpu" not in options.devices or "lowered-only" in case.marks:
        return None
    command = [options.build / "bin/brood", "check", *case.check_options, binary]
    return run(case, options, binary, command)


def run(case, options, binary, command):
    command = [*surroundings(case, options, binary), *command]
    return case.judge(execute(command, options.timeout, case.env))


def test(case, options, folder):
    binary = folder / case.name.replace("/", "-") / ("case" if case.script else "program")
    shutil.rmtree(binary.parent, ignore_errors=True)
    binary.parent.mkdir()
    if trouble := build(case, options, binary) or inspect_ptx(case, options, binary.parent):
        print(f"FAILED {case.name}: {trouble}", flush=True)
        return 1
    if "gpu-only" in case.marks:
        print(f"skipped {case.name}: it builds, but only a GPU can run it")
        return SKIPPED
    for device, arguments in runs_of(case, options):
        command = [options.build / "bin/brood", "run", *device] if device else []
        settings = hardships(case, device)
        if trouble := run(case, options, binary, ["env", *settings, *command, binary, *arguments]):
            how = shlex.join(settings + device + arguments)
            print(f"FAILED {case.name} with {how}: {trouble}", flush=True)
            return 1
    if trouble := check(case, options, binary):
        print(f"FAILED {case.name} under brood check: {trouble}", flush=True)
        return 1
    print(f"passed {case.name}", flush=True)
    return 0


def test_all(options, folder):
    cases = find_cases(options.cases) if options.cases else []
    cases += [Workload(name) for name in options.workloads]
    for count, waits in ((options.trees, False), (options.wait_trees, True)):
        cases += [tree_case(options.seed, count, waits, folder)] if count else []
    if not cases:
        raise SystemExit(f"nothing to test: name a case in {TESTS / 'cases'}, a workload or trees")
    statuses = {test(case, options, folder) for case in cases}
    return 1 if 1 in statuses else min(statuses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="REGEX", help="cases whose FOLDER/NAME holds one")
    add("--workloads", nargs="+", default=[], metavar="NAME")
    add("--trees", type=int, default=0, metavar="N", help="generated launch trees")
    add("--wait-trees", type=int, default=0, metavar="N", help="generated trees that wait")
    add("--seed", type=int, default=0, help="of the first tree")
    add("--compiler", default="broodcc", metavar="NAME", help="or a variant of the tests'")
    add("--flags", default="", help="further compiler flags; write --flags=-G")
    add("--devices", nargs="+", choices=("cpu", "cpu-lowered"), default=("cpu", "cpu-lowered"))
    add("--seeds", type=int, default=3, metavar="N", help="schedules on cpu-lowered (3)")
    add("--timeout", type=float, default=240, metavar="S", help="for one run")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="brood's build folder")
    add("--keep", type=Path, metavar="DIR", help="leave the programs here")
    options = parser.parse_args()
    options.build = options.build.resolve()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        return test_all(options, options.keep.resolve())
    with tempfile.TemporaryDirectory(prefix="brood-cases-") as folder:
        return test_all(options, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
