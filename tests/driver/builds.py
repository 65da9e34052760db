"""Real builds with broodcc."""

import os
import re
import shutil
import signal
import subprocess
import time

from harness import BROODCC, BUILD, CMAKE, IS_CUDA_12, LIBRARIES, NVCC, PROJECT, Builds, main

PLAIN = """#include "my header.h"
__global__ void fill(int *cells) { cells[threadIdx.x] = VALUE; }
int main() { fill<<<1, 4>>>(0); cudaDeviceSynchronize(); }
"""


class LikeNvcc(Builds):
    def test_program_without_device_launches(self):
        self.write("my header.h", "#include <stddef.h>\n")
        self.write("plain.cu", PLAIN)
        self.write("options", """-DVALUE=7 -Io'brien -MD -MP -MT "the target" -MF rule.d""")
        made = []
        for compiler in (NVCC, BROODCC):
            self.succeed(compiler, "--options-file", "options", "-c", "plain.cu")
            rule = (self.folder / "rule.d").read_text()
            made.append((self.section("plain.o", ".nv_fatbin"), rule))
        self.assertTrue(made[0][0])
        self.assertEqual(made[0], made[1])
        self.succeed("g++", "plain.o", *LIBRARIES, "-lcudart")
        self.expect_nothing_left()

    def test_host_files_gain_only_the_hooks_that_they_call(self):
        self.write("none.c", "int main(void) { return 0; }\n")
        reset = "cudaDeviceReset" if IS_CUDA_12 else "cudaThreadExit"  # which 13 has retired
        self.write("one.cpp", f"#include <cuda_runtime.h>\nint f() {{ return {reset}(); }}\n")
        self.build("-c", "none.c", "one.cpp", "-Xcompiler=-flto", "--brood-inputs=inputs")
        self.succeed("gcc", "none.o")
        symbols = self.succeed("nm", "--extern-only", "--format=posix", "one.o").stdout.splitlines()
        names = {line.split()[0] for line in symbols if "cuda" in line}
        hook = "cudaDeviceReset"
        self.assertEqual(names, {hook, f"brood_hook_{hook}", f"brood_slot_{hook}"})
        inputs = (self.folder / "inputs").read_text().split("\0")
        self.assertIn(str(self.folder.resolve() / "none.c"), inputs)
        self.assertTrue(any(path.endswith("/cuda_runtime.h") for path in inputs))

    def test_a_cuda_file_with_only_host_code_links_under_lto(self):
        self.write("host.cu", "int main() {}\n")
        self.build("-c", "host.cu", "-Xcompiler=-flto")
        self.succeed("g++", "-flto", "host.o", *LIBRARIES, "-lcudart")

    def test_no_stale_list_of_symbols_stays_for_lld(self):
        table = 'asm(".pushsection .llvm_addrsig, \\"e\\"; .byte 1; .popsection");\n'
        call = "int f() { return cudaDeviceReset(); }\n"
        self.write("one.cpp", "#include <cuda_runtime.h>\n" + table + call)
        self.build("-c", "one.cpp")
        self.assertNotIn("addrsig", self.succeed("readelf", "-SW", "one.o").stdout)

    def test_errors_and_status_pass_through(self):
        self.write("wrong.cu", "__global__ void k() { missing(); }\n")
        for arguments in (["-c", "wrong.cu"], ["--no-such-option", "wrong.cu"], ["absent.cu"], []):
            theirs, ours = (self.attempt(compiler, *arguments) for compiler in (NVCC, BROODCC))
            self.assertNotEqual(ours.returncode, 0)
            self.assertEqual((ours.returncode, ours.stderr), (theirs.returncode, theirs.stderr))
        self.expect_nothing_left("wrong.o")

    def test_source_on_standard_input_and_options_in_the_environment(self):
        flags = {"NVCC_PREPEND_FLAGS": "-MMD -MT mine -DSTATUS=3", "NVCC_APPEND_FLAGS": "-MF rule"}
        self.write("status.h", "enum { status = STATUS };\n")
        self.write("status.c", '#include "status.h"\nint main(void) { return status; }\n')
        pipeline = 'cat status.c | "$0" -I. -x c -c - -o status.o'
        self.succeed("sh", "-c", pipeline, BROODCC, **flags)
        self.succeed("gcc", "status.o")
        self.assertEqual(self.attempt("./a.out").returncode, 3)
        self.assertRegex((self.folder / "rule").read_text(), r"^mine : .*status\.h")

    def test_arguments_stay_text(self):
        self.write("a$b.c", "int main(void) { return sizeof TEXT; }\n")
        self.build("-c", "a$b.c", '-DTEXT="`touch x`$(touch y)"')
        self.succeed("gcc", "a$b.o")
        self.assertEqual(self.attempt("./a.out").returncode, len("`touch x`$(touch y)") + 1)


