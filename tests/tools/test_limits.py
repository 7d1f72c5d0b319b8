"""The limits of docs/limits.md on a small host, and writes that are cut short."""

import os
import struct

import numpy as np
import pytest

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def limited(work, limit, *arguments, status=0):
    """Runs vgpu under `ulimit` with those options, and returns what it says."""
    script = f'ulimit -c 0; ulimit {limit}; exec "$0" "$@"'
    command = ("sh", "-c", script, work.command, *arguments)
    return work.run(*command, status=status, env={"VGPU_THREADS": "2"}).stderr


def run_on_small_host(work, *arguments, status=0):
    return limited(work, "-v 2000000", "run", *arguments, status=status)


@pytest.mark.parametrize("megabytes", [600, 1350, 5200, 20550])
def test_a_kernel_runs_under_a_limit_on_address_space(saxpy, megabytes):
    # Some of these are just above a size that the device would like to reserve.
    limited(saxpy, f"-v {megabytes * 1024}", "run", "saxpy.ptx")


def test_a_fatbin_that_claims_100_gb_is_refused(work):
    ptx, zstd, payload = 1, 0x8000, bytes(64)
    entry = struct.pack(
        "<HHIQIIIIQQQQ", ptx, 0x101, 64, 64, 64, 0, 0x90000, 90, 0, zstd, 0, 100 * 10**9
    )
    (work / "k.fatbin").write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 128) + entry + payload)
    assert "100000000000" in run_on_small_host(work, "k.fatbin", status=2)


def test_a_module_of_3_gb_is_refused_before_it_is_read(work):
    with (work / "k.ptx").open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    assert "the limit is 2048 MiB" in limited(work, "-v 6000000", "run", "k.ptx", status=2)


def test_registers_cost_nothing_until_they_are_used(work):
    work.write_kernel("k", ".reg .b32 %r<2000000000>; mov.b32 %r1999999999, 1;")
    run_on_small_host(work, "k.ptx")


def test_endless_recursion_overflows_the_stack(work):
    work.write("k.ptx", HEADER + ".func f() { call f; call f; ret; } .entry k() { call f; }")
    message = run_on_small_host(work, "k.ptx", "--block", "1024", status=1)
    assert "[stack-overflow]" in message


def test_a_buffer_that_the_host_cannot_hold_is_refused(work):
    work.write_kernel("k", parameters=".param .u64 p")
    assert "buffer 'x'" in run_on_small_host(work, "k.ptx", "x=u8:70000000000", status=2)


def test_loops_nest_500_deep(work):
    def write_loops(depth):
        heads = "".join(f"L{n}: mov.u32 %r, %clock;\n" for n in range(depth))
        tails = "".join(f"@%p bra L{n};\n" for n in reversed(range(depth)))
        start = ".reg .b32 %r; .reg .pred %p; mov.u32 %r, %tid.x; setp.ne.u32 %p, %r, 0;"
        work.write_kernel("k", f"{start} {{ {heads}{tails} }} {{ {heads}{tails} }}")

    write_loops(500)
    run_on_small_host(work, "k.ptx")
    write_loops(501)
    assert "its loops nest more than 500 deep" in run_on_small_host(work, "k.ptx", status=2)


def test_thousands_of_registers_live_across_thousands_of_branches_are_refused(work):
    count = 5000
    start = f".reg .b32 %r<{count}>; .reg .pred %p; .shared .u32 s;"
    loads = "".join(f"ld.volatile.shared.u32 %r{n}, [s];\n" for n in range(count))
    branches = "".join(f"@%p bra L{n}; membar.cta; L{n}:\n" for n in range(count))
    stores = "".join(f"st.volatile.shared.u32 [s], %r{n};\n" for n in range(count))
    work.write_kernel("k", f"{start}{loads} setp.eq.u32 %p, %r0, 0; {branches}{stores}")
    assert "[too-complex]" in run_on_small_host(work, "k.ptx", status=2)


@pytest.fixture
def golden(saxpy):
    """A golden file that `--update` would write again."""
    path = saxpy / "saxpy.y.npy"
    np.save(path, np.zeros(4096, "f4"))
    return path


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_update_that_is_killed_while_it_writes_keeps_the_golden_file(saxpy, golden):
    before = golden.read_bytes()
    said = limited(saxpy, "-f 8", "test", "--update", status=1)
    assert golden.read_bytes() == before, said
    assert "1 updated" in saxpy.vgpu("test", "--update").stdout


def test_an_update_that_runs_out_of_room_changes_nothing(saxpy, golden):
    before = contents_of(saxpy.folder)
    # With the signal ignored, a write past the limit fails as it does on a full disk.
    script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" test --update"
    said = saxpy.run("sh", "-c", script, saxpy.command, status=2).stdout
    assert "cannot write 'saxpy.y.npy': File too large" in said
    assert contents_of(saxpy.folder) == before


def test_an_update_in_a_read_only_folder_changes_nothing(saxpy, golden):
    before = contents_of(saxpy.folder)
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    saxpy.folder.chmod(0o555)
    said = saxpy.run(*as_a_user, saxpy.command, "test", "--update", status=2).stdout
    saxpy.folder.chmod(0o755)
    assert "cannot write 'saxpy.y.npy': Permission denied" in said
    assert contents_of(saxpy.folder) == before


def test_an_update_keeps_a_private_file_private(saxpy, golden):
    golden.chmod(0o600)
    assert "1 updated" in saxpy.vgpu("test", "--update").stdout
    assert golden.stat().st_mode & 0o777 == 0o600
