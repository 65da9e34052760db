"""Outputs other than programs, and device links that fail."""

import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from cubin import sections
from harness import BROODCC, NVCC, TOOLKIT, Builds, main

ARCH = "-arch=sm_90"
SM_80 = "-gencode=arch=compute_80,code=sm_80"
LAUNCHES = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }\n"


class DeviceCode(Builds):
    def undefined(self, cubin):
        """The functions that the driver would miss when it loads the file."""
        rows = [line.split() for line in self.succeed("readelf", "-sW", cubin).stdout.splitlines()]
        names = {row[-1] for row in rows if "UND" in row and "FUNC" in row}
        return {name for name in names if "brood" in name or "cudaCDP2" in name}

    def expect_lowered(self, cubin):
        self.assertEqual(self.undefined(cubin), set())
        self.assertIn(b"brood", (self.folder / cubin).read_bytes())

    def link(self, code):
        self.succeed(NVCC, ARCH, "-dlink", "-cubin", code, "-o", "linked.cubin")
        return "linked.cubin"

    def test_a_wait_is_lowered_into_each_kind(self):
        with self.subTest("device-linked"):
            fussy = ["-maxrregcount=24", "-Xptxas=-warn-spills", "-Werror=all-warnings"]
            self.build(ARCH, *fussy, "-dc", "parent.cu", "leaf.cu")
            self.build(ARCH, "-dlink", "-cubin", "parent.o", "leaf.o", "-o", "both.cubin")
            self.expect_lowered("both.cubin")
            self.build(ARCH, "-dlink", "-fatbin", "-no-compress", "parent.o", "leaf.o")
            cubin = (self.folder / "both.cubin").read_bytes()
            self.assertIn(cubin[:64], (self.folder / "a_dlink.fatbin").read_bytes())

        with self.subTest("relocatable, on standard output"):
            ptx = self.succeed(
                BROODCC, "-arch=compute_90", "-rdc=true", "-ptx", "plugin.cu", "-o", "-"
            )
            self.write("plugin.ptx", ptx.stdout)
            self.expect_lowered(self.link("plugin.ptx"))

        with self.subTest("complete, since nobody asked for relocatable code"):
            self.build(ARCH, "-cubin", "plugin.cu")
            self.expect_lowered("plugin.cubin")
        self.expect_nothing_left()

    def test_options_for_separate_units_stay_out_of_the_lowered_link(self):
        self.write("launches.cu", LAUNCHES)
        options = ["-Xptxas=-pic=true,-func-maxrregcount,64", "-Xnvlink=-use-host-info"]
        self.build(ARCH, *options, "-rdc=true", "-dlink", "launches.cu")

    def test_code_that_only_launches_is_nvccs(self):
        self.write("launches.cu", LAUNCHES)
        for compiler, name in ((NVCC, "theirs"), (BROODCC, "ours")):
            self.succeed(compiler, ARCH, "-rdc=true", "-ptx", "launches.cu", "-o", name)
        self.assertEqual(*((self.folder / name).read_text() for name in ("theirs", "ours")))
        self.build(ARCH, "-cubin", "launches.cu")
        self.assertEqual(self.undefined("launches.cubin"), set())
        self.assertIn("libcudadevrt", self.succeed(BROODCC, ARCH, "-ptx", "launches.cu").stderr)

    def test_a_wait_for_a_child_in_another_file(self):
        self.build(ARCH, "-rdc=true", "-ptx", "parent.cu")
        self.build(ARCH, "-rdc=true", "-ptx", "leaf.cu")
        self.succeed(NVCC, ARCH, "-dlink", "-cubin", "parent.ptx", "leaf.ptx", "-o", "both.cubin")
        self.expect_lowered("both.cubin")

    def test_a_wait_that_cannot_be_lowered_is_refused(self):
        for mode in (["-fatbin"], ["-rdc=true", "-optix-ir"]):  # its child is in another file
            result = self.attempt(BROODCC, ARCH, *mode, "parent.cu", "-o", "code")
            self.assertRegex(result.stderr, "error.*(leaf|cudaDeviceSynchronize)")
            self.assertNotEqual(result.returncode, 0)
            self.expect_nothing_left("code")

    def test_nvcc_links_our_objects_to_the_same_code(self):
        """nvlink drops what the host does not use, and knows static names by their module's id."""
        self.write(
            "statics.cu",
            "static __device__ int used;\nstatic __global__ void k() { used++; }\n"
            "void f(int *out) { k<<<1, 1>>>(); cudaMemcpyFromSymbol(out, used, 4); }\n",
        )
        made = []
        for compiler in (NVCC, BROODCC):
            self.succeed(compiler, ARCH, "-dc", "statics.cu")
            made.append(sections(self.folder / self.link("statics.o")))
        self.assertTrue(made[0])
        self.assertEqual(made[0], made[1])


