#!/usr/bin/env python3
"""Builds brood, then runs cases, generated launch trees and benchmarks on the GPU.

examples:
  tests/gpu.py                                 every case, once
  tests/gpu.py --cases launch/ tail --repeat 20
  tests/gpu.py --cases wait/ --flags= --flags=-arch=sm_80 --flags='-arch=native -G'
  tests/gpu.py --trees 300 --wait-trees 100 --nvcc
  tests/gpu.py --cases --bench workloads latency --with-env 'A=1 B=2'
"""

import argparse
import os
import shlex
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "bench"))

import run as bench
from catalog import find_cases, tree_case
from machine import ROOT, SKIPPED, execute, find_card

BUILD_TIMEOUT = 600
SUMMARY_LINES = 90  # shared among the failures
TREES_IN_PROGRAM = 5
WAITING_TREES_IN_PROGRAM = 2  # each takes ptxas several seconds


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--cases", nargs="*", metavar="REGEX", help="cases whose FOLDER/NAME holds one; else all")
    add("--except", dest="excluded", nargs="+", metavar="REGEX", help="cases to leave out")
    add("--trees", type=int, default=0, metavar="N", help="generated launch trees")
    add("--wait-trees", type=int, default=0, metavar="N", help="generated trees that wait")
    add("--seed", type=int, default=0, help="of the first tree")
    add("--bench", nargs="*", metavar="NAME", help="benchmark rows or groups; else all")
    add(
        "--flags",
        action="append",
        help="a variant of the build, repeatable; --flags= is nvcc's default architecture, and "
        "without the option it is --flags=-arch=native",
    )
    add("--env", type=bench.assignments, default=(), metavar="'A=1 B=2'", help="for every program")
    add("--nvcc", action="store_true", help="also build with nvcc the cases and trees that it can")
    add("--repeat", type=int, default=1, metavar="N", help="runs of each case and tree")
    add("--timeout", type=float, default=20, metavar="S", help="for one run (20)")
    add("--deadline", type=float, metavar="S", help="start no case or tree after this time")
    add("--runners", type=int, default=8, metavar="N", help="programs on the GPU at once (8)")
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="brood's build folder")
    add("--no-make", action="store_true", help="use the build folder as it is")
    add("--keep", type=Path, metavar="DIR", help="leave the programs here")
    bench.add_options(parser, together=18)
    options = parser.parse_args()
    options.build = options.build.resolve()
    if options.bench is None and not options.trees and not options.wait_trees:
        options.cases = options.cases or []
    return options


