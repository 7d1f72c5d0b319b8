import os
import pty
import re
import select
import subprocess
import termios
import time

import pytest

PROGRAM = """\
#include <cstdio>
struct Pair { float x; int y; };
__device__ float twice(float value) {
  float result = value * 2;
  return result;
}
__global__ void sum(float* out, int n, Pair pair) {
  __shared__ float tile[2][32];
  int i = threadIdx.x;
  tile[i / 32][i % 32] = i;
  __syncthreads();
  float total = pair.x;
  for (int j = 0; j < n; ++j) {
    total += twice(tile[1][j]);
  }
  out[blockIdx.x * 64 + i] = total;
}
__global__ void greet(float* out) {
  printf("device %g\\n", out[0]);
  out[1 << 20] = 1;
}
int main(int count, char**) {
  float* out;
  cudaMalloc(&out, 128 * sizeof(float));
  sum<<<2, 64>>>(out, 3, {0.5f, 7});
  if (count > 1)
    greet<<<1, 1>>>(out);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 3;
}
"""


def debug(work, *commands, on=("saxpy.vgpu.json",), status=0):
    options = [word for command in commands for word in ("-ex", command)]
    return work.vgpu("debug", "--batch", *options, *on, status=status)


@pytest.fixture
def program(work, cache):
    """One path for all tests, so that it is compiled once."""
    path = cache / "sum.cu"
    if not path.exists():
        path.write_text(PROGRAM)
    return lambda *commands, after=(), status=0: (
        debug(work, *commands, on=(path, *after), status=status).stdout
    )


def test_a_condition_finds_the_thread(saxpy):
    out = debug(saxpy, "break 45 if %r1 == 300", "run", "print %f2", "p x[300] + y[300]").stdout
    assert "[block (1,0,0), thread (44,0,0), warp 1, lane 12; active lanes 0-31]" in out
    assert re.search(r"lane  8: +296 +297 +298 +299 +300 ", out)
    assert "x[300] + y[300] = 301\n" in out


def test_running_to_the_end_gives_the_result_of_a_plain_run(saxpy):
    result = debug(saxpy, "stepi 3", "reverse-stepi", "block 9", "block 2", "continue")
    assert "Running to the start of block (9,0,0)" in result.stdout
    assert "Going back to the start of block (2,0,0)" in result.stdout
    assert "y matches" in result.stdout


def test_a_watchpoint_finds_the_writer_from_the_end(saxpy):
    out = debug(saxpy, "catch end", "run", "p y[70]", "watch y[70]", "rc", "x/2 &y[70]").stdout
    assert "y[70] = 176\n" in out
    assert "y[70] changes from 1 to 176\nwritten by block (0,0,0), thread (70,0,0)" in out
    assert re.search(r"=> 47 +st.global.f32 \[%rd7\], %f4;\n0x\w+: +1 +1\n", out)


def test_masks_show_a_warp_that_has_parted(saxpy):
    launch = ("saxpy.ptx", "--block", "32", "5", "2", "x=f32:8", "y=f32:8")
    out = debug(saxpy, "advance 39", "info masks", "p/x %r5", on=launch).stdout
    assert "* 0x0000001f  #####... ........ ........ ........  at saxpy.ptx:39" in out
    assert "  0xffffffe0  .....### ######## ######## ########  at saxpy.ptx:50: ret;" in out
    assert "0x1f\n" in out


def test_ignore_tbreak_and_disable(saxpy):
    out = debug(saxpy, "b 46", "ignore 1 9", "c", "disable", "tbreak 50", "c", "i b", "c").stdout
    assert "[block (1,0,0), thread (32,0,0)" in out
    assert "1  break saxpy.ptx:46  (disabled, 10 hits)\ny" in out


