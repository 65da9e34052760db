"""Parts of the CPU device that whole programs test. Usage: test_units.py BUILD [CLASS]"""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv.pop(1)).resolve()


class Program(unittest.TestCase):
    source = ""
    flags = ()

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program = Path(folder.name) / "program"
        options = ["--brood-cpu", "-cudart=shared", "-arch=sm_90", "-std=c++17", *cls.flags]
        subprocess.check_call(
            [BUILD / "bin/broodcc", *options, HERE / cls.source, "-o", cls.program]
        )

    def brood(self, *words, arguments=(), status=0, **variables):
        done = subprocess.run(
            [BUILD / "bin/brood", *words, self.program, "--", *arguments],
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            env=os.environ | variables,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done


class Clusters(Program):
    source = "clusters.cu"
    flags = ("-lineinfo",)

    def test_correct_programs(self):
        names = self.brood("run", "--device=cpu").stdout.split()
        self.assertTrue(names)
        for name in (name for name in names if not name.startswith("faulty")):
            with self.subTest(name):
                for seed in ([], ["--seed=1"], ["--seed=2"]):
                    self.brood("run", "--device=cpu", *seed, arguments=[name])
                self.brood("check", arguments=[name])

    def test_a_barrier_that_cannot_end_is_a_deadlock(self):
        done = self.brood("run", "--device=cpu", arguments=["faulty_deadlock"])
        self.assertIn("deadlock", done.stderr)

    def test_the_checker_sees_into_neighbours(self):
        self.assertIn(
            "cluster.sync()", self.brood("check", arguments=["faulty_race"], status=1).stderr
        )
        done = self.brood("check", arguments=["faulty_ended_neighbour"], status=1)
        self.assertIn("has ended", done.stderr)


class Products(Program):
    source = "products.cu"

    def test_all(self):
        for name in ("wmma_of_every_shape", "mma_after_ldmatrix"):
            for words in (("run", "--device=cpu"), ("run", "--device=cpu", "--seed=1"), ("check",)):
                self.brood(*words, arguments=[name])


class Textures(Program):
    source = "textures.cu"

    def test_results_are_a_gpus_bit_for_bit(self):
        expected = (HERE / "textures.out").read_text().splitlines()
        for words in (("run", "--device=cpu"), ("check",)):
            self.assertEqual(self.brood(*words).stdout.splitlines(), expected)


class WeakMemory(Program):
    source = "litmus.cu"
    flags = ("-rdc=true",)

    def stale_reads(self, *options, **variables):
        lines = self.brood("run", *options, **variables).stdout.splitlines()
        self.assertGreater(len(lines), 10)
        return {name: int(count) for name, count in (line.rsplit(": ", 1) for line in lines)}

    def test_exactly_the_racy_programs_read_old_values(self):
        for options in (("--device=cpu", "--seed=1"), ("--device=cpu", "--seed=2")):
            for name, count in self.stale_reads(*options, BROOD_WEAK_MEMORY="1").items():
                with self.subTest(name):
                    self.assertEqual(count > 0, name.startswith("racy"), count)

    def test_stale_accesses_are_named_where_a_fence_is_missing(self):
        # A plain flag is a stale access. Both sides of store buffering are strong, and a watched
        # device lets no grids overlap.
        unusual = (
            "ordered: plain flags",
            "racy: store buffering",
            "racy: overlapping grids without the wait",
        )
        for name in self.stale_reads("--device=cpu", "--seed=1"):
            options = "--device=cpu", "--seed=1"
            done = self.brood("run", *options, arguments=[name], BROOD_NAME_STALE="1")
            with self.subTest(name):
                is_stale = name.startswith("racy") != (name in unusual)
                self.assertEqual("brood: stale: " in done.stderr, is_stale, done.stderr)

    def test_memory_is_coherent_otherwise(self):
        self.assertEqual(set(self.stale_reads("--device=cpu", "--seed=1").values()), {0})


if __name__ == "__main__":
    unittest.main()