class Session:
    """Builds on every core, and runs each program as soon as it is built."""

    def __init__(self, options, card, folder):
        self.options, self.folder = options, folder
        self.start, self.stopped = time.monotonic(), False
        self.builders = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        self.runners = ThreadPoolExecutor(options.runners)
        self.futures, self.solo_runs, self.failures, self.slowest = [], [], [], Counter()
        self.tally, self.not_run, self.lock = {}, set(), threading.Lock()
        variants = options.flags or ["-arch=native"]
        self.variants = [flags.replace("=native", f"={card.arch}") for flags in variants]

    def elapsed(self):
        return time.monotonic() - self.start

    def too_late(self):
        return self.stopped or (self.options.deadline and self.elapsed() > self.options.deadline)

    def stop(self, *_):
        """Starts nothing more, and reports at once: a SIGKILL may follow."""
        self.stopped = True
        print("stopping; the results so far:")
        self.summarise()
        sys.stdout.flush()

    def submit(self, pool, job, *arguments):
        self.futures.append(pool.submit(job, *arguments))

    def record(self, case, label, verdict, trouble=None):
        with self.lock:
            self.tally.setdefault(f"{case.folder} [{label}]", Counter())[verdict] += 1
            if verdict != "not run":
                self.not_run.discard(f"{case.name} [{label}]")
            if trouble:
                self.failures.append((f"{case.name} [{label}]", trouble))
                headline = f"FAILED {case.name} [{label}]: {trouble.splitlines()[0]}"
                print(f"{self.elapsed():5.1f} s  {headline}", flush=True)

    def make_brood(self):
        if self.options.no_make:
            return None
        build = self.options.build
        configured = execute(["cmake", "-S", ROOT, "-B", build], BUILD_TIMEOUT)
        cores = len(os.sched_getaffinity(0))
        make = ["cmake", "--build", build, "--target", "broodcc", f"-j{cores}"]
        return configured.trouble() or execute(make, BUILD_TIMEOUT).trouble()

    def add_case(self, case, brood):
        if "cpu-only" in case.marks or case.folder == "build" or not (brood or case.suits_nvcc):
            return
        name = "broodcc" if brood else "nvcc"
        for index, variant in enumerate(["build.sh"] if case.script else self.variants):
            label = f"{name} {variant}".strip()
            self.not_run.add(f"{case.name} [{label}]")  # until it has a verdict
            self.submit(self.builders, self.build_case, case, brood, index, label)

    def build_case(self, case, brood, index, label):
        name = "broodcc" if brood else "nvcc"
        if self.too_late():
            return self.record(case, label, "not run")
        compiler = [self.options.build / "bin/broodcc"] if brood else ["nvcc", "-DREGROUP"]
        if brood:
            compiler += case.brood_options
        binary = self.folder / f"{case.name.replace('/', '-')}.{name}{index}"
        if case.script:
            shutil.rmtree(binary, ignore_errors=True)
            binary.mkdir()
            inside = case.in_folder(binary, compiler[0], self.options.build)
            make, start = [*inside, "sh", case.script], [*inside, "./case"]
        else:
            arguments = case.compiler_arguments(shlex.split(self.variants[index]))
            make, start = [*compiler, *arguments, "-o", binary], [binary]
        if trouble := execute(make, BUILD_TIMEOUT).trouble():
            return self.record(case, label, "failed", f"the build failed: {trouble}")
        job = partial(self.run_case, case, label, start)
        if "alone" in case.marks:
            return self.solo_runs.append(job)
        return self.submit(self.runners, job)

    def run_case(self, case, label, command):
        env = {**dict(self.options.env), **case.env}
        for attempt in range(1, self.options.repeat + 1):
            if self.too_late():
                return self.record(case, label, "not run")
            outcome = execute(command, self.options.timeout, env)
            self.slowest[case.name] = max(self.slowest[case.name], outcome.seconds)
            if trouble := case.judge(outcome):
                return self.record(case, label, "failed", f"run {attempt}: {trouble}")
        return self.record(case, label, "passed")

    def generate_trees(self):
        batches = []
        for total, waits in ((self.options.trees, False), (self.options.wait_trees, True)):
            step = WAITING_TREES_IN_PROGRAM if waits else TREES_IN_PROGRAM
            for done in range(0, total, step):
                count = min(step, total - done)
                batches.append((self.options.seed + done, count, waits, self.folder))
        return list(self.builders.map(lambda batch: tree_case(*batch), batches))

    def drain(self):
        for future in self.futures:  # the list grows as builds finish
            future.result()
        for job in self.solo_runs:
            job()

    def summarise(self):
        share = max(3, SUMMARY_LINES // max(1, len(self.failures)))
        for name, trouble in sorted(self.failures)[: SUMMARY_LINES // 3]:
            lines = [line[:160] for line in trouble.splitlines()[:share]]
            print(f"FAILED {name}: " + "\n    ".join(lines))
        if self.failures and self.options.output:
            self.options.output.mkdir(parents=True, exist_ok=True)
            report = "".join(f"== {name}: {trouble}\n" for name, trouble in sorted(self.failures))
            (self.options.output / "failures.txt").write_text(report)
        for group, counts in sorted(self.tally.items()):
            print(f"{group}: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.items()))
        if self.slowest:
            slowest = (f"{name} {seconds:.1f} s" for name, seconds in self.slowest.most_common(3))
            print(f"slowest runs: {', '.join(slowest)}")
        unfinished = len(self.not_run)
        if unfinished:
            print(f"not run: {', '.join(sorted(self.not_run))}")
        print(f"{len(self.failures)} failed, {unfinished} not run, in {self.elapsed():.0f} s")
        return 1 if self.failures or unfinished or self.stopped else 0


def choose_cases(options):
    if options.cases is None:
        return []
    excluded = find_cases(options.excluded) if options.excluded else []
    cases = [case for case in find_cases(options.cases) if case not in excluded]
    if not cases:
        raise SystemExit(f"no case matches {' '.join(options.cases)}")
    return cases


def test(options, card, folder):
    session = Session(options, card, folder)
    signal.signal(signal.SIGTERM, session.stop)
    cases = choose_cases(options)
    benchmark = (
        None if options.bench is None else bench.Benchmark(options.bench, options, card, folder)
    )

    def start_builds(brood):
        # The benchmarks compile longest, so they go first.
        for build in benchmark.builds if benchmark else []:
            if build.brood == brood:
                session.submit(session.builders, build.make)
        for case in cases if brood or options.nvcc else []:
            session.add_case(case, brood)

    making = session.builders.submit(session.make_brood)
    cases = session.generate_trees() + cases
    start_builds(brood=False)
    if trouble := making.result():
        session.builders.shutdown(wait=False, cancel_futures=True)
        print("brood does not build:", *trouble.splitlines()[:40], sep="\n")
        return 1
    print(f"{session.elapsed():5.1f} s  brood is built; testing on {card.name}", flush=True)
    start_builds(brood=True)
    session.drain()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if benchmark and not session.stopped:
        print(f"{session.elapsed():5.1f} s  timing the benchmarks", flush=True)
        os.environ.update(options.env)
        session.failures += benchmark.finish().failures()
    return session.summarise()


def main():
    options = parse_options()
    card = find_card()
    if not card:
        print("skipped: these tests need an NVIDIA GPU, and this machine has none")
        return SKIPPED
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        return test(options, card, options.keep.resolve())
    with tempfile.TemporaryDirectory(prefix="brood-gpu-") as folder:
        return test(options, card, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
