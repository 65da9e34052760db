"""Tests the brood program. Usage: test_cli.py BUILD FAKE_DRIVER_FOLDER [CLASS]"""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
import zlib
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from toolkit import toolkit

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "examples"
BUILD = Path(sys.argv.pop(1)).resolve()
FAKE_DRIVER = sys.argv.pop(1)


class Sandbox(unittest.TestCase):
    """A folder with an awkward name to work in, with a cache and a TMPDIR of its own."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="brood tést ")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.work = self.root / "work"
        self.work.mkdir()
        (self.root / "tmp").mkdir()
        self.program = BUILD / "bin/brood"
        self.environment = dict(
            os.environ, BROOD_CACHE=str(self.root / "cache"), TMPDIR=str(self.root / "tmp")
        )

    def write(self, name, text):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, *words, **variables):
        return subprocess.Popen(
            [self.program, *words],
            cwd=self.work,
            env=self.environment | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def brood(self, *words, status=0, **variables):
        with self.start(*words, **variables) as process:
            output, self.errors = process.communicate(timeout=600)
        self.assertEqual(process.returncode, status, self.errors)
        return output


class Usage(Sandbox):
    def test_mistakes_are_named(self):
        self.write("notes.txt", "")
        for line, cause in {
            "fly": "unknown command 'fly'",
            "run": "name the source files",
            "run --device": "--device needs a value",
            "run --device=tpu a.cu": "unknown device 'tpu'",
            "run --seed -1 a.cu": "not '-1'",
            "run --seed 18446744073709551616 a.cu": "whole number",
            "run --device gpu --seed 1 a.cu": "a GPU picks its own",
            "run --format json a.cu": "belongs to `brood check`",
            "run -o a a.cu": "build it with broodcc",
            "run no-such-program 100": "not in this folder, nor in PATH",
            "run a.cu 100": "arguments go after `--`",
            "run ./missing": "./missing: No such file",
            "run notes.txt": "neither a program nor a source file",
            "run -O3 ./program": "no source file",
            "check --format xml a.cu": "unknown format 'xml'",
            "check --ignore nothing a.cu": "no rule 'nothing'",
            "trace -o a.txt a.cu": ".json or .html",
            "trace -o missing/a.json /bin/true": "cannot write missing/a.json",
            "explain nothing": "no rule 'nothing'",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.brood(*line.split(), status=2), "")
                self.assertIn(cause, self.errors)

    def test_help_version_and_rules(self):
        for verb in ([], ["run"], ["check"], ["trace"]):
            self.assertIn("Examples:", self.brood(*verb, "--help"))
        self.assertRegex(self.brood("--version"), r"^brood \d+\.\d+\.\d+\n$")
        self.assertIn("missing-wait", self.brood("explain"))
        page = HERE.parent.parent / "docs/rules/missing-wait.md"
        self.assertEqual(self.brood("explain", "missing-wait"), page.read_text())

    def test_arguments_output_and_status_are_the_programs(self):
        script = 'printf "[%s]" "$@"; exit 7'
        output = self.brood(
            "run",
            "--device=cpu",
            "/bin/sh",
            "--",
            "-c",
            script,
            "sh",
            "a b",
            "$x",
            "--help",
            "",
            status=7,
        )
        self.assertEqual((output, self.errors), ("[a b][$x][--help][]", ""))

    def test_a_command_needs_no_dashes(self):
        line = ["run", "printf", "--device=cpu", "[%s]", "-o", "--seed", "--", "a.cu"]
        self.assertEqual(self.brood(*line), "[-o][--seed][--][a.cu]")
        self.assertEqual(self.brood("check", "--", "printf", "%s", "--help"), "--help")

    def test_a_crash_is_reported(self):
        self.brood("run", "--device=cpu", "/bin/sh", "--", "-c", "kill -SEGV $$", status=139)
        self.assertIn("fault in host code", self.errors)

    def test_auto_says_which_device(self):
        self.brood("run", "/bin/true", LD_LIBRARY_PATH=FAKE_DRIVER)
        self.assertEqual(self.errors, "brood: running on the GPU (sm_86)\n")
        self.brood("run", "/bin/true", LD_LIBRARY_PATH=FAKE_DRIVER, CUDA_VISIBLE_DEVICES="")
        self.assertRegex(self.errors, r"^brood: running on the CPU device \(.*no GPU\)\n$")
        self.brood(
            "run",
            "--device=gpu",
            "/bin/true",
            LD_LIBRARY_PATH=FAKE_DRIVER,
            CUDA_VISIBLE_DEVICES="",
            status=2,
        )
        self.assertIn("`--device cpu` runs without one", self.errors)

    def test_a_second_run_of_a_command_does_not_start_the_driver(self):
        self.brood("run", "/bin/true", LD_LIBRARY_PATH=FAKE_DRIVER, BROKEN_DRIVER="1")
        self.assertIn("driver does not start", self.errors)
        self.brood("run", "/bin/true", LD_LIBRARY_PATH=FAKE_DRIVER)
        self.brood("run", "/bin/true", LD_LIBRARY_PATH=FAKE_DRIVER, BROKEN_DRIVER="1")
        self.assertEqual(self.errors, "brood: running on the GPU (sm_86)\n")


class Cache(Sandbox):
    def setUp(self):
        super().setUp()
        (self.root / "bin").mkdir()
        self.program = shutil.copy(BUILD / "bin/brood", self.root / "bin")
        self.compiler = self.root / "bin/broodcc"
        self.compiler.write_text(
            f"#!{sys.executable} -S\n" + (HERE / "fake_broodcc.py").read_text()
        )
        self.compiler.chmod(0o755)
        self.log = self.root / "log"
        self.environment["BUILD_LOG"] = str(self.log)
        self.write("src/main.cu", '#include "lib/value.h"\nint main(void) { return VALUE; }\n')
        self.header = self.write("second/lib/value.h", "#define VALUE 11\n")
        self.command = ["run", "--device=cpu", "-Ifirst", "-Isecond", "src/main.cu"]

    def expect(self, value, builds, *options, **variables):
        self.assertEqual(self.brood(*self.command, *options, status=value, **variables), "")
        self.assertEqual(len(self.log.read_text().splitlines()), builds)

    def entries(self):
        return list((self.root / "cache").glob("*/[!.]*"))

    def test_an_unchanged_program_is_built_once(self):
        self.expect(11, 1)
        self.write("src/picture.png", "")
        self.write("second/lib/other.h", "")
        self.expect(11, 1)
        self.expect(11, 2, "-DOTHER")
        self.expect(11, 2)

    def test_a_change_that_keeps_size_and_time(self):
        self.expect(11, 1)
        before = self.header.stat()
        self.header.write_text("#define VALUE 12\n")
        os.utime(self.header, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.expect(12, 2)
        self.assertEqual(len(self.entries()), 1)

    def test_a_new_header_that_hides_one(self):
        self.expect(11, 1)
        self.write("first/lib/value.h", "#define VALUE 12\n")
        self.expect(12, 2)
        nearest = self.write("src/lib/value.h", "#define VALUE 13\n")
        self.expect(13, 3)
        nearest.unlink()
        self.expect(12, 4)

    def test_folders_named_in_an_option_file_or_the_environment(self):
        self.command = ["run", "--device=cpu", "-optf=options", "src/main.cu"]
        self.write("options", '-I"one two"\r\n')
        self.environment["CPATH"] = "first:second"
        self.expect(11, 1)
        self.write("first/lib/value.h", "#define VALUE 12\n")
        self.expect(12, 2)
        self.write("one two/lib/value.h", "#define VALUE 13\n")
        self.expect(13, 3)
        self.write("options", "-Isecond")
        self.expect(11, 4)

    def test_a_header_that_was_only_looked_for(self):
        self.header.write_text(
            "#if __has_include(<extra.h>)\n#define VALUE 12\n#else\n#define VALUE 11\n#endif\n"
        )
        self.expect(11, 1)
        self.write("first/extra.h", "")
        self.expect(12, 2)

    def test_a_link_that_is_moved(self):
        self.write("third/lib/value.h", "#define VALUE 12\n")
        (self.work / "first").symlink_to("second")
        self.expect(11, 1)
        (self.work / "first").unlink()
        (self.work / "first").symlink_to("third")
        self.expect(12, 2)

    def test_a_changed_compiler(self):
        self.expect(11, 1)
        self.compiler.write_text(self.compiler.read_text() + "\n")
        self.expect(11, 2)
        self.expect(11, 3, BROOD_NVCC="/another/nvcc")

    def test_a_header_saved_during_the_build(self):
        self.expect(
            11, 1, AFTER_COMPILING=f"Path({str(self.header)!r}).write_text('#define VALUE 12')"
        )
        self.expect(12, 2)

    def test_a_failed_build_leaves_nothing(self):
        self.header.write_text("#error broken\n")
        self.expect(2, 1)
        self.assertIn("#error broken", self.errors)
        self.assertEqual(self.entries(), [])

    def interrupt_a_build(self, number):
        waiting = self.root / "waiting"
        pause = f"Path({str(waiting)!r}).touch(); import time; time.sleep(600)"
        with self.start(*self.command, AFTER_COMPILING=pause) as process:
            while not waiting.exists() and process.poll() is None:
                time.sleep(0.01)
            os.killpg(process.pid, number)
            process.communicate(timeout=60)
        self.assertEqual(process.returncode, -number)

    def test_an_interrupted_build_leaves_nothing(self):
        self.interrupt_a_build(signal.SIGINT)
        self.assertEqual(self.entries(), [])

    def test_a_killed_build_is_not_used(self):
        self.interrupt_a_build(signal.SIGKILL)
        self.expect(11, 2)
        self.assertEqual(len(self.entries()), 1)

    def test_concurrent_builds(self):
        for process in [self.start(*self.command, BROOD_CACHE_MB="0") for _ in range(6)]:
            with process:
                errors = process.communicate(timeout=600)[1]
            self.assertEqual(process.returncode, 11, errors)

    def test_the_longest_unused_are_evicted(self):
        self.header.write_text("char ballast[400000] = {1};\n")
        self.environment["BROOD_CACHE_MB"] = "1"
        for value, builds in [(1, 1), (2, 2), (1, 2), (3, 3), (1, 3), (2, 4)]:
            self.expect(value, builds, f"-DVALUE={value}")
        self.assertEqual(len(self.entries()), 2)

    def test_uses_in_quick_succession_keep_their_order(self):
        for value, builds in [(1, 1), (2, 2)] + [(1, 2), (2, 2)] * 10:
            before = time.time_ns()
            self.expect(11, builds, f"-DOTHER={value}")
            uses = [(entry / "build.inputs").stat().st_mtime_ns for entry in self.entries()]
            self.assertEqual(sum(use >= before for use in uses), 1)

    def test_a_cache_that_cannot_be_made(self):
        self.brood(*self.command, status=2, BROOD_CACHE=str(self.header))
        self.assertIn("set BROOD_CACHE to another folder", self.errors)

    def test_the_gpu_gets_its_own_architecture(self):
        self.command.remove("--device=cpu")
        self.expect(11, 1, LD_LIBRARY_PATH=FAKE_DRIVER)
        self.assertIn("-arch=sm_86", self.log.read_text())
        self.assertNotIn("--brood-cpu", self.log.read_text())


FAULTY = """#include <cstdio>
#include "value.h"
__global__ void store(int *place) { *place = VALUE; }
int main() {
    store<<<1, 1>>>(nullptr);
    printf("%d\\n", VALUE);
    return cudaDeviceSynchronize() == cudaErrorIllegalAddress ? 3 : 0;
}
"""


class Toolchain(Sandbox):
    def setUp(self):
        super().setUp()
        self.write("faulty.cu", FAULTY)
        self.write("value.h", "#define VALUE 1\n")

    def build(self, *options, compiler=BUILD / "bin/broodcc"):
        subprocess.run([compiler, *options, "faulty.cu", "-o", "faulty"], cwd=self.work, check=True)

    def test_sources_are_built_again_only_after_a_change(self):
        def run():
            output = self.brood("run", "--device=cpu", "faulty.cu", status=3)
            return output, list((self.root / "cache").glob("*/*/faulty"))

        first = run()
        self.assertEqual((first[0], len(first[1])), ("1\n", 1))
        self.assertIn("faulty.cu:3:", self.errors)
        self.assertEqual(run(), first)
        self.write("value.h", "#define VALUE 2\n")
        self.assertEqual(run()[0], "2\n")
        self.assertEqual(list((self.root / "tmp").iterdir()), [])

    def test_a_static_runtime_is_replaced_unless_it_is_stripped(self):
        self.build()
        self.assertEqual(self.brood("run", "--device=cpu", "faulty", status=3), "1\n")
        subprocess.run(["strip", "faulty"], cwd=self.work, check=True)
        self.brood("run", "--device=cpu", "faulty", status=2)
        self.assertIn("-cudart shared", self.errors)

    def test_a_program_from_nvcc_names_broodcc(self):
        self.build("-cudart=shared", compiler="nvcc")
        self.brood("run", "--device=cpu", "faulty", status=2)
        self.assertIn("store(int*) was not built by broodcc", self.errors)

    def test_a_recorded_library_path_and_a_moved_brood(self):
        root = toolkit()
        self.build("-cudart=shared", f"-Xlinker=--disable-new-dtags,-rpath={root}/lib64:{root}/lib")
        for folder in ("bin", "lib/brood/cpu"):
            shutil.copytree(BUILD / folder, self.root / "a:b" / folder)
        self.program = self.root / "a:b/bin/brood"
        self.assertEqual(self.brood("run", "--device=cpu", "faulty", status=3), "1\n")

    def test_a_fault_on_the_gpu_points_to_check(self):
        self.build("-cudart=shared")
        # The CPU device plays NVIDIA's runtime, in a toolkit that the loader does not know.
        nvcc = self.write("tool kit/bin/nvcc", "")
        nvcc.chmod(0o755)
        (self.work / "tool kit/lib").symlink_to(BUILD / "lib/brood/cpu")
        variables = {"LD_LIBRARY_PATH": FAKE_DRIVER, "BROOD_NVCC": str(nvcc)}
        self.brood("run", "--device=gpu", "faulty", status=3, **variables)
        self.assertIn("(error 700); `brood check`", self.errors)


class Project(Sandbox):
    """project/ as CMake builds it by default, with NVIDIA's runtime linked in."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name)
        source = shutil.copytree(HERE / "project", cls.built / "source")
        (source / "lists.cmake").rename(source / "CMakeLists.txt")
        options = [f"-DCMAKE_CUDA_COMPILER={BUILD}/bin/broodcc", "-DCMAKE_BUILD_TYPE=Debug"]
        for command in ["-S", source, "-B", cls.built, *options], ["--build", cls.built]:
            subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
        cls.squares = str(cls.built / "squares")

    def findings(self, *command):
        self.brood("check", "--format=json", "-o", "report", *command, status=1)
        findings = json.loads((self.work / "report").read_text())["findings"]
        return {(f["rule"], Path(f["file"] or "").name, f["line"]): f for f in findings}

    def test_it_runs(self):
        self.assertEqual(self.brood("run", "--device=cpu", self.squares, "32"), "961\n")

    def test_the_host_cannot_read_device_memory(self):
        self.brood("run", "--device=cpu", self.squares, "0", status=139)
        self.assertIn("cudaMalloc", self.errors)

    def test_a_library_that_is_opened_later(self):
        script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).last_square(5))"
        command = [sys.executable, "-c", script, self.built / "libplugin.so"]
        self.assertEqual(self.brood("check", *command), "16\n")

    def test_each_finding_under_ctest_names_its_command(self):
        findings = self.findings("ctest", "--test-dir", self.built)
        self.assertEqual(
            {key: [p["command"] for p in f["processes"]] for key, f in findings.items()},
            {
                ("out-of-bounds", "squares.cu", 3): [f"{self.squares} 33"],
                ("device-pointer", "main.cpp", 15): [f"{self.squares} 0"],
            },
        )

    @unittest.skipUnless(shutil.which("mpirun"), "needs Open MPI")
    def test_one_report_names_the_ranks(self):
        mpirun = ["mpirun", "--oversubscribe", "-n", "4", self.squares, "31"]
        self.environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        self.brood("check", *mpirun, status=1)
        self.assertEqual(self.errors.count("[out-of-bounds]"), 1, self.errors)
        self.assertIn("squares 31 (ranks 2, 3)\n", self.errors)


