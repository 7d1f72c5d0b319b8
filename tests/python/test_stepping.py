import gc
import os
import signal
import threading
import weakref

import numpy as np
import pytest

import vgpu

SPLIT = """setp.lt.u32 %p, %r0, 8;
@%p bra joined;
cvt.rn.f32.u32 %f0, %r0;
joined: bar.sync 3;"""


def test_events_carry_masks_and_values(device, make_kernel):
    instructions, branches, barriers = [], [], []
    kernel = make_kernel(SPLIT)
    with device.subscribe(
        instruction=instructions.append, branch=branches.append, barrier=barriers.append
    ):
        kernel.launch(block=32)
    kernel.launch(block=32)

    [branch] = branches
    assert (branch.taken, branch.divergent, branch.location.ptx_line) == (0xFF, True, 8)
    assert {event.barrier for event in barriers} == {3}
    [cvt] = [event for event in instructions if event.location.opcode.startswith("cvt")]
    assert cvt.mask == 0xFFFFFF00
    assert cvt.results[0].values.dtype == np.float32
    assert cvt.results[0].values[8:].tolist() == list(range(8, 32))
    assert "ptx_line=9" in repr(cvt)


def test_memory_events_have_addresses_and_values(device, saxpy):
    events = []
    x, y = device.upload(np.arange(32, dtype=np.float32)), device.zeros(32)
    with device.subscribe(memory=events.append):
        saxpy.launch(32, 2, x, y, block=32)
    [store] = [event for event in events if event.access == vgpu.AccessKind.STORE]
    assert (store.addresses - y.address).tolist() == list(range(0, 128, 4))
    assert store.values[0].astype(np.uint32).view(np.float32).tolist() == list(range(0, 64, 2))
    assert store.previous.shape == (0, 32)


def test_a_handler_may_return_anything(python, root):
    code = f"""if True:
        import vgpu
        device = vgpu.Device()
        saxpy = device.load_file("{root}/samples/saxpy/saxpy.ptx").kernel("saxpy")
        x = device.zeros(64)
        with device.subscribe(memory=lambda event: event.values, instruction=lambda event: [event]):
            saxpy.launch(64, 2, x, x, block=64)
        print("done")"""
    assert python("-X", "dev", "-c", code) == "done\n"


def test_a_tool_whose_methods_listen_to_its_own_device_is_freed(make_kernel):
    class Tool:
        def __init__(self):
            self.heard = 0
            self.device = vgpu.Device(output=self.listen, on_finding=self.listen)
            self.device.subscribe(instruction=self.listen)
            self.paused = make_kernel("", on=self.device).start()

        def listen(self, _):
            self.heard += 1

    tool = Tool()
    gc.collect()
    tool.paused.step()
    assert tool.heard == 1
    device = weakref.ref(tool.device)
    del tool
    gc.collect()
    assert device() is None


def test_a_handlers_exception_ends_the_launch(device, make_kernel):
    with device.subscribe(instruction=lambda event: 1 / 0), pytest.raises(ZeroDivisionError):
        make_kernel("").launch()


def test_a_handler_cannot_pull_the_launch_from_under_itself(device, make_kernel):
    subscription = device.subscribe(instruction=lambda event: subscription.close())
    with subscription, pytest.raises(vgpu.Error, match="while the device runs"):
        make_kernel("").launch()
    with device.subscribe(instruction=lambda event: paused.step()):
        paused = make_kernel("").start()
        with pytest.raises(vgpu.Error, match="is moving"):
            paused.step()


def test_a_paused_warp_steps_both_ways(make_kernel):
    paused = make_kernel(SPLIT).start(block=64)
    assert paused.stop.reason == vgpu.StopReason.START
    paused.step(1)
    assert paused.read_register("%r0", 1).values.tolist() == list(range(32, 64))
    for _ in range(3):
        paused.step()
    assert {group.mask for group in paused.state().groups} == {0xFF, 0xFFFFFF00}
    paused.step_back()
    assert paused.state(vgpu.WarpId(0)).mask == 0xFFFFFFFF
    assert paused.warps() == [vgpu.WarpId(0), vgpu.WarpId(1)]


def test_a_breakpoint_shows_shared_memory(make_kernel):
    paused = make_kernel(".shared .u32 cell; st.shared.u32 [cell], 42;\nbar.sync 0;").start()
    number = paused.add_breakpoint("8")
    stop = paused.resume()
    assert (stop.reason, stop.number) == (vgpu.StopReason.BREAKPOINT, number)
    assert np.frombuffer(paused.read_variable("cell"), np.uint32).tolist() == [42]


def test_a_paused_launch_keeps_its_buffers_and_updates_its_arrays(device, saxpy):
    y = np.ones(4, np.float32)
    x = device.upload(np.full(4, 3, np.float32))
    paused, address = saxpy.start(4, 2, x, y, block=4), x.address
    del x
    assert paused.read_memory("global", address, 4) == np.float32(3).tobytes()
    paused.finish()
    assert y.tolist() == [7] * 4


def test_ctrl_c_leaves_a_paused_launch_usable(make_kernel):
    paused = make_kernel("again: bra again;").start()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        paused.resume()
    assert paused.state().groups[0].location.opcode == "bra"


@pytest.mark.parametrize(
    "ending",
    [
        "paused = kernel.start(); paused.step()",
        "in_background(kernel.launch)",
        "in_background(kernel.start().resume)",
        "paused = kernel.start(); os.fork() and os.wait()[1] and sys.exit(1)",
    ],
)
def test_python_exits_while_a_launch_is_under_way(python, ending):
    code = f"""if True:
        import os, sys, threading, vgpu
        device, started = vgpu.Device(), threading.Event()
        kernel = device.load(".entry k() {{ again: bra again; }}").kernel("k")
        device.subscribe(instruction=lambda event: started.set())
        def in_background(work):
            threading.Thread(target=work, daemon=True).start()
            started.wait()
        {ending}
        print("ends")"""
    assert python("-c", code).endswith("ends\n")
