"""Which paths the scheduler takes in some cases. Usage: test_paths.py BUILD_FOLDER"""

import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from catalog import find_cases
from machine import execute

PROGRAMS = Path(sys.argv[1]) / "bin"
TIMEOUT = 240
SLICES = (
    "whole grids",
    "guarded grids",
    "strided grids",
    "backward tails",
    "tiles",
    "reads",
    "grandchildren",
)

# A path, a scenario that takes it, and a like one that does not.
PAIRS = (
    ("past_local_queue", "seven chains", "six chains"),
    ("continuation", "heir of one warp", "heir of two warps"),
    ("batch_entry", "lanes launch eight blocks", "lanes launch nine blocks"),
    ("run", "blocks with no barrier", "many blocks a team"),
    ("run", "blocks with a barrier", "many blocks a team"),
    ("persistent", "two wide grids", "one wide grid"),
    ("early_post", "next grid fits the members", "next grid is too long"),
    ("early_post", "unordered grid fits the members", "unordered grid is too long"),
    ("early_post", "tail of a wide grid fits the members", "tail of a wide grid is one block"),
    ("posted_ahead", "tail of a wide grid fits the members", "tail of a wide grid is one block"),
    ("next_block", "many blocks a team", "one block a team"),
    ("early_start", "loop after the launch", "loop before the launch"),
    ("depth_first", "long ring", "short ring"),
    ("named_stream", "stream for two launches", "stream for one launch"),
    ("unstarted_stream", "stream of a lone child", "streams of two threads"),
    ("tail", "first block launches", "two blocks launch"),
    ("batch", "chain in one shape", "chain in two shapes"),
    ("relaunch", "self in one shape", "self a thread wider"),
    ("same_share", "grids of one size", "grids a block shorter"),
    ("excused", "narrow grid between two", "wide grid between two"),
    ("shared_at_once", "short tail", "long tail"),
    ("shared_at_once", "brief grids from eight threads", "brief grids from nine threads"),
    ("plain_barrier", "all pass the barrier", "one returns before the barrier"),
    ("lone_thread", "parent of one thread", "parent of two threads"),
    ("one_block", "nine blocks along x", "nine blocks along y"),
    ("relaunch", "other in one shape", "other a thread wider"),
    ("held", "child of one warp", "child of two warps"),
    ("task", "forks of one thread", "forks of two threads"),
    ("bundle", "many forks", "one fork"),
    ("overlap", "wide root", "root a block shorter"),
    ("outgrown", "long grid after a short one", "like grid after a short one"),
    ("stride", "like grid after a short one", "one wide grid"),
    ("stride", "one long grid", "many blocks a team"),
    ("real_batch", "eight small real grids", "seven small real grids"),
    ("paced", "three loads in a row", "two loads in a row"),
    ("piece", "eight in order", "seven in order"),
    ("piece", "digits from the first thread", "digits from the second thread"),
    ("piece", "one created stream", "two created streams"),
    ("long_real_grid", "long grids again", "long grids twice"),
    ("long_real_grid", "long grids forecast", "short grids forecast"),
    ("piece", "real grids from a lone thread", "real grids from one of two threads"),
    ("further_part", "three warps after four", "four warps after four"),
    ("real_chain", "three light grids first", "four light grids first"),
    ("left_to_workers", "four light grids first", "three light grids first"),
    ("real_grid", "crowd of meetings", "meetings in twos"),
    ("real_grid", "crowd of meetings", "crowd of locking grids"),
    ("real_grid", "locking grid of two blocks", "locking grid of one block"),
    ("real_grid", "locking grids in one stream", "locking grids in two streams"),
    ("known_slow", "slow grids again", "slow grids once"),
    ("known_slow", "slow grids again", "quick grids again"),
    ("known_slow", "slow grids again", "forecast under trial"),
    ("real_batch", "crowd of real grids", "one real grid fewer"),
    ("real_batch", "many small real chains", "one small real chain fewer"),
    ("batch_levels", "eight like chains", "seven like chains"),
    ("batch_levels", "crowd of real grids", "many small real chains"),
    *(("independent", f"{kind} apart", f"{kind} meet") for kind in SLICES),
    ("no_barrier", "guarded grids apart", "guarded grids meet"),
    ("member_batch", "whole grids apart", "whole grids meet"),
    ("independent", "whole grids apart", "listed cells apart"),
)


