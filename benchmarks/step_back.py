"""What a step backwards costs in `vgpu debug`, after a kernel has run for a second.

python benchmarks/step_back.py [SECONDS]
"""

import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(__file__).resolve().parents[1] / "build/bin/vgpu"
STEPS = 20

SOURCE = """
extern "C" __global__ void churn(float* data, unsigned mask, int rounds) {
  __shared__ float tile[1024];
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < rounds; ++round, at += blockDim.x) {
    tile[threadIdx.x] = data[at & mask];
    __syncthreads();
    data[at & mask] = tile[threadIdx.x ^ 1] * 0.5f + 1;
    __syncthreads();
  }
}
"""

# Blocks, threads, words of memory and rounds. None of them ends by itself in time.
CASES = {
    "many short blocks, 256 MB": (2**30, 256, 2**26, 1),
    "one block of 1024 threads, 4 MB": (1, 1024, 2**20, 2**30),
    "one warp, 4 KB": (1, 32, 2**10, 2**30),
}


def seconds_for(debugger: subprocess.Popen[str], command: str, stop_after: float = 0) -> float:
    assert debugger.stdin and debugger.stdout
    start = time.perf_counter()
    print(command, "echo done", sep="\n", file=debugger.stdin, flush=True)
    if stop_after:
        time.sleep(stop_after)
        debugger.send_signal(signal.SIGINT)
    if "done\n" not in debugger.stdout:
        sys.exit(f"the debugger ended during '{command}'")
    return time.perf_counter() - start


def measure(source: Path, name: str, length: float) -> None:
    blocks, threads, words, rounds = CASES[name]
    shape = ["--grid", str(blocks), "--block", str(threads)]
    arguments = [f"data=f32:{words}", str(words - 1), str(rounds)]
    with subprocess.Popen(
        [COMMAND, "debug", source, *shape, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as debugger:
        seconds_for(debugger, "info launch")
        run = seconds_for(debugger, "continue", stop_after=length)
        seconds_for(debugger, "next 4")
        for command in ("reverse-stepi", "reverse-next"):
            seconds_for(debugger, "next")
            times = [seconds_for(debugger, command) for _ in range(STEPS)]
            print(
                f"{name:32} {command:14} median {statistics.median(times) * 1e3:5.1f} ms,"
                f" worst {max(times) * 1e3:5.1f} ms = {max(times) / run:.3f} of the run"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "churn.cu")
        path.write_text(SOURCE)
        for case in CASES:
            measure(path, case, float(sys.argv[1]) if len(sys.argv) > 1 else 1)
