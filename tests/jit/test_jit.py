"""Kernels that are compiled at run time, by real clients. Usage: test_jit.py BUILD [CLASS]

`.ci/run install` puts the clients in BUILD/clients.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE / "scripts"), str(HERE.parents[1] / "bench")]

from cubin import sections  # noqa: E402
from kernels import PLAIN, WAITS  # noqa: E402
from machine import find_card  # noqa: E402
from toolkit import toolkit  # noqa: E402

BUILD = Path(sys.argv.pop(1)).resolve()
BROOD = BUILD / "bin/brood"
CLIENTS = BUILD / "clients"
BINDINGS = HERE / "scripts/with_bindings.py"
SKIPPED = 77


class Sandbox(unittest.TestCase):
    def setUp(self):
        self.need("cuda")
        self.folder = Path(tempfile.mkdtemp(prefix="mon café "))
        self.addCleanup(shutil.rmtree, self.folder)
        # The package as a wheel lays it out.
        shutil.copytree(HERE.parents[1] / "python/broodcc", self.folder / "broodcc")
        (self.folder / "broodcc/lib").symlink_to(BUILD / "lib")
        self.env = os.environ | {
            "BROOD_CACHE": str(self.folder / "cache"),
            "PYTHONPATH": f"{CLIENTS}:{HERE / 'scripts'}:{self.folder}",
            "DEVICE_RUNTIME": str(toolkit() / "lib64/libcudadevrt.a"),
        }

    def need(self, module):
        if not (CLIENTS / module).exists() and not importlib.util.find_spec(module):
            self.skipTest(f"python3 lacks {module}; `.ci/run install` fetches only cuda-python")

    def run_command(self, *command, status=0, **env):
        words = [str(word) for word in command]
        options = {"cwd": self.folder, "env": self.env | env, "timeout": 300}
        result = subprocess.run(words, capture_output=True, text=True, **options)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def python(self, script):
        return sys.executable, "-c", textwrap.dedent(script)

    def expect_ok(self, *command, device="cpu-lowered", **env):
        result = self.run_command(BROOD, "run", "--device", device, "--", *command, **env)
        self.assertEqual((result.stdout, result.stderr), ("ok\n", ""))

    def expect_host_runtime(self, *command):
        """Only the host runtime reads this variable, so it has seen the launch."""
        result = self.run_command(*command, status=1, BROOD_ARENA_RECORDS="few")
        self.assertIn("BROOD_ARENA_RECORDS is 'few'", result.stderr)

    def lowered(self):
        return list(self.folder.glob("cache/builds-*/*/manifest"))


LOWERED = (BROOD, "run", "--device=cpu-lowered", "--")


WAYS = (
    "waits ptx driver module",
    "waits cubin driver file",
    "waits ptx nvjitlink graph",
    "waits cubin nvjitlink library",
    "waits cubin none module",
    "launches ptx none library",
)


class Clients(Sandbox):
    def test_each_way_to_compile_link_and_load(self):
        for way in WAYS:
            with self.subTest(way):
                command = sys.executable, BINDINGS, *way.split()
                self.expect_ok(*command, device="cpu")
                self.expect_ok(*command)
                self.expect_host_runtime(*LOWERED, *command)

    def test_cuda_core(self):
        command = sys.executable, HERE / "scripts/with_core.py", "waits", "cubin"
        self.expect_ok(*command, device="cpu")
        self.expect_ok(*command)
        self.expect_host_runtime(*LOWERED, *command)

    def test_a_program_in_c(self):
        nvrtc = next(CLIENTS.glob("nvidia/cu13/lib/libnvrtc.so.*"))
        command = *LOWERED, BUILD / "bin/jit_client", nvrtc
        self.assertEqual(self.run_command(*command).stdout, "42 42\n")
        self.expect_host_runtime(*command)

    def test_modules_stand_side_by_side_and_give_their_memory_back(self):
        script = """
            from with_bindings import *
            start()
            waits = compile_source(SOURCES["waits"][0], "ptx", b"-dc")
            launches = compile_source(SOURCES["launches"][0], "ptx", b"-dc")
            (one, _), (other, unload) = load(launches, "module"), load(waits, "library")
            assert [run(kernel)[5] for kernel in (one, other, one, other)] == [5, 10, 5, 10]
            before = must(driver.cuMemGetInfo())[0]
            context = must(driver.cuCtxPopCurrent())  # a library is unloaded from all of them
            must(unload())
            must(driver.cuCtxPushCurrent(context))
            arena_and_frames = (200 + 256) << 20
            assert must(driver.cuMemGetInfo())[0] > before + arena_and_frames * 0.9
            report("launches", run(one))
        """
        self.expect_ok(*self.python(script))

    def test_another_threads_kernel_stays_out_of_a_tree(self):
        script = """
            import threading
            from with_bindings import *
            source = '''
                __global__ void lower(int *cells) { cells[0] = 0; }
                extern "C" __global__ void parent(int *cells) {
                    cells[0] = 1;
                    for (int i = 0; i < 10; i++) lower<<<1, 1>>>(cells);
                }
                extern "C" __global__ void audit(int *cells) { cells[1] += cells[0]; }
            '''
            start()
            module = must(driver.cuModuleLoadData(compile_source(source, "ptx", b"-dc")))
            memory, cells = must(driver.cuMemAlloc(8)), (ctypes.c_int * 2)()
            must(driver.cuMemsetD32(memory, 0, 2))

            def launch(name, times):
                start()
                kernel = must(driver.cuModuleGetFunction(module, name))
                arguments = ((int(memory),), (ctypes.c_void_p,))
                for _ in times:
                    must(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0))

            trees = threading.Thread(target=launch, args=(b"parent", range(300)))
            trees.start()
            launch(b"audit", iter(trees.is_alive, False))
            must(driver.cuMemcpyDtoH(ctypes.addressof(cells), memory, 8))
            print(cells[1])
        """
        seeded = *LOWERED[:-1], "--seed=1", "--"  # so that a root's launch lasts until it ends
        self.assertEqual(self.run_command(*seeded, *self.python(script)).stdout, "0\n")

    def test_a_child_in_another_unit(self):
        script = """
            from with_bindings import *
            start()
            child, parent = SOURCES["waits"][0].strip().split("\\n", 1)
            sources = child, child.split("{")[0] + ";" + parent
            units = [compile_source(source, "cubin", b"-dc") for source in sources]
            report("waits", run(load(link_by_nvjitlink("cubin", *units), "module")[0]))
        """
        self.expect_ok(*self.python(script))

    def test_nvidias_tools_take_a_cubin_that_carries_its_ptx(self):
        script = """
            from with_bindings import *
            for sm in (75, 90, 100, 120):
                unit = compile_source(SOURCES["waits"][0], "cubin", b"-dc", sm=sm)
                open(f"{sm}.cubin", "wb").write(link_by_nvjitlink("cubin", unit, sm=sm))
        """
        self.run_command(*LOWERED, *self.python(script))
        cubins = list(self.folder.glob("*.cubin"))
        self.assertEqual([path.read_bytes().count(b"broodPTX") for path in cubins], [1] * 4)
        images = [f"--image3=kind=elf,sm={path.stem},file={path}" for path in cubins]
        self.run_command(toolkit() / "bin/fatbinary", "--create=all.fatbin", *images)

    def test_a_client_that_needs_a_gpu_gets_one_line(self):
        script = "from cuda.bindings import runtime; runtime.cudaGetDeviceCount()"
        said = self.run_command(*LOWERED, *self.python(script), status=2).stderr
        self.assertRegex(said, r"\Abrood: error: .*runtime\S*\.so has NVIDIA's .* a GPU .*\n\Z")


class Mistakes(Sandbox):
    def test_a_finding_quotes_the_kernels_line(self):
        command = sys.executable, BINDINGS, "overruns", "cubin", "nvjitlink", "module"
        said = self.run_command(BROOD, "check", *command, status=1).stderr
        self.assertRegex(said, r"cells.cu:3: error: .*out-of-bounds.\n +3 \| +cell\[1\] = value;")
        self.assertRegex(said, r"launched at .*cells.cu:7 by thread 31 .*\n +launched by the host")

    def test_a_right_kernel_gets_no_finding(self):
        command = sys.executable, BINDINGS, "waits", "ptx", "driver", "module"
        self.assertIn("0 errors, 0 warnings", self.run_command(BROOD, "check", *command).stderr)

    def test_a_trace_has_the_launches(self):
        command = sys.executable, BINDINGS, "launches", "ptx", "driver", "module"
        said = self.run_command(BROOD, "trace", "--device=cpu", *command).stderr
        self.assertIn("1 launch from the host and 64 from the device", said)
        self.assertIn("cells.cu:5: note", said)

    def test_the_compilers_error_has_the_users_line_and_no_other(self):
        command = sys.executable, BINDINGS, "misspelt", "ptx", "driver", "module"
        said = self.run_command(*LOWERED, *command, status=1).stderr
        self.assertIn('cells.cu(7): error: identifier "sells" is undefined', said)
        self.assertIn("1 error detected", said)

    def test_without_a_compiler_a_launch_is_left_to_the_runtime_and_a_wait_refused(self):
        self.env["BROOD_NVCC"] = "/bin/false"
        command = *LOWERED, sys.executable, BINDINGS
        result = self.run_command(*command, "launches", "ptx", "none", "module")
        self.assertEqual(result.stdout, "ok\n")
        self.assertIn("are left to NVIDIA's runtime", result.stderr)
        result = self.run_command(*command, "waits", "ptx", "none", "module", status=1)
        self.assertIn("cannot load the module, which waits", result.stderr)


class Notebook(Sandbox):
    """The CPU device plays NVIDIA's driver, and runs the PTX that -lineinfo leaves in a cubin."""

    def setUp(self):
        super().setUp()
        self.driver = {"LD_LIBRARY_PATH": str(BUILD / "lib/brood/cpu")}

    def test_a_client_that_is_in_use_already_gets_code_for_the_gpu(self):
        script = """
            from with_bindings import *
            start()
            link_by_nvjitlink("ptx", compile_source(SOURCES["launches"][0], "ptx", b"-dc"))
            import broodcc
            broodcc.enable()
            code = compile_source(SOURCES["waits"][0], "cubin", b"-dc", b"-lineinfo")
            report("waits", run(load(link_by_nvjitlink("cubin", code), "module")[0]))
        """
        self.assertEqual(self.run_command(*self.python(script), **self.driver).stdout, "ok\n")
        self.env |= self.driver
        self.expect_host_runtime(*self.python(script))
        (manifest,) = self.lowered()
        self.assertTrue(any("$worker" in name for name in sections(manifest.with_name("code"))))

    def test_clients_that_come_later_and_child_processes(self):
        script = """
            import broodcc, subprocess, sys
            broodcc.enable("cpu-lowered")
            broodcc.enable("cpu-lowered")
            import with_bindings
            way = "waits ptx driver module".split()
            with_bindings.main(*way)
            subprocess.run([sys.executable, with_bindings.__file__, *way], check=True)
        """
        self.assertEqual(self.run_command(*self.python(script)).stdout, "ok\nok\n")

    def test_refusals(self):
        for script, words in (
            ("broodcc.enable('tpu')", "unknown device 'tpu'"),
            ("ctypes.CDLL('libcuda.so.1'); broodcc.enable('cpu')", "loaded already"),
        ):
            command = self.python(f"import broodcc, ctypes; {script}")
            said = self.run_command(*command, status=1, **self.driver).stderr
            self.assertRegex(said, f"RuntimeError: .*{words}")

    def test_what_a_client_gets_is_nvidias_own_code(self):
        script = """
            from with_bindings import *
            import broodcc
            def build(suffix):
                plain = compile_source(SOURCES["plain"][0], "cubin")
                open("plain" + suffix, "wb").write(plain)
                unit = compile_source(SOURCES["launches"][0], "cubin", b"-dc")
                open("linked" + suffix, "wb").write(link_by_nvjitlink("cubin", unit))
            build(".before")
            broodcc.enable()
            build(".after")
        """
        self.run_command(*self.python(script), **self.driver)
        plain, linked = self.folder / "plain.before", self.folder / "linked.before"
        self.assertEqual(plain.read_bytes(), plain.with_suffix(".after").read_bytes())
        self.assertEqual(sections(linked), sections(linked.with_suffix(".after")))
        self.assertIn(b"broodPTX", linked.with_suffix(".after").read_bytes())