class Examples(Sandbox):
    def test_short_examples(self):
        sources = sorted(EXAMPLES.glob("*.cu"))
        self.assertTrue(sources)
        for source in sources:
            with self.subTest(source.name):
                output = self.brood("run", "--device=cpu-lowered", source)
                self.assertEqual(output, source.with_suffix(".out").read_text())

    def test_each_panel_of_the_light_field_is_sharp_at_its_own_distance(self):
        output = self.brood("run", "--device=cpu", EXAMPLES / "lightfield/lightfield.cu")
        self.assertRegex(output, r"289 views.*\nThe picture is /.*/lightfield\.png\n")
        picture = (self.work / "lightfield.png").read_bytes()
        width, _, size = struct.unpack(">II9xI", picture[16:37])
        rows = zlib.decompress(picture[41 : 41 + size])
        places = [(72, 78, (230, 70, 50)), (109, 54, (250, 200, 40)), (20, 20, (30, 50, 100))]
        for focus, (x, y, colour) in enumerate(places):
            starts = [y * (3 * width + 1) + 1 + 3 * (panel * width // 3 + x) for panel in range(3)]
            sharp = [tuple(rows[start : start + 3]) == colour for start in starts]
            self.assertEqual(sharp, [panel == focus for panel in range(3)])


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    unittest.main()
