"""Tests `brood trace`. Usage: test_trace.py BUILD [CLASS]"""

import json
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from browser import CHROMIUM, Browser

HERE = Path(__file__).resolve().parent
BROOD = Path(sys.argv.pop(1)).resolve() / "bin/brood"
HOST, IMPLICIT = 0, 1
AWKWARD = '</script><img src=x onerror="window.hacked=1"><!-- "é" &amp;'


# Version 1 of src/abi/trace.h, spelled out: every later release must read it.
def header(version=1):
    return b"broodtrc" + struct.pack("<II", version, 0)


def string(text):
    return struct.pack("<II", 1, len(text.encode())) + text.encode()


def grid(number, parent, times, kernel, predecessor=0, thread=0, site=0, blocks=1):
    stream = IMPLICIT if parent else HOST
    fields = (number, parent, predecessor, *times, 0, thread, kernel, site, stream)
    return struct.pack("<I7Q12I", 2, *fields, blocks, 1, 1, 32, 1, 1, 0, 0)


def family(children):
    """A parent, its children one after another, and a grandchild under the last."""
    records = header() + string("_Z6parentv") + string(AWKWARD) + string("a<b>.cu:7")
    for i in range(children):
        times = (2000 + i, 5000 + 1000 * i, 5900 + 1000 * i)
        records += grid(
            20 + i, 10, times, 2, predecessor=19 + i if i else 0, thread=i, site=3, blocks=1 + i
        )
    last = 4000 + 1000 * children
    records += grid(20 + children, 19 + children, (last + 1, last + 2, last + 20_000), 1)
    return records + grid(10, 0, (1000, 1500, 4000), 1)


# Version 1 of src/abi/events.h, likewise.
LAUNCH, START, END, HOST_LAUNCH, BEFORE = 1, 2, 3, 6, 7
ROOT = 0x80000001


def events_file(*events, version=1, lost=0, error=0):
    names = b"_Z6parentv\0child\0\0"
    head = b"broodevt" + struct.pack("<IIQII", version, len(names), lost, 0, error)
    return head + names + b"".join(events)


def event(time, kind, record, parent=0, kernel=0, thread=0):
    shape = (1, 1 | 1 << 16, 32 | 1 << 11 | 1 << 22, 0)
    return struct.pack("<Q4IQ8I", time, kind, record, parent, kernel, 0, *shape, 0, 0, thread, 0)


