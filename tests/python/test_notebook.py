"""Each of these changes its whole process, and so has one of its own."""

CELL = r"""#include <cstdio>
__global__ void greet() { printf("thread %d\n", threadIdx.x); }
int main(int count, char**) {
  greet<<<1, 2>>>();
  return cudaDeviceSynchronize() + count - 1;
}"""


def test_activate_gives_cuda_to_this_process_and_its_children(python):
    code = """if True:
        import ctypes, os, subprocess, sys, vgpu
        vgpu.activate("t4")
        preloaded = os.environ["LD_PRELOAD"]
        vgpu.activate()
        assert os.environ["LD_PRELOAD"] == preloaded
        ask = '''if True:
            import ctypes
            cuda, name = ctypes.CDLL("libcuda.so"), ctypes.create_string_buffer(64)
            assert cuda.cuInit(0) == cuda.cuDeviceGetName(name, 64, 0) == 0
            print(name.value.decode(), flush=True)'''
        exec(ask)
        subprocess.run([sys.executable, "-c", ask], check=True)"""
    assert python("-c", code).count("T4") == 2


def test_activate_refuses_once_another_driver_is_loaded(python, root):
    code = f"""if True:
        import ctypes, shutil, vgpu
        ctypes.CDLL(shutil.copy("{root}/build/lib/libcuda.so.1", "./other.so"))
        try:
            vgpu.activate()
        except vgpu.Error as error:
            print(error)"""
    assert "another libcuda.so.1 is loaded" in python("-c", code)


def test_a_cell_runs_cuda_source_and_shows_its_profile(python):
    code = f"""if True:
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("import vgpu")
        assert shell.run_cell("%%vgpu\\n" + {CELL!r}).success
        assert not shell.run_cell("%%vgpu -- fail\\n" + {CELL!r}).success
        page = shell.run_cell("%%vgpu --profile\\n" + {CELL!r}).result
        assert "greet" in page._repr_html_()"""
    printed = python("-c", code)
    assert printed.count("thread 0\nthread 1\n") == 3
    assert "ended with status 1" in printed


def test_the_stubs_describe_the_extension(python, root, tmp_path):
    python("-m", "nanobind.stubgen", "--module", "vgpu._core", "--output-file", "_core.pyi")
    current = (tmp_path / "_core.pyi").read_text()
    assert (root / "python/vgpu/_core.pyi").read_text() == current, "build python_stubs"