class Caches(Sandbox):
    def test_lowering_is_done_once_and_only_for_kernels_that_launch(self):
        self.expect_ok(sys.executable, BINDINGS, "plain", "cubin", "none", "module")
        self.assertEqual(self.lowered(), [])
        made = []
        for name in ("waits", "waits", "launches"):
            self.expect_ok(sys.executable, BINDINGS, name, "ptx", "driver", "module")
            made.append({(path, path.stat().st_mtime_ns) for path in self.lowered()})
        self.assertEqual([len(each) for each in made], [1, 1, 2])
        self.assertEqual(made[0], made[1])

    def test_clients_caches_are_apart_from_a_plain_runs_and_from_a_checked_ones(self):
        script = "import json, os; print(json.dumps(dict(os.environ)))"
        own = {"CUPY_CACHE_DIR": "/plain", "PYCUDA_CACHE_DIR": "/plain"}
        folders = []
        for verb in (("run", "--device=cpu"), ("check",)):
            seen = json.loads(self.run_command(BROOD, *verb, *self.python(script), **own).stdout)
            folders += [seen[name] for name in own]
        self.assertEqual(len({*folders, "/plain"}), 5)
        self.assertTrue(all(map(os.path.isdir, folders)))


class Nvcc(Sandbox):
    """The commands with which CuPy and PyCUDA compile, in a folder that is then removed."""

    def through_nvcc(self, source, name, commands, output):
        return self.python(f"""
            import subprocess
            from with_bindings import *
            with tempfile.TemporaryDirectory() as folder:
                open(folder + "/kernel.cu", "w").write({source!r})
                for command in {commands!r}:
                    words = command.replace("$NVCC", os.environ["NVCC"]).split()
                    subprocess.run(words, cwd=folder, check=True, capture_output=True)
                image = open(folder + "/{output}", "rb").read()
            start()
            if {output.endswith(".ptx")}:
                image = link_by_driver("ptx", image)
            report({name!r}, run(load(image, "module")[0]))
        """)

    def test_cupys(self):
        nvcc = "$NVCC -gencode=arch=compute_90,code=sm_90"
        commands = [f"{nvcc} -dc -o kernel.o kernel.cu", f"{nvcc} --cubin -dlink kernel.o -o out"]
        command = self.through_nvcc(WAITS, "waits", commands, "out")
        self.expect_ok(*command)
        self.assertEqual(len(self.lowered()), 1)

    def test_pycudas(self):
        commands = ["nvcc --ptx -arch sm_90 -rdc=true kernel.cu"]
        self.expect_ok(*self.through_nvcc(WAITS, "waits", commands, "kernel.ptx"))
        self.assertEqual(len(self.lowered()), 1)

    def test_a_finding_in_a_file_that_is_gone(self):
        source = PLAIN.replace("cells[i] =", "cells[i + 1] =")
        commands = ["nvcc --cubin -arch sm_90 kernel.cu"]
        command = self.through_nvcc(source, "overruns", commands, "kernel.cubin")
        said = self.run_command(BROOD, "check", *command, status=1).stderr
        self.assertRegex(said, r"kernel.cu:4: error: .*\n +4 \| +cells\[i \+ 1\] = 3 \* i;")