class Failures(Builds):
    def test_only_real_errors_show_and_only_once(self):
        self.write("old.cu", "__global__ void k() { cudaThreadSynchronize(); missing(); }\n")
        result = self.attempt(BROODCC, "-arch=sm_20", "-c", "old.cu", "-lcublas_device")
        self.assertEqual(result.stderr.count(": error"), 1, result.stderr)
        self.assertIn('"missing" is undefined', result.stderr)
        self.assertEqual(result.stderr.count("has retired sm_20"), 1)
        self.assertEqual(result.stderr.count("leaving out -lcublas_device"), 1)
        self.expect_nothing_left("old.o")

    def test_what_cannot_come_back_is_named(self):
        self.write("blas.cu", "int cublasSdot_v2();\n__global__ void k() { cublasSdot_v2(); }\n")
        self.write("texture.cu", "texture<float, 2> picture;\n")
        for source, words in (("blas.cu", "cuBLAS cannot"), ("texture.cu", "texture objects")):
            self.assertIn(words, self.attempt(BROODCC, "-ptx", source).stderr)

    def test_missing_and_circular_nvcc(self):
        result = self.attempt(BROODCC, "leaf.cu", BROOD_NVCC="/no/nvcc")
        self.assertEqual(result.returncode, 1)
        self.assertIn("BROOD_NVCC is '/no/nvcc'", result.stderr)

        self.write("wrapper", f'#!/bin/sh\nexec "{BROODCC}" "$@"\n')
        (self.folder / "wrapper").chmod(0o755)
        result = self.attempt(BROODCC, "leaf.cu", BROOD_NVCC="./wrapper")
        self.assertIn("is broodcc again", result.stderr)

        (self.folder / "nvcc").symlink_to(BROODCC)
        path = os.pathsep.join([str(self.folder), str(NVCC.parent)])
        result = self.succeed("./nvcc", "--version", BROOD_NVCC="", PATH=path)
        self.assertRegex(result.stdout, r"^broodcc \d.*\nnvcc: NVIDIA")

    def test_interrupted_build_leaves_nothing(self):
        # A host compiler that writes part of its object, and then takes its time.
        script = 'case " $* " in *" -c "*) echo part > slow.o; exec sleep 60;; esac; exec g++ "$@"'
        self.write("g++", f"#!/bin/sh\nPATH=${{PATH#*café:}}\n{script}\n")
        (self.folder / "g++").chmod(0o755)
        self.write("slow.cpp", "")
        command = [BROODCC, "-ccbin", self.folder / "g++", "-c", "slow.cpp"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env) as process:
            while not (self.folder / "slow.o").exists() and process.poll() is None:
                time.sleep(0.01)
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.expect_nothing_left("slow.o")


