"""Finds the cases, reads their header lines (see docs/testing.md) and judges their runs."""

import difflib
import re
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path.append(str(TESTS.parent / "bench"))

from machine import execute  # noqa: E402
from toolkit import toolkit  # noqa: E402

HEADER_LINES = 5
SMALLEST_ARENA, RECORDS_PER_LAUNCH = 4096, 3
MARKS = {"cpu-only", "gpu-only", "lowered-only", "unseeded", "alone", "bypasses"}
NOT_FOR_NVCC = {"needs-wait", "wrong-under-nvcc"}
# The other folders hold what nvcc refuses, or what overflows NVIDIA's runtime and can hang it.
NVCC_FOLDERS = {"launch", "host", "hardware", "progress", "polling", "trees"}


@dataclass
class Case:
    name: str  # FOLDER/NAME
    sources: list
    expected: Path
    flags: list = field(default_factory=list)
    check_options: list = field(default_factory=list)
    env: dict = field(default_factory=dict)
    stderr: list = field(default_factory=list)  # each is a pattern that exactly one line matches
    marks: set = field(default_factory=set)
    least_records: int = 0  # a small arena that still holds what it has pending
    script: Path = None  # a build.sh, which builds the case in its own way

    @property
    def folder(self):
        return self.name.split("/")[0]

    @property
    def suits_nvcc(self):
        return self.folder in NVCC_FOLDERS and not self.marks & NOT_FOR_NVCC

    @property
    def brood_options(self):
        """Small cases are there to test the scheduler, which many of them would bypass."""
        return ["--brood-strict"] + ["--brood-disable=bypass"] * ("bypasses" not in self.marks)

    def in_folder(self, folder, compiler, build):
        """What to put before the case's script, and before the program that it leaves."""
        brood = build / "bin/brood"
        names = {"SRC": self.script.parent, "NVCC": compiler, "CUDA": toolkit(), "BROOD": brood}
        return ["env", "-C", folder, *(f"{name}={value}" for name, value in names.items())]

    def compiler_arguments(self, variant=()):
        """Flags and sources. A case's own architecture wins over the variant's."""
        if any(re.match("-+(arch|gencode|gpu-arch|generate-code)", flag) for flag in self.flags):
            variant = [flag for flag in variant if not flag.startswith("-arch=")]
        # Old programs come with their own flags, and broodcc has to cope with those alone.
        relocatable = [] if self.folder == "legacy" else ["-rdc=true"]
        return [*relocatable, *variant, *self.flags, *map(str, self.sources)]

    def build_for_cpu(self, broodcc, program, timeout):
        """Builds the case, lowered, for `brood run`. Returns what went wrong, or None."""
        options = [*self.brood_options, "--brood-cpu", "-cudart=shared", "-o", program]
        return execute([broodcc, *options, *self.compiler_arguments()], timeout).trouble()

    def judge(self, outcome):
        """What is wrong with this run of the case, or None."""
        if trouble := outcome.trouble():
            return trouble
        expected = self.expected.read_text()
        if outcome.stdout != expected:
            lines = difflib.unified_diff(expected.splitlines(), outcome.stdout.splitlines(), n=0)
            changes = [line for line in list(lines)[2:] if not line.startswith("@@")]
            return "\n".join(["wrong output (- expected, + printed)", *changes, outcome.stderr])
        for pattern in self.stderr:
            count = sum(bool(re.search(pattern, line)) for line in outcome.stderr.splitlines())
            if count != 1:
                return f"{count} lines of standard error match '{pattern}'\n{outcome.stderr}"
        return None


def read_case(expected):
    stem = expected.with_suffix("")
    sources = sorted(stem.glob("*.cu")) if stem.is_dir() else [stem.with_suffix(".cu")]
    case = Case(f"{stem.parent.name}/{stem.name}", sources, expected)
    if (stem / "build.sh").exists():
        case.script = stem / "build.sh"
    for source in [case.script] if case.script else sources:
        for line in source.read_text(errors="replace").splitlines()[:HEADER_LINES]:
            key, _, value = re.sub("^(//|#) ", "", line).strip().partition(": ")
            if key in MARKS | NOT_FOR_NVCC:
                case.marks.add(key)
            elif key == "flags":
                case.flags += shlex.split(value)
            elif key == "check":
                case.check_options += shlex.split(value)
            elif key == "env":
                case.env.update(word.split("=", 1) for word in shlex.split(value))
            elif key == "stderr":
                case.stderr.append(value)
    return case


def find_cases(patterns=()):
    """The cases whose FOLDER/NAME holds any of the regular expressions; all if there are none."""
    files = sorted(TESTS.glob("cases/*/*.out"))
    cases = [read_case(file) for file in files if not file.parent.name.startswith("mistakes")]
    return [c for c in cases if not patterns or any(re.search(p, c.name) for p in patterns)]


def tree_case(first, count, waits, folder):
    """Generates one program of `count` launch trees in `folder`."""
    name = f"{'waits' if waits else 'trees'}/{first}+{count}"
    source = folder / f"{name.replace('/', '-')}.cu"
    command = [sys.executable, TESTS / "trees/generate.py", f"--seed={first}", f"--count={count}"]
    outcome = execute([*command, *(["--waits"] if waits else []), "-o", source], 600)
    assert outcome.status == 0, outcome.trouble()
    # CUDA does not promise that a poll for a child ends, and `brood check` says so.
    text = source.read_text()
    case = Case(name, [source], source.with_suffix(".out"))
    case.check_options = ["--ignore=deadlock"] * bool(re.search(r"poll_for_child<\d", text))
    launches = int(re.search(r"}, (\d+), argc", text)[1])
    case.least_records = max(SMALLEST_ARENA, RECORDS_PER_LAUNCH * launches)
    return case
