"""`vgpu run` on kernels, `vgpu info`, and the command line itself."""

import os
import pty
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

SPIN = "again: bra again;"


def run_saxpy(work, *words, **options):
    return work.vgpu("run", "saxpy.ptx", "--block", "4", *words, **options)


def test_a_bare_module_uses_the_launch_file_beside_it(saxpy):
    assert saxpy.vgpu("run", "saxpy.ptx").stdout == (
        "y: f32[4096] = [1, 3.5, 6, ..., 10233.5, 10236, 10238.5]\ny matches saxpy.y.npy\n"
    )


def test_a_result_that_differs_is_status_1(saxpy):
    golden = np.load(saxpy / "saxpy.y.npy")
    golden[7] = 0
    np.save(saxpy / "saxpy.y.npy", golden)
    assert "y[7] is 18.5, expected 0" in saxpy.vgpu("run", "saxpy.vgpu.json", status=1).stderr


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("f32:4:iota", "[10, 8, 6, 4]"),
        ("f32:4:iota:1.5", "[7, 5, 3, 1]"),
        ("f32:4:fill:-1", "[12, 12, 12, 12]"),
        ("x=f32:1,2,inf,0.25", "[8, 6, -inf, 9.5]"),
        ("f32:4:random:3:3:7", "[4, 4, 4, 4]"),
        ("x.npy", "[8, 6, 4, 2]"),
        ("x=f32:@x.bin", "[8, 6, 4, 2]"),
    ],
)
def test_buffers_typed_in_a_shell(saxpy, x, y):
    values = np.array([1, 2, 3, 4], "f4")
    np.save(saxpy / "x.npy", values)
    values.tofile(saxpy / "x.bin")
    assert run_saxpy(saxpy, "4", "-2", x, "y=f32:4:fill:10").stdout == f"y: f32[4] = {y}\n"


def test_a_buffer_can_be_passed_twice(saxpy):
    assert run_saxpy(saxpy, "0x2", "-.5", "v=f32:2,4", "v").stdout == "v: f32[2] = [1, 2]\n"


def test_a_fraction_for_plain_bits_is_a_float(work):
    body = """.reg .b32 v; .reg .b64 p; ld.param.b32 v, [value]; ld.param.b64 p, [out];
              st.global.b32 [p], v;"""
    work.write_kernel("store", body, ".param .b32 value, .param .b64 out")
    assert "[2.5]" in work.vgpu("run", "store.ptx", "2.5", "f32:1").stdout
    assert "[2]" in work.vgpu("run", "store.ptx", "2:f32", "f32:1").stdout
    assert "[-2]" in work.vgpu("run", "store.ptx", "-2", "s32:1").stdout


def test_buffers_are_saved_and_printed_whole(saxpy):
    saves = ["--save", "y=out.npy", "--save", "y=out.bin"]
    printed = saxpy.vgpu("run", *saves, "--print", "x", "saxpy.vgpu.json").stdout
    assert (saxpy / "out.npy").read_bytes() == (saxpy / "saxpy.y.npy").read_bytes()
    assert (saxpy / "out.bin").read_bytes() == np.load(saxpy / "saxpy.y.npy").tobytes()
    assert printed.count(",") == 4095


def test_a_fault_names_its_place_and_saves_nothing(saxpy):
    errors = run_saxpy(saxpy, "4", "1", "x=f32:3", "y=f32:4", "--save", "y=y.npy", status=1).stderr
    for fact in ("saxpy.ptx:", "'saxpy'", "thread (3,0,0)", "'x'"):
        assert fact in errors
    assert not (saxpy / "y.npy").exists()


def test_a_file_that_cannot_be_written_whole_stays_as_it_was(saxpy):
    saxpy.write("y.npy", "before")
    before = sorted(os.listdir(saxpy.folder))
    script = 'trap "" XFSZ; ulimit -f 4; exec "$0" run saxpy.ptx --save y=y.npy'
    assert "cannot write 'y.npy'" in saxpy.run("sh", "-c", script, saxpy.command, status=2).stderr
    assert (saxpy / "y.npy").read_text() == "before"
    assert sorted(os.listdir(saxpy.folder)) == before


def test_the_suggested_command_runs(saxpy):
    (saxpy / "saxpy.vgpu.json").unlink()
    message = saxpy.refusal("run", "saxpy.ptx")
    assert "saxpy(u32, f32, u64, u64)" in message
    assert (
        "arg4: f32[1024] = [0, 2, 4,"
        in saxpy.vgpu(*shlex.split(message.splitlines()[-1])[1:]).stdout
    )