class Pycuda(Sandbox):
    """It has no wheel, and takes minutes to build."""

    def test_on_the_cpu_devices(self):
        self.need("pycuda")
        script = sys.executable, HERE / "scripts/with_pycuda.py"
        for name in ("plain", "waits"):
            self.expect_ok(*script, name, device="cpu")
            self.expect_ok(*script, name)
        self.expect_host_runtime(*LOWERED, *script, "waits")
        said = self.run_command(BROOD, "check", *script, "overruns", status=1).stderr
        self.assertIn("3 |     cell[1] = value;", said)


class Gpu(Sandbox):
    def setUp(self):
        if not find_card():
            self.skipTest("this machine has no GPU")
        super().setUp()

    def expect_lowered(self, script, *arguments):
        """The second run takes its kernel from the client's cache, if that has one."""
        command = sys.executable, HERE / "scripts" / script, *arguments
        with self.subTest(arguments):
            self.expect_ok(*command, device="gpu")
            self.expect_host_runtime(BROOD, "run", "--device=gpu", "--", *command)

    def test_cuda_python(self):
        for way in WAYS:
            self.expect_lowered("with_bindings.py", *way.split())
        self.expect_lowered("with_core.py", "waits", "cubin")

    def test_a_program_in_c(self):
        command = BUILD / "bin/jit_client", toolkit() / "lib64/libnvrtc.so"
        result = self.run_command(BROOD, "run", "--device=gpu", "--", *command)
        self.assertEqual(result.stdout, "42 42\n")

    def test_cupy(self):
        self.need("cupy")
        for backend in ("nvrtc", "nvcc"):
            self.expect_lowered("with_cupy.py", "launches", backend)
            self.expect_lowered("with_cupy.py", "waits", backend)

    def test_cupy_in_a_notebook(self):
        self.need("cupy")
        script = """
            import broodcc, cupy, sys
            cupy.cuda.Device().synchronize()
            broodcc.enable()
            sys.argv[1:] = "waits", "nvrtc"
            import with_cupy
        """
        self.assertEqual(self.run_command(*self.python(script)).stdout, "ok\n")
        self.assertTrue(list(self.folder.glob("cache/cupy-gpu/*")))

    def test_pycuda(self):
        self.need("pycuda")
        self.expect_lowered("with_pycuda.py", "waits")

    def test_pytorch(self):
        self.need("torch")
        command = sys.executable, HERE.parents[1] / "examples/pytorch/normalise.py"
        env = {"PYTORCH_NVCC": str(BUILD / "bin/broodcc"), "TORCH_EXTENSIONS_DIR": str(BUILD)}
        self.assertEqual(self.run_command(*command, **env).stdout, "ok\n")


if __name__ == "__main__":
    outcome = unittest.main(exit=False).result
    for _, reason in outcome.skipped:
        print(f"skipped: {reason}")
    is_skipped = len(outcome.skipped) == outcome.testsRun
    sys.exit(1 if not outcome.wasSuccessful() else SKIPPED if is_skipped else 0)