class Traced(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)

    def trace(self, *words, status=0, device="cpu", **variables):
        environment = dict(os.environ, BROOD_CACHE=str(self.root / "cache"), **variables)
        done = subprocess.run(
            [BROOD, "trace", f"--device={device}", *words],
            cwd=self.root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        self.assertEqual((done.returncode, done.stdout), (status, ""), done.stderr)
        return done.stderr

    def replay(self, *files, options=(), status=0):
        """Traces a program that leaves these files."""
        for number, contents in enumerate(files):
            (self.root / f"{number}.trace").write_bytes(contents)
        return self.trace(
            *options, "/bin/sh", "--", "-c", 'cp *.trace "$BROOD_TRACE"', status=status
        )

    def events(self, phase):
        events = json.loads((self.root / "out.json").read_text())["traceEvents"]
        return [event for event in events if event["ph"] == phase]

    def slices(self):
        return {event["args"]["id"]: event for event in self.events("X")}

    def outline(self):
        """What every device must agree on: each grid, with its parent and its predecessor."""
        slices = self.slices()

        def describe(number):
            if not number:
                return ()
            args = slices[number]["args"]
            fields = [args[key] for key in ("stream", "grid", "block", "shared")]
            return (slices[number]["name"], *fields, describe(args["parent"]))

        def name_before(args):
            has_one = args["predecessor"] and args["parent"]
            return slices[args["predecessor"]]["name"] if has_one else ""

        return Counter((describe(n), name_before(slices[n]["args"])) for n in slices)

    def check_arrows(self):
        slices = self.slices()
        children = [number for number, event in slices.items() if event["args"]["parent"]]
        for phase in "sf":
            self.assertEqual([event["id"] for event in self.events(phase)], children)
            for end in self.events(phase):
                owner = slices[slices[end["id"]]["args"]["parent"] if phase == "s" else end["id"]]
                self.assertEqual(end["tid"], owner["tid"])
                self.assertTrue(owner["ts"] <= end["ts"] <= owner["ts"] + owner["dur"])
        ordered = sorted(slices.values(), key=lambda event: (event["tid"], event["ts"]))
        for first, second in zip(ordered, ordered[1:]):
            self.assertTrue(
                first["tid"] != second["tid"] or first["ts"] + first["dur"] <= second["ts"]
            )


class Records(Traced):
    def test_table(self):
        self.assertEqual(
            self.replay(family(3)).splitlines()[:5],
            [
                "brood: 1 launch from the host and 4 from the device, to depth 2",
                "launches  depth  blocks  threads     time  streams        kernel",
                "       2   0..2       1       32  22.5 us  host,implicit  parent()",
                "       3      1    1..3       32   2.7 us  implicit       " + AWKWARD,
                f"a<b>.cu:7: note: 2 launches of {AWKWARD} waited for another in their block's "
                "implicit stream, up to 3 in a row",
            ],
        )

    def test_one_threads_sequence_gets_no_note(self):
        records = header() + string("a") + string("b") + grid(1, 0, (1, 2, 3), 1)
        records += grid(2, 1, (2, 4, 5), 1) + grid(3, 1, (3, 6, 7), 2, predecessor=2)
        self.assertNotIn("note:", self.replay(records))

    def test_processes_are_joined_and_overlapping_grids_kept_apart(self):
        self.assertIn(
            "2 launches from the host and 10",
            self.replay(family(3), family(5), options=["-o", "out.json"]),
        )
        self.check_arrows()
        self.assertEqual({event["name"] for event in self.events("X")}, {"parent()", AWKWARD})

    def test_a_cut_file_keeps_its_whole_records(self):
        self.assertIn("0 launches from the host and 4", self.replay(family(3)[:-9]))

    def test_newer_and_damaged_files_are_refused(self):
        self.assertIn("version 2", self.replay(header(2), status=2))
        self.assertIn("damaged", self.replay(header() + grid(1, 0, (1, 2, 3), 9), status=2))
        self.assertIn("no trace", self.replay(b"something else entirely", status=2))
        self.assertIn("version 2", self.replay(events_file(version=2), status=2))
        self.assertIn("damaged", self.replay(events_file(event(1, LAUNCH, 5, kernel=3)), status=2))

    def test_events_follow_recycled_records_and_the_order_of_starts(self):
        events = [event(0, HOST_LAUNCH, ROOT), event(1000, BEFORE, ROOT)]
        events += [event(2000, LAUNCH, 5, ROOT, 1), event(2000, LAUNCH, 6, ROOT, 1, thread=1)]
        events += [event(2500, LAUNCH, 7, ROOT, 2), event(3000, END, ROOT)]  # a copy
        events += [event(4000, START, 6), event(5000, END, 6), event(6000, START, 5)]
        events += [event(6500, LAUNCH, 6, 5, 0), event(7000, END, 5)]
        events += [event(8000, START, 6), event(8500, START, 6), event(9000, END, 6)]
        self.replay(events_file(*events), options=["-o", "out.json"])
        self.assertEqual(
            [
                (e["name"], e["args"]["parent"], e["args"]["predecessor"], e["ts"], e["dur"])
                for e in self.events("X")
            ],
            [
                ("parent()", 0, 0, 0.001, 2),
                ("child", 1, 0, 3.001, 1),
                ("child", 1, 2, 5.001, 1),
                ("parent()", 3, 0, 7.001, 1),
            ],
        )

    def test_what_is_missing_is_said(self):
        self.assertIn("BROOD_TRACE_MIB", self.replay(events_file(lost=1)))
        self.assertIn("after error 700", self.replay(events_file(error=700)))
        self.assertIn("--brood-trace", self.trace("/bin/true", device="cpu-lowered"))


class Program(Traced):
    def test_arguments_tell_the_levels_of_a_recursion_apart(self):
        table = self.trace("-o", "out.json", HERE / "arguments.cu")
        self.assertRegex(table, r"\n +3  void descend<.*\(0, 7, .*\n +\.\.\.\n +9  .*\(0, 1, ")
        self.assertEqual(
            [event["args"]["arguments"] for event in self.slices().values()],
            [f"0, {10 - i}, 4000000000, {2.0**-i:g}, {{{i}, -1}}, -3" for i in range(13)],
        )

    def test_every_launch_is_recorded(self):
        table = self.trace("-o", "out.json", HERE / "tree.cu", "--", "2", status=5)
        self.assertIn("2 launches from the host and 200 from the device, to depth 2\n", table)
        self.assertRegex(table, r"\n +4 +2 +2x3 +4 .* fire-and-forget +void leaf<1>\(\)\n")
        self.assertRegex(
            table, r"tree.cu:11: note: 188 launches of void leaf<0>\(\) .* 95 in a row"
        )
        self.assertEqual(table.count("note:"), 1)
        self.assertIn("cudaStreamFireAndForget", table)
        self.check_arrows()
        slices = self.slices()
        behind = {
            (event["name"], event["args"]["stream"], slices[event["args"]["predecessor"]]["name"])
            for event in slices.values()
            if event["args"]["predecessor"]
        }
        self.assertEqual(
            behind,
            {
                ("void leaf<0>()", "implicit", "void leaf<0>()"),
                ("void leaf<2>()", "named", "branch()"),
                ("void leaf<3>()", "tail", "void leaf<3>()"),
            },
        )


class Lowered(Traced):
    device = "cpu-lowered"

    def compare(self, source, *arguments, status=0):
        """Returns the table, after checking that the device `cpu` sees the same tree."""
        program = self.root / "program"
        options = ["--brood-trace", "--brood-strict", "-cudart=shared"]
        options += ["-arch=native"] if self.device == "gpu" else ["-arch=sm_90", "--brood-cpu"]
        subprocess.run(
            [BROOD.with_name("broodcc"), *options, HERE / source, "-o", program], check=True
        )
        outlines = []
        for device in ("cpu", self.device):
            words = ["-o", "out.json", program, "--", *arguments]
            table = self.trace(*words, status=status, device=device)
            outlines.append(self.outline())
        self.assertEqual(*outlines)
        self.assertNotRegex(table, "warning|never finished")
        self.check_arrows()
        return table

    def test_every_kind_of_stream_and_a_full_log(self):
        self.assertRegex(self.compare("tree.cu", "2", status=5), r"188 launches .* 95 in a row")
        table = self.trace("program", "--", "80", status=5, device=self.device, BROOD_TRACE_MIB="1")
        self.assertIn("raise the environment variable BROOD_TRACE_MIB", table)

    def test_waits_and_a_replayed_graph(self):
        self.assertIn("3 launches from the host and 128 from", self.compare("waits.cu"))


class Gpu(Lowered):
    device = "gpu"


class Page(Traced):
    def test_in_a_browser(self):
        self.replay(family(450), options=["-o", "out.html"])
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.root / "out.html")
        lines = "document.querySelectorAll('#tree .name').length"

        def text(name):
            return browser.evaluate(f"document.getElementById('{name}').innerText")

        for part in ("kernels", "notes", "tree"):
            self.assertIn(AWKWARD, text(part))
        self.assertEqual(browser.evaluate("[window.hacked, document.images.length]"), [None, 0])

        self.assertEqual(browser.evaluate(lines), 201)
        browser.evaluate("document.querySelector('#tree .more').click()")
        self.assertEqual(browser.evaluate(lines), 401)
        browser.evaluate("document.querySelector('#tree .toggle').click()")
        self.assertEqual(browser.evaluate(lines), 1)

        # The grandchild is the last thing in the second row.
        box = browser.evaluate("canvas.scrollIntoView(), canvas.getBoundingClientRect().toJSON()")
        corner = "getImageData(canvas.width - 5, canvas.height - 10, 1, 1)"
        pixel = browser.evaluate(f"[...canvas.getContext('2d').{corner}.data]")
        self.assertEqual(pixel, [0xE6, 0x9F, 0x00, 0xFF])
        browser.click(box["right"] - 5, box["bottom"] - 10)
        self.assertRegex(text("details"), r"(?s)#452 parent\(\).*Launched by\s*#451.*ran 20\.0 µs")
        self.assertEqual(browser.evaluate("document.querySelector('.selected').id"), "grid-452")
        browser.evaluate("document.querySelector('#details button').click()")
        self.assertRegex(
            text("details"), r"(?s)<<<450, 32>>>.*thread 449.*a<b>.cu:7, behind\s*#450"
        )

        self.assertEqual(browser.seen("Runtime.exceptionThrown"), [])
        requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
        self.assertEqual(requests, [(self.root / "out.html").as_uri()])

        self.replay(family(3), family(3), family(1), options=["-o", "out.html"])
        browser.open(self.root / "out.html")
        self.assertEqual(browser.evaluate(lines), 13)
        peaks = browser.evaluate("measureLoad().map((load) => Math.round(Math.max(...load)))")
        self.assertEqual(peaks, [3, 3])

    def test_a_twin_names_the_block_that_launches(self):
        self.trace("-o", "out.html", HERE / "strided.cu", device="cpu-lowered")
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(self.root / "out.html")
        self.assertEqual(browser.evaluate("Number(grids.parentBlock[3])"), 137 * 8 + 3)


if __name__ == "__main__":
    if sys.argv[1:] == ["Page"] and not CHROMIUM:
        print("skipped: there is no chromium in PATH")
        sys.exit(77)
    probe = [BROOD, "run", "--device=gpu", "/bin/true"]
    if sys.argv[1:] == ["Gpu"] and subprocess.run(probe, check=False).returncode:
        print("skipped: there is no GPU")
        sys.exit(77)
    unittest.main()