class Paths(unittest.TestCase):
    def run_scenarios(self, name):
        [case] = find_cases([f"/{name}$"])
        case.flags.append("-arch=sm_90")  # from which on workers can overlap their root
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "program"
            self.assertIsNone(case.build_for_cpu(PROGRAMS / "broodcc_noting", program, TIMEOUT))
            run = [PROGRAMS / "brood", "run", "--device=cpu-lowered", "--seed=1", program]
            outcome = execute(run, TIMEOUT, env=case.env)
        return self.read_paths(outcome, case.expected.read_text().splitlines())

    def read_paths(self, outcome, expected):
        self.assertIsNone(outcome.trouble())
        taken, paths, results = {}, Counter(), []
        for line in outcome.stdout.splitlines():
            if line.startswith("path "):
                paths[line.removeprefix("path ")] += 1
            else:
                taken[line.partition(":")[0]], paths = paths, Counter()
                results.append(line)
        self.assertEqual(results, expected)
        return taken

    def test_each_is_taken_and_just_missed(self):
        taken = self.run_scenarios("fast_paths") | self.run_scenarios("slices_of_lanes")
        for path, takes, misses in PAIRS:
            with self.subTest(path):
                self.assertGreater(taken[takes][path], 0)
                self.assertEqual(taken[misses][path], 0)
        # The clock decides this one, so no scenario is sure to miss it.
        self.assertGreater(taken["slow forks"]["slow_tasks"], 0)

    def test_small_blocks_come_from_the_pool_after_the_first_tree(self):
        taken = self.run_scenarios("small_heap_blocks")
        self.assertEqual(taken["before the first tree"]["small_block"], 0)
        self.assertGreater(taken["trees"]["small_block"], 0)

    def test_a_bypass_takes_none(self):
        taken = self.run_scenarios("few_large_children")
        self.assertFalse(taken["first thread"])
        self.assertFalse(taken["some threads"])
        self.assertFalse(taken["some real grids"])
        self.assertTrue(taken["many real grids"])
        self.assertTrue(taken["captured"])
        self.assertTrue(taken["every thread"])
        self.assertTrue(taken["another stream"])
        self.assertFalse(taken["one caller in another stream"])

    def test_a_trial_bypasses_only_what_is_sure_to_fit(self):
        taken = self.run_scenarios("repeated_trees")
        trees, timed = 20, 3  # the tally comes with the third
        for name in ("alike", "large", "streams", "lanes meet"):
            self.assertEqual(taken[name]["tail"], timed)
        self.assertEqual(taken["opt-in"]["tail"], timed + 2 * 2)  # the last two have a child's too
        self.assertEqual(taken["shape"]["tail"], timed + 1)
        self.assertEqual(taken["argument"]["tail"], timed + trees // 2)
        self.assertGreaterEqual(taken["large with two streams"]["tail"], trees)
        self.assertEqual(taken["call"]["tail"], trees // 2)
        for name in ("memory", "child", "limit", "lanes", "child's lanes", "chain"):
            self.assertEqual(taken[name]["tail"], trees)

    def test_images_share_the_limit(self):
        build = [PROGRAMS / "broodcc_noting", "--brood-cpu", "-arch=sm_90", "-rdc=true"]
        build += ["-cudart=shared", "-Xlinker", "--wrap=cudaEventElapsedTime"]
        build.append(Path(__file__).with_name("two_images.cu"))
        with tempfile.TemporaryDirectory() as folder:
            program, library = Path(folder) / "program", Path(folder) / "library.so"
            as_library = ["-DLIBRARY", "-shared", "-Xcompiler=-fPIC", "-o", library]
            for more in (["-o", program], as_library):
                self.assertIsNone(execute([*build, *more], TIMEOUT).trouble())
            run = [PROGRAMS / "brood", "run", "--device=cpu-lowered", program, library]
            outcome = execute(run, TIMEOUT)
        tails = {"alone": 3, "library": 8, "in company": 8}
        taken = self.read_paths(outcome, [f"{name}: error 0" for name in tails])
        self.assertEqual({name: paths["tail"] for name, paths in taken.items()}, tails)

    def test_a_direct_root_keeps_to_its_share_of_the_limit(self):
        taken = self.run_scenarios("repeated_trees")
        for name, threads in {"direct": 4, "direct real": 3}.items():
            calls = 16 * 2 + 896 // threads  # in the small trees, and in the crowd
            self.assertEqual(taken[name]["direct"], calls * threads)
            self.assertEqual(taken[name]["lazy_start"], 1)
        for name in ("direct streams", "direct block", "direct buffer"):
            self.assertEqual(taken[name]["lazy_start"], 1)

    def test_a_steady_tree_that_launches_nothing_gets_no_workers(self):
        taken = self.run_scenarios("repeated_trees")
        before_tally, after_change = 3, 9
        self.assertEqual(taken["childless"]["idle_workers"], before_tally + after_change)

    def test_a_lazy_root_starts_the_rest_for_a_record(self):
        taken = self.run_scenarios("repeated_trees")
        for name, starts in {"never": 0, "light": 10, "never real": 0, "real": 10}.items():
            self.assertEqual(taken[name]["lazy_start"], starts)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
