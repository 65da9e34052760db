"""Finds the scheduler's fences in a built program, and names places in its source.

An instruction in one of the scheduler's wrappers counts as the line that called the wrapper.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

SCHEDULER = "src/runtime/device/"
WRAPPERS = ("intrinsics.cuh", "quirks.cuh")

MODULE = re.compile(rb"\.version \d[^\0]*")
FILE = re.compile(rb'\.file\s+(\d+)\s+"([^"]*)"')
PLACE = rb"(\d+)\s+(\d+)\s+(\d+)"
LINE = re.compile(
    rb"^\s*(?:\.loc\s+" + PLACE + rb"(?:.*inlined_at\s+" + PLACE + rb")?|(?:@\S+\s+)?"
    rb"(?P<ordering>(?:fence|membar|griddepcontrol\.wait)[\w.:]*;"
    rb"|(?:ld|st|atom|red)[\w.:]*?\.(?:acquire|release|acq_rel)\b[^;]*;))",
    re.MULTILINE,
)
DEFINITION = re.compile(r"(?:INLINE|EXPORT|OUTLINE) .*?(\w+)\(")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self):
        return f"{self.file.partition(SCHEDULER)[2]}:{self.line}" if self.line else self.file

    @property
    def words(self):
        """`FUNCTION: SOURCE`, which patterns match since it outlasts edits of other lines."""
        lines = source_lines(self.file)[: self.line] if self.line else []
        definitions = [found[1] for line in lines if (found := DEFINITION.match(line))]
        return f"{definitions[-1]}: {lines[-1].strip()}" if definitions else self.file


OVERLAP = Place("griddepcontrol.wait", 0)  # the lowering writes it


@cache
def source_lines(file):
    return Path(file).read_text().splitlines() if SCHEDULER in file else []


def find_orderings(image):
    """For each place in the scheduler, the spans of the program that hold its instructions."""
    spans = defaultdict(list)
    for module in MODULE.finditer(image):
        files = {number: name.decode() for number, name in FILE.findall(module[0])}
        if not any(SCHEDULER in name for name in files.values()):
            continue
        callers, place = {}, None
        for line in LINE.finditer(image, *module.span()):
            if not line["ordering"]:
                place = line.group(1, 2, 3)
                callers[place] = line[4] and line.group(4, 5, 6)
                continue
            at = place
            while at and files.get(at[0], "").endswith(WRAPPERS) and callers.get(at):
                at = callers[at]
            file = files.get(at and at[0], "")
            if line["ordering"].startswith(b"griddepcontrol"):
                spans[OVERLAP].append(line.span("ordering"))
            elif SCHEDULER in file:
                spans[Place(file, int(at[1]))].append(line.span("ordering"))
    return spans