def test_a_script_may_have_crlf_and_comments_and_ends_at_an_error(saxpy):
    saxpy.write("steps.gdb", "\ufeff# steps\r\n\r\n\techo one\r\nprint nothing\r\necho two\r\n")
    result = saxpy.vgpu("debug", "saxpy.ptx", "--batch", "-x", "steps.gdb", status=2)
    assert "one\n" in result.stdout and "two" not in result.stdout
    assert "steps.gdb:4: nothing is called 'nothing'" in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("contine", "did you mean 'continue'"),
        ("reverse", "It could be reverse-continue"),
        ("warp 8", "there is no warp 8"),
        ("thread 0,1", "there is no thread (0,1,0)"),
        ("break 45 if", "expected a condition"),
        ("delete 4", "there is no breakpoint 4"),
        ("watch %r1", "is not in memory"),
        ("x/4z x", "'z' is none of"),
        ("up", "there is no frame 1"),
        ("source loop.gdb", "nested more than 16 deep"),
    ],
)
def test_a_bad_command_is_explained_and_the_session_goes_on(saxpy, command, message):
    saxpy.write("loop.gdb", "source loop.gdb\n")
    result = debug(saxpy, command, "echo alive", status=2)
    assert message in result.stderr
    assert result.stdout.endswith("alive\n")


def test_a_missing_file_and_a_program_without_kernels_are_told(work):
    assert "none.ptx" in work.refusal("debug", "none.ptx")
    assert "without launching a kernel" in work.vgpu("debug", "--", "true").stderr


def test_variables_of_a_debug_build(program):
    out = program(
        "break 14 if i == 33 && j == 2", "run", "info locals", "info args",
        "print tile[1][2]", "print &tile[1][1]", "lanes i % 2", "whatis tile", "print pair.y * n",
    )  # fmt: skip
    for shown in ["i = 33\n", "j = 2\n", "total = 130.5\n", "pair = {x = 0.5, y = 7}\n"]:
        assert shown in out
    assert re.search(r"out = 0x\w+ <allocation>\n", out)
    assert "tile[1][2] = 34\n&tile[1][1] = 0x484 <shared 'tile'+132>\n" in out
    assert "type = float[2][32]\npair.y * n = 21\n" in out


def test_parameters_are_known_before_the_first_instruction(program):
    assert "n = 3\npair = {x = 0.5, y = 7}\n" in program("info args")


def lines_in(out):
    return [int(line) for line in re.findall(r"^(\d+)\t", out, re.MULTILINE)]


def test_stepping_by_lines_into_over_and_out_of_calls(program):
    out = program("b 14", "r", "delete", "step", "bt", "up", "p j", "next", "finish", "n", "n")
    assert lines_in(out) == [7, 14, 4, 14, 5, 14, 13, 14]
    assert "#0  twice at sum.cu:4\n#1  sum at sum.cu:14\n" in out
    assert "j = 0\n" in out


def test_stepping_backwards_by_lines(program):
    out = program("advance 16", "rn", "rn", "p j", "n", "rs", "rs", "reverse-finish")
    assert lines_in(out) == [7, 16, 13, 14, 13, 14, 5, 14]
    assert "j = 2\n" in out


def test_barriers_show_who_is_missing(program):
    out = program("break 10 if i == 32", "run", "info barriers", "info warps")
    assert "Barrier 0 has 1 of 2 warps; arrived: warp 0; elsewhere: warp 1\n" in out
    assert "0  0xffffffff  waiting at sum.cu:11: bar.sync 0;" in out


def test_a_later_launch_stops_at_its_fault_and_prints_once(program):
    out = program("break greet", "run", "c", "rn", "rn", "c", "c", after=("--", "x"), status=3)
    assert "waits for a later launch" in out
    assert "Launch 1: greet<<<(1,1,1), (1,1,1)>>>\nBreakpoint 1, greet at sum.cu:19" in out
    assert out.count("[out-of-bounds]") == 2
    assert out.count("device 198.5\n") == 1
    assert out.index("device 198.5") < out.index("[out-of-bounds]")


def test_a_command_is_debugged_through_its_children_and_can_be_detached(work, program):
    script = f"{work.command} run {work.environment['XDG_CACHE_HOME']}/sum.cu; echo after"
    commands = ["break sum.cu:16 if blockIdx.x == 1", "run", "p ((float*)param_0)[0]", "detach"]
    out = debug(work, *commands, on=("--", "sh", "-c", script)).stdout
    assert out.endswith("[0] = 198.5\nafter\n")


def test_a_kernel_that_the_program_does_not_wait_for_can_be_debugged(work):
    work.write("late.cu", "__global__ void late(int n) {}\nint main() { late<<<1, 1>>>(7); }\n")
    assert "n = 7\n" in debug(work, "print n", "continue", on=("late.cu",)).stdout


