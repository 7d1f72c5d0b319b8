import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vgpu

FOREVER = "again: bra again;"
RACE = ".shared .u32 cell; st.shared.u32 [cell], %r0;"


def test_arrays_go_in_and_come_back(saxpy):
    x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    saxpy.launch(1000, 2.5, x, y, grid=4, block=256)
    assert np.array_equal(y, 2.5 * x + 1)


def test_buffers_stay_on_the_device_between_launches(device, saxpy):
    x, y = device.upload(np.ones((2, 3), np.float32)), device.zeros((2, 3))
    for _ in range(3):
        saxpy.launch(6, 2, x, y, grid=np.array([1, 1]), block=(6,))
    assert y.read().tolist() == np.asarray(y).tolist() == [[6] * 3] * 2
    y.write(0)
    saxpy.launch(1, 1, x, y.address + 4)
    assert y.read().tolist() == [[0, 1, 0], [0, 0, 0]]


def test_strided_big_endian_and_empty_arrays_keep_their_meaning(saxpy):
    x, y = np.array([1, 2, 3], ">f4"), np.zeros(6, np.float32)
    saxpy.launch(3, 1, x, y[::-2], block=3)
    saxpy.launch(0, 1, np.zeros(0, np.float32), None)
    assert y.tolist() == [0, 3, 0, 2, 0, 1]


def test_an_array_passed_twice_is_one_buffer(saxpy):
    y = np.array([2], np.float32)
    saxpy.launch(1, 3, y, y)
    assert y[0] == 8


def test_a_write_that_would_be_lost_is_refused(saxpy):
    y = np.ones(4, np.float32)
    with pytest.raises(ValueError, match="argument 3 and argument 4 overlap"):
        saxpy.launch(1, 1, y[1:], y[:-1])
    frozen = np.broadcast_to(np.float32(1), 4)
    saxpy.launch(1, 1, frozen, y)
    with pytest.raises(ValueError, match="wrote to argument 4"):
        saxpy.launch(1, 1, y, frozen)


@pytest.mark.parametrize(
    "declaration, value, bits",
    [
        (".u32 v", -1, 0xFFFFFFFF),
        (".u32 v", np.int64(7), 7),
        (".u32 v", True, 1),
        (".f32 v", 1, 0x3F800000),
        (".f32 v", np.float64(-2), 0xC0000000),
        (".b32 v", 1.0, 0x3F800000),
        (".align 4 .b8 v[4]", b"\1\2\3\4", 0x04030201),
        (".align 4 .b8 v[4]", np.array([(1, 2)], "u2,u2")[0], 0x00020001),
    ],
)
def test_a_value_takes_the_type_of_its_parameter(make_kernel, declaration, value, bits):
    body = "ld.param.u64 %rd0, [out]; ld.param.b32 %r1, [v]; st.global.u32 [%rd0], %r1;"
    out = np.zeros(1, np.uint32)
    make_kernel(body, f".param .u64 out, .param {declaration}").launch(out, value)
    assert out[0] == bits


@pytest.mark.parametrize(
    "arguments, options, message",
    [
        ((1, 1), {}, r"takes \(u32, f32, u64, u64\), but got 2"),
        ((1.5, 1, None, None), {}, "argument 1 is a float, but the parameter is a .u32"),
        ((2**32, 1, None, None), {}, "does not fit a .u32"),
        ((1, np.ones(1), None, None), {}, "argument 2 is a ndarray"),
        ((1, 1, [1.0], None), {}, "argument 3 is a list"),
        ((1, 1, np.array([None]), None), {}, "Python objects"),
        ((b"x", 1, None, None), {}, "has 1 bytes"),
        ((0, 1, None, None), {"grid": (1, -1)}, "grid is"),
        ((0, 1, None, None), {"block": 2048}, "2048"),
    ],
)
def test_a_bad_launch_is_refused_with_its_reason(saxpy, arguments, options, message):
    with pytest.raises((TypeError, ValueError, vgpu.Error), match=message):
        saxpy.launch(*arguments, **options)


def test_a_buffer_of_another_device_is_refused(saxpy):
    with pytest.raises(ValueError, match="another device"):
        saxpy.launch(1, 1, vgpu.Device().zeros(1), None)