def test_a_kernel_with_no_parameters_runs_bare(work):
    work.write_kernel("stop", "trap;")
    assert "trap" in work.vgpu("run", "stop.ptx", status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", "did you mean 'run'?"),
        ("run", "name a launch file"),
        ("run absent.ptx", "absent.ptx"),
        ("run /dev/null", "it is a device"),
        ("run saxpy.ptx --gird 4", "did you mean '--grid'?"),
        ("run saxpy.ptx --timeout soon", "--timeout"),
        ("run saxpy.ptx --timeout nan", "--timeout"),
        ("run saxpy.ptx --device voodoo", "the choices are"),
        ("run saxpy.ptx --save z=z.npy", "no buffer is named 'z'"),
        ("run saxpy.ptx --save y=absent/y.npy", "cannot write 'absent/y.npy'"),
        ("run saxpy.vgpu.json --grid 2", "describes its own launches"),
        ("run saxpy.ptx --kernel saxby", "'saxpy'"),
        ("run saxpy.ptx 1 2", "takes 4 arguments, but has been given 2"),
        ("run saxpy.ptx --grid 0 1 2 f32:1 f32:1", "--grid takes 1 to 3 positive numbers"),
        ("run saxpy.ptx --block 64,64 1 2 f32:1 f32:1", "1024"),
        ("run saxpy.ptx 1.5 2 f32:1 f32:1", "argument 1 ('1.5'): 1.5 is not a whole number"),
        ("run saxpy.ptx f32:1 2 f32:1 f32:1", "argument 1 is a buffer's address (8 bytes)"),
        (
            "run saxpy.ptx 1 2:s32 f32:1 f32:1",
            "argument 2 is s32 (4 bytes), but the parameter is f32",
        ),
        ("run saxpy.ptx 1 2 f32:1:ones f32:1", "after the count comes"),
        ("run saxpy.ptx 1 2 x=f32:1 x=f32:1", "there is a buffer 'x' already"),
        ("run saxpy.ptx 1 2 f32:999999999999 f32:1", "buffer 'arg3'"),
    ],
)
def test_bad_usage_is_status_2_with_the_cause(saxpy, words, message):
    assert message in saxpy.refusal(*words.split())


def test_a_timeout_says_where_the_threads_were(work):
    work.write_kernel("spin", SPIN)
    errors = work.vgpu("run", "spin.ptx", "--timeout", "0.2", status=1).stderr
    assert "timed out after 0.2 s" in errors
    assert "spin.ptx:5" in errors


def test_a_timeout_counts_short_launches_too(work):
    launch_file = work.write_kernel("brief")
    launch_file["launches"][0]["repeat"] = 4_000_000_000
    work.write("brief.vgpu.json", launch_file)
    assert "timed out" in work.vgpu("run", "brief.ptx", "--timeout", "0.1", status=1).stderr


def catches_interrupts(process):
    caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(caught, 16) >> (signal.SIGINT - 1) & 1


def test_an_interrupt_stops_the_run(work):
    work.write_kernel("spin", SPIN)
    with work.start("run", "spin.ptx", "--timeout", "60") as process:
        while process.poll() is None and not catches_interrupts(process):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.stderr.read()
    assert process.returncode == 130


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_progress_and_colour(work, env, coloured):
    work.write_kernel("spin", SPIN)
    screen, terminal = pty.openpty()
    subprocess.run(
        [work.command, "run", work / "spin.ptx", "--timeout", "2"],
        stderr=terminal,
        env={"TERM": "xterm"} | env,
    )
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert "spin: 0% done after" in shown
    assert ("\x1b[1;" in shown) == coloured


def test_info_lists_kernels_parameters_and_memory(work):
    work.add_sample("reduce")
    listing = work.vgpu("info", "reduce.cu").stdout
    assert "kernel reduce(int, int const*, int*)" in listing
    assert listing.count("parameter u") == 3
    assert "128 bytes shared" in listing


@pytest.mark.parametrize("command", ["", "run", "exec", "test", "info", "init", "doctor"])
def test_help_has_examples(work, command):
    assert f"  vgpu {command}" in work.vgpu(*command.split(), "--help").stdout.split("Example")[1]


def test_version(work):
    assert work.vgpu("--version").stdout.startswith("vgpu 0.")


def test_a_diagnostic_passes_no_control_character_to_the_terminal(work):
    work.write("k.ptx", '.file 1 "\x1b[2J.cu"\n.entry k() {\n.loc 1 3 1\ntrap; /*\x07*/ }')
    message = work.vgpu("run", "k.ptx", status=1).stderr
    assert "compiled from ?[2J.cu:3" in message and "/*?*/" in message
