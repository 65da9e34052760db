#!/usr/bin/env python3
"""Takes out each fence and acquire of the scheduler in turn, and finds a case that then fails.

A case fails if the CPU device names a stale access that harmless.py does not let pass, or if it
goes wrong under weak memory. The cases are built once, with a scheduler that has line numbers, and
each removal rewrites a copy of the program's PTX in place. Only this script runs handoffs/.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from catalog import Case, find_cases, read_case, tree_case
from harmless import harmful_reports
from machine import ROOT, execute
from places import find_orderings

BUILD_TIMEOUT = 600
MODES = ("coherent", "weak")  # only under weak memory do workers overlap a root
NOTICED, MISSED = "noticed", "NOT NOTICED"
CASES = [
    "^handoffs/",
    "^hardware/(child_assert_names_its_block|grid_barrier_beside_others)$",
    "^hardware/batch_polls_for_successor$",
    "^launch/(fast_paths|stream_shared_by_block|streams_and_events|wide_grids_in_turn)$",
    "^launch/(one_thread_forks|small_children_of_root|children_during_root|relaunch_order)$",
    "^launch/(slices_of_lanes|blocks_of_other_sizes|wide_grids_step_themselves)$",
    "^wait/one_thread_joins$",
    "^progress/(barrier_across_wait|chained_scan_parent)$",
]


def without_order(instruction):
    """As long as the instruction. The CPU device takes a relaxed fence as a step that orders
    nothing, so a seed's schedule stays the same."""
    relaxed, count = re.subn(rb"\.(acquire|release|acq_rel)\b", b".relaxed", instruction, count=1)
    return relaxed if count else b"pmevent 0;".ljust(len(instruction))


def as_trap(instruction):
    return b"trap;".ljust(len(instruction))


@dataclass
class Program:
    case: Case
    path: Path
    orderings: dict
    seconds: float = 0  # of its slowest run with nothing removed

    def fails(self, options, mode, seed, place=None, rewrite=without_order):
        """What is wrong with a run in which the instructions of `place` are rewritten, or None."""
        image = bytearray(self.path.read_bytes())
        for start, end in self.orderings.get(place, ()):
            image[start:end] = rewrite(bytes(image[start:end]))
        assert len(image) == self.path.stat().st_size
        settings = {
            "BROOD_NAME_STALE": "1",
            "BROOD_WEAK_MEMORY": "1" if mode == "weak" else "0",
            "BROOD_CPU_MULTIPROCESSORS": str(options.multiprocessors),
        }
        with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
            copy = Path(folder) / "rewritten"
            copy.write_bytes(image)
            copy.chmod(0o755)
            brood = [options.build / "bin/brood", "run", "--device=cpu-lowered", f"--seed={seed}"]
            timeout = 20 + 10 * self.seconds if place else options.timeout
            outcome = execute([*brood, copy], timeout, self.case.env | settings)
        if not place:
            self.seconds = max(self.seconds, outcome.seconds)
        return "\n".join(harmful_reports(outcome.stderr)) or self.case.judge(outcome)


def seeds(options):
    return range(1, options.seeds + 1)


def prepare(case, options, folder):
    """The program, or None if it fails with every fence in place."""
    path = folder / case.name.replace("/", "-")
    trouble = None
    case.flags.append("-lineinfo")  # or its own fences would pass for the scheduler's
    if not any("arch" in flag for flag in case.flags):
        case.flags.append(f"-arch={options.arch}")
    if not path.exists():
        trouble = case.build_for_cpu(options.build / "bin/broodcc_located", path, BUILD_TIMEOUT)
    program = None if trouble else Program(case, path, find_orderings(path.read_bytes()))
    for mode in MODES:
        for seed in seeds(options):
            trouble = trouble or program.fails(options, mode, seed)
    if trouble:
        print(f"FAILED {case.name} with nothing removed: {trouble}", flush=True)
    return None if trouble else program


def verdict(place, programs, options):
    """Whether some case notices, and what to say."""
    reaching = set()
    for seed in seeds(options):
        for program in (program for program in programs if place in program.orderings):
            for mode in MODES:
                if not program.fails(options, mode, seed, place, as_trap):
                    continue
                reaching.add(program.case.name)
                if trouble := program.fails(options, mode, seed, place):
                    how = f"\n    {trouble.splitlines()[0]}" if options.verbose else ""
                    return NOTICED, f"by {program.case.name}, {mode}, seed {seed}{how}"
    return MISSED, f"by the {len(reaching)} cases that reach it"


def chosen_cases(options, folder):
    patterns = options.cases or CASES
    own = [read_case(file) for file in sorted(Path(__file__).parent.glob("handoffs/*.out"))]
    cases = [case for case in own if any(re.search(pattern, case.name) for pattern in patterns)]
    cases += [
        case for case in find_cases(patterns) if case.sources and "gpu-only" not in case.marks
    ]
    return cases + [
        tree_case(0, options.trees, waits, folder) for waits in (False, True) if options.trees
    ]


def survey(options, folder, pool):
    cases = chosen_cases(options, folder)
    prepared = list(pool.map(partial(prepare, options=options, folder=folder), cases))
    programs = sorted(filter(None, prepared), key=lambda program: program.seconds)
    places = sorted({place for program in programs for place in program.orderings})
    places = [place for place in places if re.search(options.only, f"{place} {place.words}")]
    counts = Counter()
    verdicts = pool.map(partial(verdict, programs=programs, options=options), places)
    for place, (result, words) in zip(places, verdicts):
        counts[result] += 1
        print(f"{place}: {place.words.partition(':')[0]}: {result} {words}", flush=True)
    print(f"{counts[NOTICED]} of {len(places)} are noticed, by {len(programs)} cases")
    return not all(prepared) or not places or counts[MISSED] > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="REGEX", help="cases whose FOLDER/NAME holds one")
    add("--trees", type=int, default=0, metavar="N", help="generated trees, with and without waits")
    add("--only", default="", metavar="REGEX", help="places whose file, function or line holds it")
    add("--seeds", type=int, default=8, metavar="N", help="schedules of each case (8)")
    add("--arch", default="sm_90", help="to build for (sm_90)")
    add("--multiprocessors", type=int, default=6, metavar="N", help="of the CPU device (6)")
    add("--timeout", type=float, default=240, metavar="S", help="for a run with nothing removed")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N", help="programs at a time")
    add("--verbose", action="store_true", help="show how each removal fails")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="brood's build folder")
    add("--keep", type=Path, metavar="DIR", help="leave the programs here, and use those it has")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool, tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return survey(options, folder, pool)


if __name__ == "__main__":
    sys.exit(main())