def test_a_fault_names_its_thread_and_leaves_the_arrays_and_the_device_intact(saxpy):
    x, y = np.ones(4, np.float32), np.ones(8, np.float32)
    with pytest.raises(vgpu.Error, match="argument 3") as raised:
        saxpy.launch(8, 1, x, y, block=8)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.kind, error.code) == (vgpu.ErrorKind.FAULT, "out-of-bounds")
    assert error.site.thread == (4, 0, 0)
    saxpy.launch(1, 1, x, y)
    assert y.tolist() == [2] + [1] * 7


def test_cuda_source_has_variables_flags_and_printf(device, capsys):
    source = r"""#include <cstdio>
    __device__ int table[2];
    __global__ void fill() { table[1] = table[0] + STEP; printf("caf\xe9 %d\n", table[1]); }"""
    module = device.compile(source, "-DSTEP=2 -O2")
    table = module.variable("table", np.int32)
    table.write([40, 0])
    module.kernel("fill").launch()
    assert table.read().tolist() == [40, 42]
    assert capsys.readouterr().out == "caf\ufffd 42\n"


def test_the_compilers_errors_are_in_the_exception(device):
    with pytest.raises(vgpu.Error, match=r"mine\.cu\(2\).*missing") as raised:
        device.compile("\n__global__ void k() { missing(); }", name="mine.cu")
    assert raised.value.kind == vgpu.ErrorKind.INVALID_MODULE


def test_a_launch_stops_at_its_timeout(make_kernel):
    with pytest.raises(vgpu.Error) as raised:
        make_kernel(FOREVER).launch(timeout=0.01)
    assert raised.value.kind == vgpu.ErrorKind.STOPPED


def test_other_threads_run_during_a_launch_and_ctrl_c_ends_it(make_kernel):
    kernel = make_kernel(FOREVER)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        kernel.launch(grid=4)


def test_threads_share_a_device(saxpy):
    def scaled(factor):
        y = np.zeros(64, np.float32)
        saxpy.launch(64, factor, np.ones(64, np.float32), y, grid=2, block=32)
        return y.sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scaled, range(100))) == [64 * factor for factor in range(100)]


def test_findings_are_data_of_one_device(device, make_kernel):
    heard = []
    checked = vgpu.Device(check=True, on_finding=heard.append)
    kernel = make_kernel(RACE, on=checked)
    kernel.launch(block=64)
    [finding] = kernel.launch(block=64).findings
    assert (finding.kind, finding.space, finding.site.ptx_line) == ("race", "shared", 7)
    assert heard == checked.findings == [pickle.loads(pickle.dumps(finding))]
    assert device.findings == []


def test_a_result_has_its_own_profile_and_shows_the_report(make_kernel):
    def conflicts(stride):
        body = f""".shared .u32 tile[1024]; mov.u32 %r1, tile;
        mad.lo.u32 %r1, %r0, {4 * stride}, %r1; st.shared.u32 [%r1], %r0;"""
        return make_kernel(body, on=profiled).launch(block=32)

    profiled = vgpu.Device(profile=True)
    results = [conflicts(1), conflicts(32)]
    assert [each.profile["counters"]["shared_store_wavefronts"] for each in results] == [1, 32]
    assert "bank conflict" in profiled.report().summary()
    assert "<script" not in results[1]._repr_html_()
    assert "bank conflict" in results[1]._repr_html_()
    assert make_kernel("").launch()._repr_html_() is None


def test_a_forked_child_needs_a_device_of_its_own(python, root):
    code = f"""if True:
        import os, vgpu
        def load():
            return vgpu.Device().load_file("{root}/samples/saxpy/saxpy.ptx").kernel("saxpy")
        inherited = load()
        inherited.launch(0, 0, None, None, grid=10000)
        if os.fork():
            raise SystemExit(os.wait()[1] != 0)
        load().launch(0, 0, None, None, grid=10000)
        try:
            inherited.launch(0, 0, None, None)
        except vgpu.Error as error:
            print(error)"""
    assert "before the process forked" in python("-c", code)
