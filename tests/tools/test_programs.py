"""`vgpu run app.cu`, `vgpu exec` and `vgpu doctor`."""

import os
import shutil
import signal

import pytest

HELLO = "Hello from a grid of 2 blocks of 4 threads\nSquares: 0 1 4 9 16 25 36 49\n"


@pytest.fixture
def hello(work):
    work.add_sample("hello")
    return work


def build_plainly(work, *arguments):
    """Builds as people do who have never heard of vgpu."""
    compiler = os.environ.get("CXX", "g++")
    work.run("nvcc", "-ccbin", compiler, "-o", "app", *arguments, env={"PATH": os.environ["PATH"]})


def test_a_program_is_compiled_again_only_when_what_it_reads_changes(work):
    work.write(
        "my app.cu",
        """#include <cstdio>
        #ifdef __CUDA_ARCH__
        #include "device only.h"
        #else
        #define ON_DEVICE 0
        #endif
        #warning compiling
        int helper();
        __global__ void show() { printf("%d ", ON_DEVICE); }
        int main(int, char** words) {
          show<<<1, 1>>>();
          cudaDeviceSynchronize();
          printf("%d %d %s", helper(), FLAG, words[1]);
          return 7;
        }""",
    )
    work.write("helper.cpp", '#include "value.h"\nint helper() { return VALUE; }')
    work.write("include/value.h", "#define VALUE 2")
    work.write("include/device only.h", "#define ON_DEVICE 1")

    def run():
        words = ["my app.cu", "helper.cpp", "-I", "include", "-DFLAG=3", "--", "--grid"]
        result = work.vgpu("run", *words, status=7)
        return result.stdout, "compiling" in result.stderr

    assert run() == ("1 2 3 --grid", True)
    assert run() == ("1 2 3 --grid", False)
    work.write("include/device only.h", "#define ON_DEVICE 4")
    assert run() == ("4 2 3 --grid", True)
    work.write("value.h", "#define VALUE 5")  # It hides the other.
    assert run() == ("4 5 3 --grid", True)


def test_a_program_keeps_the_system_libraries_that_the_static_runtime_brings(work):
    work.write(
        "app.cu",
        """#include <dlfcn.h>
        #include <sys/mman.h>
        #include <thread>
        int main() {
          std::thread([] { shm_unlink(""); }).join();
          return dlopen(nullptr, RTLD_NOW) ? 7 : 0;
        }""",
    )
    work.vgpu("run", "app.cu", status=7)


@pytest.mark.parametrize("shape", [[], ["--block", "1"]])
@pytest.mark.parametrize("name", ['a"; touch ran; ".cu', "$(touch ran)/a.cu", "`touch ran`.cu"])
def test_a_sources_name_is_never_run(work, name, shape):
    work.write(name, "__global__ void k() {} int main() {}")
    assert "rename it" in work.refusal("run", name, *shape)
    assert not (work / "ran").exists()


@pytest.mark.parametrize("flags", ["-Xcompiler '$(touch ran)'", "-DA='`touch ran`'", "-ccbin=./cc"])
def test_a_module_cannot_have_nvcc_run_a_command(work, flags):
    work.write("k.cu", f"// nvcc: -DN=2 -gencode arch=compute_80,code=[sm_80] {flags}\n")
    assert "a module may not give nvcc" in work.refusal("info", "k.cu")
    assert not (work / "ran").exists()


def test_a_module_may_choose_how_it_is_compiled(work):
    first = "// nvcc: -DN=2 -I ../include --use_fast_math -std=c++20 -arch=sm_80\n"
    work.write("Smith, J/k.cu", first + "__global__ void k(float* x) { *x = N; }")
    assert "[2]" in work.vgpu("run", "Smith, J/k.cu", "--block", "1", "x=f32:1").stdout


def test_a_compile_error_is_bad_input(work):
    work.write("bad.cu", "int main() { return undeclared; }")
    assert "undeclared" in work.refusal("run", "bad.cu")


def test_a_kernel_in_cuda_source_runs_without_a_program(work):
    work.add_sample("reduce")
    words = ["reduce.cu", "--block", "32", "4", "s32:1,2,3,4", "total=s32:1"]
    assert work.vgpu("run", *words).stdout == "total: s32[1] = [10]\n"
    assert "give --grid and --block" in work.refusal("run", "reduce.cu")


