"""Other processors, C libraries, build tools and releases. CI installs what these tests need."""

import re
import shutil
from pathlib import Path

from harness import BROODCC, BUILD, CMAKE, NVCC, TOOLKIT, Builds, main

ROOT = Path(__file__).resolve().parents[2]
PASSES = ROOT / "tests/cases/build/translated_compiler/main.cu"
FIRST_RELEASE = "f83bd55"


class WithTools(Builds):
    def need(self, *tools):
        for tool in tools:
            if not shutil.which(tool):
                self.skipTest(f"{tool} is not installed")


class Cross(WithTools):
    def test_program_and_complete_object_for_arm(self):
        self.need("aarch64-linux-gnu-g++")
        libraries = BUILD / "cuda-aarch64/nvidia/cu13/lib"
        if not libraries.exists():
            self.skipTest(f"{libraries} is missing; `.ci/run install` fetches it")
        toolkit = self.scratch.parent / "toolkit"
        for name in ("aarch64-linux", "sbsa-linux"):
            (toolkit / "targets" / name).mkdir(parents=True)
            (toolkit / "targets" / name / "include").symlink_to(TOOLKIT / "include")
            (toolkit / "targets" / name / "lib").symlink_to(libraries)
        shutil.copytree(
            TOOLKIT / "bin", toolkit / "bin", copy_function=lambda a, b: Path(b).symlink_to(a)
        )
        (toolkit / "nvvm").symlink_to(TOOLKIT / "nvvm")
        self.env["BROOD_NVCC"] = str(toolkit / "bin/nvcc")

        cross = ["-ccbin", "aarch64-linux-gnu-g++", "-arch=sm_90"]
        self.build(*cross, "-c", "plugin.cu")
        self.build(*cross, PASSES, "plugin.o", "-o", "program")
        described = self.succeed("readelf", "-hsW", "program").stdout
        self.assertIn("AArch64", described)
        self.assertEqual(len(re.findall(r"FUNC +LOCAL .* brood_host_attach$", described, re.M)), 2)
        self.assertNotRegex(described, "UND .*brood")


class OldLibc(Builds):
    def test_our_code_needs_no_libdl_or_libpthread(self):
        self.build("-dc", PASSES)
        self.build("-dlink", "main.o", "-o", "linked.o")
        symbols = self.succeed("nm", "--undefined-only", "main.o", "linked.o").stdout
        outside_libc = r"(\w) (?:dl(?!_iterate_phdr)|pthread_)\w+"
        self.assertEqual(set(re.findall(outside_libc, symbols)), {"w"})


class BuildTools(WithTools):
    """The commands of docs/building.md."""

    def test_ccache(self):
        self.need("ccache")
        self.env["CCACHE_DIR"] = str(self.folder / "ccache")
        self.env["CCACHE_COMPILERTYPE"] = "nvcc"
        for _ in range(2):
            for name in ("parent", "leaf"):
                (self.folder / f"{name}.o").unlink(missing_ok=True)
                self.succeed("ccache", BROODCC, "-rdc=true", "-c", f"{name}.cu", "-o", f"{name}.o")
        counts = dict(map(str.split, self.succeed("ccache", "--print-stats").stdout.splitlines()))
        self.assertEqual(int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]), 2)
        self.build("main.cpp", "parent.o", "leaf.o", "-cudart=shared")
        self.expect_output("42", "./a.out")

    def test_meson(self):
        self.need("meson", "ninja")
        self.write("brood.ini", "[binaries]\ncuda = 'broodcc'\n")
        self.env["PATH"] = f"{BROODCC.parent}:{self.env['PATH']}"
        self.succeed("meson", "setup", "--native-file", "brood.ini", "out")
        self.succeed("meson", "compile", "-C", "out", "-j1")
        self.expect_output("42", "out/program")


class FirstRelease(Builds):
    def build_first_release(self):
        """Its broodcc is kept in the build folder, since that commit never changes."""
        source = BUILD / f"release-{FIRST_RELEASE}"
        broodcc = source / "build/bin/broodcc"
        if not broodcc.exists():
            archive = self.attempt(
                "git", "-C", ROOT, "archive", FIRST_RELEASE, "-o", self.folder / "old.tar"
            )
            if archive.returncode:
                self.skipTest(f"the history does not reach {FIRST_RELEASE}")
            shutil.unpack_archive(self.folder / "old.tar", source)
            quick = ["-DCMAKE_BUILD_TYPE=None", "-DBROOD_WERROR=OFF", f"-DBROOD_NVCC={NVCC}"]
            self.succeed(CMAKE, "-S", source, "-B", source / "build", *quick)
            self.succeed(CMAKE, "--build", source / "build", "--target", "broodcc")
        return broodcc

    def test_its_objects_and_libraries_link_with_new_ones_and_run(self):
        old = self.build_first_release()
        self.write("launcher.cu", LAUNCHER)
        self.write("all.cpp", ALL)
        self.succeed(old, "-dc", "parent.cu")
        self.succeed(old, "-rdc=true", "-lib", "launcher.cu", "-o", "liblauncher.a")
        self.succeed(old, "-c", "plugin.cu", "-DNAME=sealed", "-o", "sealed.o")
        shared = ["-shared", "-Xcompiler=-fPIC", "-cudart=shared"]
        self.succeed(old, *shared, "plugin.cu", "-o", "libplugin.so")
        self.build("-dc", "leaf.cu")

        theirs = ["parent.o", "sealed.o", "-L.", "-llauncher", "-lplugin"]
        self.build("all.cpp", "leaf.o", *theirs, "-cudart=shared", "-Xlinker=-rpath=.")
        self.expect_output("42 43 6 10", "./a.out")


LAUNCHER = """#include <brood.h>
#include "leaf.h"
static __device__ int total;
__global__ void launcher(const int *start) {
    total = *start;
    for (int i = 0; i < 2; i++) leaf<<<1, 1>>>(&total);
}
int launch_twice(int start) {
    cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 4096);
    launcher<<<1, 1>>>(brood_pass(&start, 1));
    cudaMemcpyFromSymbol(&start, total, sizeof start);
    return start;
}
"""
ALL = """#include <cstdio>
int compute(), launch_twice(int);
extern "C" int sealed(int), plugin(int);
int main() { printf("%d %d %d %d\\n", compute(), launch_twice(3), sealed(3), plugin(5)); }
"""

if __name__ == "__main__":
    main()