class Linking(Builds):
    def test_libraries_foreign_objects_and_the_host_linker(self):
        self.write("options", "-gencode arch=compute_80,code=sm_80\n")
        both = ["-optf", "options", "-gencode=arch=compute_90,code=sm_90", "-lineinfo"]
        self.build(*both, "--threads=2", "-dc", "parent.cu", "leaf.cu")
        self.succeed("ar", "crT", "libleaf.a", "leaf.o")
        self.succeed("g++", "-c", "main.cpp")

        with self.subTest("device link, then the host's linker at its most thrifty"):
            self.build(*both, "-dlink", "parent.o", "-L.", "-lleaf", "-o", "linked.o", "--keep")
            self.assertEqual(len(list(self.folder.glob("*.brood.compute_[89]0.ptx"))), 2)
            objects = ["main.o", "parent.o", "linked.o", "libleaf.a"]
            thrift = ["-s", "-Wl,--gc-sections"]
            self.succeed("g++", *objects, *thrift, *LIBRARIES, "-lcudadevrt", "-lcudart", "-ldl")
            self.expect_output("42", "./a.out")

        with self.subTest("linked again by broodcc, which has nothing left to do"):
            self.build(*both, *objects, "-cudart=shared", "-o", "again")
            self.expect_output("42", "./again")

        with self.subTest("an option's value that names a file is no input"):
            self.write("times.csv", "")
            self.build(
                "-arch=sm_80", "-dlink", "parent.o", "leaf.o", "--time=times.csv", "-o", "t.o"
            )

        self.succeed(NVCC, "-arch=sm_80", "-dc", "leaf.cu", "-o", "foreign.o")
        with self.subTest("an unrelated object from nvcc, and a link for an older GPU"):
            self.write("other.cu", "__device__ int other(int x) { return x + 1; }\n")
            self.succeed(NVCC, "-arch=sm_80", "-dc", "other.cu")
            self.build("main.o", "parent.o", "leaf.o", "other.o", "-cudart=shared", "-o", "mixed")
            self.expect_output("42", "./mixed")

        with self.subTest("a wait for a child from nvcc, which runs as a real grid"):
            self.build("-arch=sm_80", "-dlink", "parent.o", "foreign.o", "-o", "real.o")
            self.assertIn(b"$finisher", (self.folder / "real.o").read_bytes())

        with self.subTest("an object from a later release"):
            data = (self.folder / "leaf.o").read_bytes().replace(b"broodPTX\1", b"broodPTX\2")
            (self.folder / "later.o").write_bytes(data)
            result = self.attempt(BROODCC, "-dlink", "parent.o", "later.o")
            self.assertIn("later.o: it was built by a newer brood", result.stderr)

    def test_launches_from_plain_objects_stay_with_nvidia(self):
        family = "__global__ void {0}() {{}}\n__global__ void {0}s() {{ {0}<<<1, 1>>>(); }}\n"
        self.write("graph.cu", family.format("child") + "int main() {}\n")
        self.write("plain.cu", family.format("other"))
        self.build("-dc", "-lineinfo", "graph.cu")
        self.succeed(NVCC, "-dc", "plain.cu")
        note = r"broodcc: %s: .*graph\.cu:2: .*plain\.o launches on the device"
        self.assertRegex(self.succeed(BROODCC, "graph.o", "plain.o").stderr, note % "note")
        result = self.attempt(BROODCC, "--brood-strict", "graph.o", "plain.o", "-o", "strict")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, note % "error")
        self.expect_nothing_left("strict")

    def test_a_program_that_maps_memory_gets_fences(self):
        self.write("calls.cpp", 'extern "C" int cuMemMap();\nint map() { return cuMemMap(); }\n')
        self.write("looks_up.cpp", 'const char *name = "cuMemMap";\n')
        self.write("driver.cpp", 'extern "C" int cuMemMap() { return 0; }\n')
        self.succeed("g++", "-c", "calls.cpp", "looks_up.cpp", "driver.cpp")
        self.build("-dc", "parent.cu", "leaf.cu")
        link = [BROODCC, "--brood-dump-after=aliases", "-dlink", "parent.o", "leaf.o"]
        for more, is_fenced in (
            (["driver.o"], False),
            (["calls.o"], True),
            (["looks_up.o"], True),
            (["calls.o", "--brood-no-aliases"], False),
            (["--brood-aliases"], True),
        ):
            with self.subTest(more):
                dump = self.succeed(*link, "--brood-cpu", *more).stdout
                self.assertEqual("proxy.alias" in dump, is_fenced)

    def test_small_blocks_are_pooled_only_where_no_other_code_could_free_them(self):
        child = "__global__ void child(void *block) { free(block); }\n"
        parent = "__global__ void parent() { child<<<1, 1>>>(malloc(8)); }\n"
        self.write("heap.cu", child + parent + "int main() { parent<<<1, 1>>>(); }\n")
        self.write("other.cu", "__global__ void other(void *block) { free(block); }\n")
        self.write("plain.cpp", "int plain() { return 1; }\n")
        self.write("loads.cpp", '#include <dlfcn.h>\nvoid *load() { return dlopen("x.so", 1); }\n')
        setting = 'extern "C" int cudaDeviceSetLimit();\nint set = cudaDeviceSetLimit();\n'
        self.write("limits.cpp", setting)
        self.succeed("g++", "-c", "-fPIC", "plain.cpp", "loads.cpp", "limits.cpp")
        self.succeed("g++", "-shared", "plain.o", "-o", "libplain.so")
        self.build("-Xcompiler=-fPIC", "-dc", "heap.cu")
        self.build("-c", "other.cu")
        link = [BROODCC, "--brood-dump-after=heap", "--brood-cpu", *LIBRARIES, "heap.o"]
        for more, is_pooled in (
            (["plain.o", "-lm"], True),
            (["other.o"], False),
            (["loads.o"], False),
            (["limits.o"], False),
            (["limits.cpp"], True),
            (["libplain.so"], False),
            (["-L.", "-lplain"], False),
            (["-Xlinker", "-L.", "-Xlinker", "-lplain"], False),
            (["-shared"], False),
            (["-dlink"], False),
            (["--brood-disable=heap"], False),
        ):
            with self.subTest(more):
                dump = self.succeed(*link, *more).stdout
                self.assertEqual(bool(re.search("call.*brood_heap_malloc", dump)), is_pooled)

    def test_gold_links_a_program_that_starts(self):
        if not shutil.which("ld.gold"):
            self.skipTest("there is no ld.gold")
        source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }\n"
        main = 'int main() { parent<<<1, 1>>>(); printf("%d\\n", cudaDeviceSynchronize()); }\n'
        self.write("gold.cu", "#include <cstdio>\n" + source + main)
        options = ["--brood-cpu", "-rdc=true", "-cudart=shared", "-Xcompiler=-fuse-ld=gold"]
        self.build(*options, "gold.cu", "-o", "gold")
        self.expect_output("0\n", "./gold")

    def test_disabled_optimisations_add_up(self):
        link = [BROODCC, "--brood-cpu", "-rdc=true", "-dlink", "parent.cu", "leaf.cu"]
        result = self.attempt(*link, "--brood-disable=speed", "--brood-disable=batch")
        self.assertEqual(result.returncode, 1)
        self.assertIn("no optimisation 'speed'", result.stderr)

    def test_architectures_before_volta(self):
        if not IS_CUDA_12:
            self.skipTest("this nvcc has retired them")
        old = ["--brood-strict", "-arch=sm_52", "-cudart=shared", "-rdc=true"]
        result = self.succeed(BROODCC, *old, "main.cpp", "parent.cu", "leaf.cu")
        self.assertRegex(result.stderr, "need a GPU of sm_70")
        self.expect_output("42", "./a.out")

    def test_plain_objects_that_launch_are_complete(self):
        self.build("-c", "-ewp", "plugin.cu", "-DNAME=first", "-o", "first.o")
        self.build("-lib", "plugin.cu", "-DNAME=second", "-o", "libsecond.a")
        self.write(
            "two.cpp",
            '#include <cstdio>\nextern "C" int first(int), second(int);\n'
            'int main() { printf("%d %d\\n", first(1), second(3)); }\n',
        )
        self.succeed("g++", "two.cpp", "first.o", "libsecond.a", *LIBRARIES, "-lcudart", "-ldl")
        self.expect_output("2 6", "./a.out")
        self.build("two.cpp", "first.o", "libsecond.a", "-cudart=shared", "-o", "two")
        self.expect_output("2 6", "./two")