def test_recursion_references_base_classes_and_a_failed_assertion(work):
    work.write(
        "deep.cu",
        """#include <cassert>
        namespace ns { __device__ int limit = 5; }
        struct Base { short id; };
        struct Node : Base { Node* next; };
        __device__ void descend(Node& node, int n) {
          int seen[2] = {n, -n};
          assert(seen[0] > 0);
          descend(node, seen[n & 1] * 0 + n - 1);
        }
        __global__ void deep(Node* node) {
          node->id = ns::limit; node->next = node; descend(*node, 2);
        }
        int main() { Node* node; cudaMalloc(&node, 16); deep<<<1, 1>>>(node); }
        """,
    )
    commands = ["run", "p node.next->id + ns::limit", "up 2", "p seen", "p n", "next"]
    result = debug(work, *commands, on=("deep.cu",), status=2)
    assert "descend at deep.cu:7" in result.stdout
    assert "ns::limit = 10\n" in result.stdout
    assert "seen = {2, -2}\n" in result.stdout
    assert "only the innermost call" in result.stderr
    assert "nothing runs past a fault" in result.stderr


def test_the_checkers_finding_stops_the_launch_and_fails_the_command(work):
    work.write_kernel(
        "racy", ".shared .u32 c; .reg .b32 %t; mov.u32 %t, %tid.x;\nst.shared.u32 [c], %t;"
    )
    result = debug(work, "run", on=("racy.ptx", "--block", "64", "--check"), status=1)
    assert "[race]" in result.stderr
    assert re.search(r"finding\.\n.*=> 6 +st.shared", result.stdout, re.DOTALL)


def test_malformed_debug_data_leaves_registers_usable(work):
    work.write_kernel("odd", ".reg .b32 %r; mov.u32 %r, 5;")
    text = (work / "odd.ptx").read_text().replace("sm_90", "sm_90, debug")
    sections = ".section .debug_info { .b32 40 .b8 2, 0, 255, 1 .b64 gone }"
    work.write("odd.ptx", text + sections)
    out = debug(work, "si", "info locals", "print %r", on=("odd.ptx",)).stdout
    assert "None.\n%r = 5 in lane 0\n" in out


class Terminal:
    def __init__(self, work, *arguments):
        self.own, other = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", work.command, "debug", *arguments],
            cwd=work.folder,
            env=work.environment | {"TERM": "xterm"},
            stdin=other,
            stdout=other,
            stderr=other,
        )
        os.close(other)
        self.seen = ""

    def expect(self, text):
        deadline = time.monotonic() + 60
        while text not in self.seen:
            assert select.select([self.own], [], [], deadline - time.monotonic())[0], self.seen
            self.seen += os.read(self.own, 4096).decode(errors="replace")
        self.seen = self.seen.split(text, 1)[1]

    def type(self, keys):
        self.expect("(vgpu) ")
        # The editor takes the terminal over just after it has prompted.
        while termios.tcgetattr(self.own)[3] & termios.ICANON:
            time.sleep(0.01)
        os.write(self.own, keys.encode())


def test_a_terminal_has_editing_history_completion_and_ctrl_c(work):
    work.write_kernel(
        "spin", ".reg .b32 %n;\nmov.u32 %n, 1;\nagain: add.u32 %n, %n, %n;\nbra again;"
    )
    terminal = Terminal(work, "spin.ptx")
    try:
        terminal.type("stepi\r")
        terminal.type("\r")
        terminal.expect("bra again")
        terminal.type("rint 20 + 1\x01p\r")
        terminal.expect("20 + 1 = 21")
        terminal.type("\x1b[A\x7f2\r")
        terminal.expect("20 + 2 = 22")
        terminal.type("info reg\t\r")
        terminal.expect("0x2")
        terminal.type("dropped")
        terminal.expect("dropped")
        os.write(terminal.own, b"\x03")
        terminal.type("continue\r")
        terminal.expect("continue\r\n")
        time.sleep(0.5)  # Nothing shows when the line has been taken.
        os.write(terminal.own, b"\x03")
        terminal.expect("Interrupted.")
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0
    finally:
        terminal.process.kill()
        os.close(terminal.own)