def test_exec_passes_on_statuses_signals_and_arguments(work):
    work.vgpu("exec", "--", "sh", "-c", "exit 9", status=9)
    work.vgpu("exec", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    work.vgpu("exec", "--", "no-such-command", status=127)
    assert work.vgpu("exec", "echo", "a", "--device", "--", "b").stdout == "a --device -- b\n"


def test_exec_chooses_the_devices(work):
    script = "echo $VGPU_DEVICES $VGPU_DEVICE"
    assert (
        work.vgpu("exec", "--devices", "2", "--device", "T4", "--", "sh", "-c", script).stdout
        == "2 t4\n"
    )


def test_exec_works_from_a_path_with_a_space(work):
    (work / "my tools/bin").mkdir(parents=True)
    (work / "my tools/lib").symlink_to(work.command.parents[1] / "lib")
    shutil.copy(work.command, work / "my tools/bin")
    result = work.run("my tools/bin/vgpu", "exec", "--", "cat", "/proc/self/maps")
    assert "libcuda.so" in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize(
    "flags", ["-gencode arch=compute_80,code=sm_80 -cudart static", "-arch=sm_120"]
)
def test_a_makefile_project_builds_and_runs(hello, flags):
    hello.write(
        "Makefile",
        f"test: hello\n\t@./hello\nhello: hello.cu\n\t@nvcc {flags} -o $@ $<\n",
    )
    assert hello.vgpu("exec", "--", "make", "test").stdout == HELLO


def test_a_cmake_project_builds_and_runs(hello):
    hello.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.25)
        project(hello CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_executable(hello hello.cu)
        set_target_properties(hello PROPERTIES CUDA_ARCHITECTURES 86-real)
        target_link_libraries(hello CUDA::cudart_static)""",
    )
    script = "cmake -B build >&2 && cmake --build build >&2 && build/hello"
    assert hello.vgpu("exec", "--", "sh", "-c", script).stdout == HELLO


def test_a_build_gets_compilers_on_a_machine_that_has_none(hello):
    (hello / "bare").mkdir()
    for tool in ("sh", "uname"):
        (hello / "bare" / tool).symlink_to(shutil.which(tool))
    hello.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.25)
        project(hello C CXX CUDA)
        add_executable(hello hello.cu)""",
    )
    script = "cmake -B build >&2 && cmake --build build >&2 && build/hello"
    env = {"PATH": str(hello / "bare")}
    assert hello.vgpu("exec", "--", "sh", "-c", script, env=env).stdout == HELLO


def test_a_program_is_stopped_at_its_time_limit(work):
    work.write("idle.cu", "#include <unistd.h>\nint main() { pause(); }")
    assert "time limit" in work.vgpu("run", "idle.cu", "--timeout", "0.2", status=1).stderr


@pytest.mark.parametrize("options", [[], ["--check"], ["--capture", "goldens"]])
def test_a_time_limit_ends_all_that_a_command_started(work, options):
    # A survivor would keep the pipes open, and this call from returning.
    script = "sh -c 'setsid sleep 1000 & sleep 1000'; true"
    result = work.vgpu("exec", "--timeout", "0.3", *options, "--", "sh", "-c", script, status=1)
    assert "time limit" in result.stderr
    work.vgpu("exec", "--timeout", "100", *options, "--", "sh", "-c", "exit 7", status=7)


def test_a_cubin_built_under_exec_carries_its_ptx(saxpy):
    saxpy.vgpu("exec", "--", "nvcc", "-arch=sm_90", "-cubin", "saxpy.cu")
    assert "y matches" in saxpy.vgpu("run", "saxpy.cubin").stdout


def test_a_cubin_from_nvrtc_carries_its_ptx(work):
    work.write(
        "jit.cu",
        r"""// nvcc: -lnvrtc
        #include <cstdio>
        #include <nvrtc.h>
        int main() {
          static char cubin[1 << 20];
          const char* option = "-arch=sm_90";
          nvrtcProgram program;
          size_t size = 0;
          nvrtcCreateProgram(&program, "__global__ void jitted() {}", "k.cu", 0, 0, 0);
          nvrtcCompileProgram(program, 1, &option);
          nvrtcGetCUBINSize(program, &size);
          nvrtcGetCUBIN(program, cubin);
          fwrite(cubin, 1, size, fopen("k.cubin", "wb"));
        }""",
    )
    work.vgpu("run", "jit.cu")
    assert "kernel jitted()" in work.vgpu("info", "k.cubin").stdout


def test_doctor_finds_the_set_up_sound(work):
    assert "compiles and runs" in work.vgpu("doctor").stdout


@pytest.mark.parametrize("variable", ["VGPU_NVCC", "NVCC_CCBIN"])
def test_a_missing_compiler_is_named(hello, variable):
    env = {variable: "/absent/compiler"}
    assert variable in hello.refusal("run", "hello.cu", env=env)
    assert variable in hello.vgpu("doctor", status=1, env=env).stdout


def test_the_static_runtime_is_named_with_its_fix(hello):
    build_plainly(hello, "hello.cu")
    assert "-cudart shared" in hello.vgpu("doctor", "app", status=1).stdout
    assert "-cudart shared" in hello.vgpu("exec", "--", "./app", status=1).stderr


def test_a_program_with_no_ptx_is_named_with_its_fix(hello):
    build_plainly(hello, "hello.cu", "-cudart=shared", "-gencode=arch=compute_90,code=sm_90")
    assert "code=compute_90" in hello.vgpu("doctor", "app", status=1).stdout


@pytest.mark.parametrize("flag", ["-arch=sm_90", "-rdc=true"])
def test_doctor_passes_a_sound_program(hello, flag):
    build_plainly(hello, "hello.cu", "-cudart=shared", flag)
    assert "has PTX" in hello.vgpu("doctor", "app").stdout


def test_a_closed_library_is_named(work):
    work.write(
        "app.cpp",
        'extern "C" int curandGetVersion(int*);\n'
        "int main(int n, char**) { return curandGetVersion(&n); }",
    )
    build_plainly(work, "app.cpp", "-cudart=none", "-lcurand")
    assert "libcurand.so.10, a closed library" in work.vgpu("doctor", "app", status=1).stdout
    assert "a closed library" in work.vgpu("exec", "--", "./app").stderr