class Projects(Builds):
    def test_old_makefile(self):
        case = PROJECT.parent.parent / "cases" / "legacy" / "cuprintf_units"
        shutil.copytree(case, self.folder, dirs_exist_ok=True)
        make = ["make", "-f", "kepler.mk", "-j2", f"NVCC='{BROODCC}' --brood-strict -cudart shared"]
        self.assertEqual(self.succeed(*make).stderr.count("has retired sm_35"), 3)
        self.expect_output(case.with_suffix(".out").read_text(), "./program")
        self.succeed(*make, "--question")
        header = BUILD.resolve() / "include" / "brood" / "cuprintf" / "cuPrintf.cuh"
        self.assertEqual(self.attempt(*make, "--question", "--what-if", header).returncode, 1)
        self.expect_nothing_left()

    def test_cmake_with_a_moved_installation(self):
        self.succeed(CMAKE, "--install", BUILD, "--prefix", self.folder / "first")
        prefix = (self.folder / "first").rename(self.folder.parent / "moved")
        settings = {
            "CUDA_COMPILER": prefix / "bin" / "broodcc",
            "CUDA_FLAGS": "--brood-strict",
            "CUDA_RUNTIME_LIBRARY": "Shared",
            "CUDA_COMPILER_WORKS": "ON",  # saves a build
        }
        self.succeed(CMAKE, "-B", "out", *(f"-DCMAKE_{k}={v}" for k, v in settings.items()))
        self.succeed(CMAKE, "--build", "out", "--parallel", "2")
        brood = prefix / "bin" / "brood"
        self.expect_output("42 10 124", "out/program", "out/libplugin.so", brood=brood)

        self.write("leaf.h", (PROJECT / "leaf.h").read_text().replace("20", "30"))
        self.succeed(CMAKE, "--build", "out", "--target", "leaf")
        self.assertIn(b", 30;", (self.folder / "out" / "libleaf.a").read_bytes())


if __name__ == "__main__":
    main()
