"""Grades students' kernels for results and races: python autograde.py submissions/*.cu

The task: `reverse(int n, int* values)` reverses n numbers in place, in one block of 256 threads.
"""

import sys

import numpy as np

import vgpu

SIZES = [1, 31, 100, 256]


def problems_of(submission: str) -> list[str]:
    findings: list[vgpu.Finding] = []
    # A device of its own keeps each student from the others, and from the grader's output.
    device = vgpu.Device(check=True, on_finding=findings.append, output=lambda text: None)
    problems = []
    try:
        kernel = device.load_file(submission).kernel("reverse")
        for size in SIZES:
            values = np.random.default_rng(size).integers(1000, size=size, dtype=np.int32)
            expected = values[::-1].copy()
            kernel.launch(size, values, block=256, timeout=10)
            if not np.array_equal(values, expected):
                problems.append(f"wrong result for n = {size}")
    except (vgpu.Error, TypeError) as error:
        problems.append(str(error).splitlines()[0])
    return problems + [
        f"line {each.site.source_line}: {each.kind}: {each.message}" for each in findings
    ]


def main(submissions: list[str]) -> int:
    failures = 0
    for submission in submissions:
        problems = problems_of(submission)
        print("FAIL" if problems else "pass", submission)
        for problem in problems:
            print("    ", problem)
        failures += bool(problems)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
