"""`vgpu test`, `vgpu init`, and the ways into CTest and pytest."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

PRINTER = r"""#include <cstdio>
#include <cstdlib>
#include <cstring>
__global__ void wild() { *(volatile int*)8 = 1; }
int main(int count, char** words) {
  if (!strcmp(words[1], "abort")) abort();
  if (!strcmp(words[1], "hang")) for (volatile int i = 0;; i = 0) {}
  if (!strcmp(words[1], "fault")) wild<<<1, 1>>>(), cudaDeviceSynchronize();
  for (int i = 2; i < count; ++i) puts(words[i]);
  return atoi(words[1]);
}"""


def expect_in(work, expect):
    work.write("saxpy.vgpu.json", work.read_json("saxpy.vgpu.json") | {"expect": expect})


def test_one_changed_byte_fails_and_names_the_element(saxpy):
    assert "1 passed, 0 failed" in saxpy.vgpu("test").stdout
    golden = np.load(saxpy / "saxpy.y.npy")
    golden.view("u4")[100] += 3
    np.save(saxpy / "saxpy.y.npy", golden)
    report = saxpy.vgpu("test", status=1).stdout
    assert "buffer 'y' differs in 1 of 4096 elements" in report
    assert "y[100] is 251, expected 251.00005 (3 ULPs apart)" in report

    expect_in(saxpy, {"y": {"file": "saxpy.y.npy", "rtol": 1e-6}})
    saxpy.vgpu("test")


def test_tests_are_kept_from_each_other_and_all_reach_the_report(saxpy):
    saxpy.write("spin.vgpu.json", saxpy.write_kernel("spin", "again: bra again;"))
    saxpy.write("stop.vgpu.json", saxpy.write_kernel("stop", "trap;"))
    saxpy.write("<a&\x01>.vgpu.json", '{"]]><b>": 1}')
    report = saxpy.vgpu("test", "--timeout", "2", "--junit", "out/report.xml", status=1).stdout
    assert "1 passed, 2 failed, 1 could not run" in report

    cases = ElementTree.parse(saxpy / "out/report.xml").iter("testcase")
    assert {case.get("name"): [child.tag for child in case] for case in cases} == {
        "<a&?>.vgpu.json": ["error"],
        "saxpy.vgpu.json": [],
        "spin.vgpu.json": ["failure"],
        "stop.vgpu.json": ["failure"],
    }


def test_a_race_fails_a_test_whose_result_is_right(work):
    work.write(
        "racy.cu",
        """extern "C" __global__ void racy(int* out) {
          __shared__ int slots[64];
          slots[threadIdx.x] = 1;
          if (threadIdx.x == 63) *out = slots[0];
        }
        int main() {
          int* out;
          cudaMalloc(&out, 4);
          racy<<<1, 64>>>(out);
          return cudaDeviceSynchronize();
        }""",
    )
    work.write("racy.test.json", {"stdout": False})
    work.write(
        "racy.vgpu.json",
        {
            "ptx": "racy.cu",
            "buffers": {"out": {"type": "s32", "count": 1}},
            "launches": [{"kernel": "racy", "grid": 1, "block": 64, "args": ["out"]}],
            "expect": {"out": {}},
        },
    )
    assert work.vgpu("test", "--update", status=1).stdout.count("[race]") == 2
    assert not (work / "racy.out.npy").exists()
    assert "1 passed, 0 failed, 1 updated" in work.vgpu("test", "--update", "--no-check").stdout
    assert "0 passed, 2 failed" in work.vgpu("test", status=1).stdout
    work.write("known.txt", "kind=race\n")
    assert "2 passed" in work.vgpu("test", "--suppress", "known.txt").stdout


def test_shards_cover_the_filtered_tests_once(work):
    for number in range(12):
        work.write(f"deep/{number}.vgpu.json", {})
    shards = [
        work.vgpu("test", "--list", "--filter", r"/\d\.", "--shard", f"{part}/3").stdout.split()
        for part in (1, 2, 3)
    ]
    assert sorted(name for shard in shards for name in shard) == [
        f"deep/{n}.vgpu.json" for n in range(10)
    ]
    assert "--shard takes I/N" in work.refusal("test", "--shard", "0/3")
    assert "matches none" in work.refusal("test", "--filter", "absent")


def test_finding_no_test_is_not_success(work):
    work.write("a.cu", "")
    work.write("a.out", "\x7fELF")
    assert "found no test" in work.refusal("test")


def test_init_then_update_makes_a_passing_test(work):
    work.add_sample("reduce")
    assert "exists already" in work.refusal("init", "reduce.cu")
    (work / "reduce.vgpu.json").unlink()
    work.vgpu("init", "reduce.cu")
    assert "no golden file yet" in work.vgpu("test", status=1).stdout

    assert "1 updated" in work.vgpu("test", "--update").stdout
    assert work.read_json("reduce.vgpu.json")["expect"] == {"arg3": {"file": "reduce.arg3.npy"}}
    assert np.load(work / "reduce.arg3.npy").dtype == "i4"
    assert "1 passed" in work.vgpu("test").stdout


def test_update_never_writes_from_a_run_that_faulted(saxpy):
    document = saxpy.read_json("saxpy.vgpu.json")
    document["buffers"]["x"]["count"] = 4095
    saxpy.write("saxpy.vgpu.json", document)
    saxpy.write("saxpy.y.npy", "before")
    saxpy.vgpu("test", "--update", status=1)
    assert (saxpy / "saxpy.y.npy").read_text() == "before"


@pytest.mark.parametrize("target", ["../outside.npy", "link/outside.npy", "k.ptx", "in.npy"])
def test_update_writes_only_goldens_inside_the_folder(work, target):
    work.write("suite/k.ptx", ".entry k() { ret; }")
    (work / "suite/link").symlink_to(work.folder)
    np.save(work / "suite/in.npy", np.ones(1, "u1"))
    work.write(
        "suite/k.vgpu.json",
        {
            "ptx": "k.ptx",
            "buffers": {"in": {"file": "in.npy"}, "out": {"type": "u8", "count": 1}},
            "launches": [{"kernel": "k", "grid": 1, "block": 1}],
            "expect": {"out": {"file": target}},
        },
    )
    assert "will not write" in work.vgpu("test", "--update", "suite", status=2).stdout
    assert os.listdir(work.folder) == ["suite"]


def test_update_makes_a_plain_file_name_of_any_buffer_name(work):
    buffers = {"../../x": {"type": "u8", "values": [7]}}
    work.write(
        "k.vgpu.json", work.write_kernel("k") | {"buffers": buffers, "expect": {"../../x": {}}}
    )
    work.vgpu("test", "--update")
    assert np.load(work / "k.______x.npy") == [7]


def test_the_same_tests_run_on_a_driver(work):
    driver = work.command.parents[1] / "lib/libcuda.so.1"
    samples = [work.root / "samples/saxpy", work.root / "samples/reduce"]
    assert "2 passed" in work.vgpu("test", "--driver", driver, *samples).stdout
    assert "cannot load" in work.vgpu("test", "--driver", "absent.so", *samples, status=2).stdout


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a card")
def test_without_a_card_no_test_passes_on_its_driver(saxpy):
    result = saxpy.run("sh", "-c", '! "$0" test --driver libcuda.so.1', saxpy.command)
    assert "0 passed" in result.stdout


def test_a_program_is_judged_by_its_output(work):
    def judge(settings, *options, status=0):
        work.write("app.test.json", settings)
        return work.vgpu("test", *options, status=status).stdout

    work.write("app.cu", PRINTER)
    lines = {"args": ["0", "title", "sum = 1.000", "took 12 ms"]}
    assert "--update writes it" in judge(lines, status=1)
    judge(lines, "--update")
    assert (work / "app.out").read_text() == "title\nsum = 1.000\ntook 12 ms\n"
    (work / "app.out").write_bytes(b"\xef\xbb\xbftitle\r\nsum = 1.000\r\ntook 12 ms")
    judge(lines)

    other = {"args": ["0", "title", "sum =  0.9999", "took 7 ms"]}
    masked = other | {"mask": [r"\d+ ms"]}
    assert "     title\n    -sum = 1.000\n    +sum =  0.9999\n0 passed" in judge(masked, status=1)
    judge(masked | {"rtol": 1e-3})
    judge(masked | {"rtol": 1e-6}, status=1)
    judge(other | {"rtol": 1e-3}, status=1)

    judge({"args": ["3"], "stdout": False, "status": 3})
    judge({"args": ["fault"], "stdout": False, "allow_faults": True})
    golden = (work / "app.out").read_bytes()
    for word, reason in [
        ("3", "the exit status is 3, expected 0"),
        ("abort", "signal 6"),
        ("hang", "timed out after 2 s"),
        ("fault", "a kernel faulted"),
    ]:
        assert reason in judge({"args": [word]}, "--update", "--timeout", "2", status=1)
    assert (work / "app.out").read_bytes() == golden


def test_pytest_collects_golden_tests(saxpy):
    saxpy.write("stop.vgpu.json", saxpy.write_kernel("stop", "trap;"))
    command = [sys.executable, "-m", "pytest", "-p", "vgpu.pytest_plugin"]
    package = {"PYTHONPATH": str(saxpy.root / "build/python")}
    report = saxpy.run(*command, status=1, env=package).stdout
    assert "1 failed, 1 passed" in report
    assert "stop.ptx:5" in report


def test_an_application_is_captured_as_passing_tests(work):
    work.write(
        "app.cu",
        """__constant__ float bias;
        struct View { int count; float* data; };
        __global__ void scale(View in, float factor, float* out) {
          if (threadIdx.x < in.count) out[threadIdx.x] = in.data[threadIdx.x] * factor + bias;
        }
        __global__ void follow(float** pointer) { **pointer = 1; }
        int main() {
          float values[] = {1, 2, 3, 4}, *in, *out, **pointer;
          cudaMalloc(&in, sizeof values);
          cudaMallocManaged(&out, sizeof values);
          cudaMalloc(&pointer, sizeof in);
          cudaMemcpy(in, values, sizeof values, cudaMemcpyDefault);
          cudaMemcpy(pointer, &in, sizeof in, cudaMemcpyDefault);
          cudaMemcpyToSymbol(bias, &values[3], sizeof(float));
          cudaMemset(out, 0, sizeof values);
          scale<<<1, 32>>>({3, in + 1}, 0.5f, out);
          follow<<<1, 1>>>(pointer);
          scale<<<1, 32>>>({1, out}, INFINITY, out);
          return cudaDeviceSynchronize() + 5;
        }""",
    )
    command = ["exec", "--capture", "suite", "--", work.command, "run", "app.cu"]
    assert "left out 1 launch of follow" in work.vgpu(*command, status=5).stderr
    assert sorted(os.listdir(work / "suite")) == ["0001-scale", "0002-scale", "modules"]
    (golden,) = work.read_json("suite/0001-scale/scale.vgpu.json")["expect"].values()
    assert np.load(work / "suite/0001-scale" / golden["file"]).tolist() == [5, 5.5, 6, 0]

    work.vgpu(*command, status=5)
    assert "4 passed, 0 failed" in work.vgpu("test", "suite").stdout


def test_capture_makes_a_plain_file_name_of_any_kernel_name(work):
    too_long, divide = "k" * 400, "_ZdvPi"  # The second demangles to operator/(int*).
    work.write(
        "app.cu",
        f"""extern "C" __global__ void {too_long}(int* out) {{ *out = 1; }}
        extern "C" __global__ void {divide}(int* out) {{ *out = 2; }}
        int main() {{
          int* out;
          cudaMalloc(&out, sizeof *out);
          {too_long}<<<1, 1>>>(out);
          {divide}<<<1, 1>>>(out);
          return cudaDeviceSynchronize();
        }}""",
    )
    work.vgpu("exec", "--capture", "suite", "--", work.command, "run", "app.cu")
    assert sorted(os.listdir(work.folder)) == ["app.cu", "suite"]
    assert sorted(os.listdir(work / "suite")) == ["0001-" + "k" * 64, "0002-operator_", "modules"]
    assert "2 passed, 0 failed" in work.vgpu("test", "suite").stdout