class Architectures(Builds):
    def images(self, *arguments):
        """The machine code and PTX that a device link packs, and its other messages."""
        said = self.succeed(BROODCC, "--brood-strict", "-v", "-dlink", *arguments).stderr
        messages = [line for line in said.splitlines() if not line.startswith("#$ ")]
        return set(re.findall(r"kind=(\w+),sm=(\w+),file=[^=]*?\.brood\.", said)), messages

    def test_ptx_that_the_link_does_not_name_is_lowered_too(self):
        self.write("launches.cu", LAUNCHES)
        self.build("-arch=sm_90a", "-dc", "launches.cu")
        wanted = {("elf", "90a"), ("ptx", "90a"), ("ptx", "90")}
        self.assertEqual(self.images("-arch=sm_90a", "launches.o"), (wanted, []))

    def test_an_object_that_lacks_one_is_left_out_of_it(self):
        both = [SM_80, "-gencode=arch=compute_90,code=sm_90"]
        self.write("launches.cu", LAUNCHES)
        self.build(ARCH, "-dc", "launches.cu")
        self.build(*both, "-dc", "leaf.cu")
        images, messages = self.images(*both, "--keep", "launches.o", "leaf.o")
        self.assertEqual(len(list(self.folder.glob("*.brood.table_[89]0.ptx"))), 2)
        self.assertEqual({sm for kind, sm in images if kind == "elf"}, {"80", "90"})
        theirs = self.succeed(NVCC, *both, "-dlink", "launches.o", "leaf.o").stderr
        self.assertEqual(messages, theirs.splitlines())

    def test_unnamed_ptx_that_fails_is_left_out(self):
        lacking = "#if __CUDA_ARCH__ >= 900\n__device__ void f();\n#else\n#define f()\n#endif\n"
        self.write("launches.cu", lacking + LAUNCHES.replace("{}", "{ f(); }"))
        self.build(SM_80, "-gencode=arch=compute_90,code=compute_90", "-dc", "launches.cu")
        images, messages = self.images(SM_80, "launches.o")
        self.assertEqual(images, {("elf", "80"), ("ptx", "80")})
        self.assertRegex("".join(messages), "code for compute_90 is left out: .*_Z1fv")


class LinkErrors(Builds):
    def expect_refusal(self, pattern, *arguments):
        result = self.attempt(BROODCC, ARCH, "-dlink", *arguments, "-o", "linked.o")
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(result.stderr, pattern)
        self.expect_nothing_left("linked.o")
        return result.stderr

    def test_the_programs_own_fault_is_all_that_shows(self):
        self.build(ARCH, "-dc", "parent.cu", "leaf.cu")
        self.write("again.cu", (self.folder / "leaf.cu").read_text())
        self.build(ARCH, "-dc", "again.cu")
        for pattern, objects in (
            (r"Undefined reference to '_Z4leafPi' in 'parent\.o'", ["parent.o"]),
            (
                r"Multiple definition of '_Z4leafPi' in 'again\.o'",
                ["parent.o", "leaf.o", "again.o"],
            ),
        ):
            self.assertNotIn("brood", self.expect_refusal(pattern, *objects))

        with self.subTest("a wait that has lost its PTX"):
            self.build(ARCH, "-dlink", "-r", "parent.o", "leaf.o", "-o", "part.o")
            self.expect_refusal(r"broodcc: error: .*cudaDeviceSynchronize.*part\.o", "part.o")

    def test_faults_of_unused_kernels_do_not_stop_the_lowering(self):
        dead = "__constant__ int {0}[12000];\n__global__ void {0}_reader(int *p) {{ *p = {1}; }}\n"
        self.write("a.cu", "__device__ int absent();\n" + dead.format("a", "a[*p] + absent()"))
        self.write(
            "b.cu",
            dead.format("b", "b[*p]") + "#include <cstdio>\n__constant__ int named[1];\n"
            'static __global__ void child() { printf("ran\\n"); }\n'
            "template <int n> __global__ void parent() { child<<<1, n>>>(); }\n"
            "int main() { parent<1><<<1, 1>>>(); cudaDeviceSynchronize(); int x = 0;\n"
            '    printf("%d\\n", cudaMemcpyToSymbol(named, &x, sizeof x)); }\n',
        )
        self.build(ARCH, "-dc", "a.cu", "b.cu")
        self.build(ARCH, "a.o", "b.o", "-cudart=shared")
        self.expect_output("ran 0", "./a.out")

    def test_code_that_ptxas_refuses_once_lowered_stays_nvccs(self):
        self.write("launches.cu", LAUNCHES)
        self.build(ARCH, "-dc", "launches.cu")
        (self.folder / "bin").mkdir()
        for tool in (TOOLKIT / "bin").iterdir():
            if tool.name != "ptxas":
                (self.folder / "bin" / tool.name).symlink_to(tool)
        for name in ("nvvm", "targets", "include", "lib", "lib64"):
            (self.folder / name).symlink_to(TOOLKIT / name)
        self.write("bin/ptxas", "#!/bin/sh\necho 'ptxas fatal : out of luck' >&2; exit 255\n")
        (self.folder / "bin/ptxas").chmod(0o755)
        self.env["BROOD_NVCC"] = str(self.folder / "bin/nvcc")

        self.expect_refusal("out of luck", "--brood-strict", "launches.o")
        said = self.succeed(BROODCC, ARCH, "-dlink", "launches.o", "-o", "linked.o").stderr
        self.assertRegex(said, r"\Abroodcc: note: .*NVIDIA's runtime: .*out of luck\n\Z")
        self.assertTrue(self.section("linked.o", ".nv_fatbin"))


if __name__ == "__main__":
    main()
