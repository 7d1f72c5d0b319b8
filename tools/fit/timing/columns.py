"""Joins the cases that patterns.cu printed with Nsight Compute's counts, as one small table."""

import csv
import sys
from pathlib import Path


def main() -> None:
    cases, counters = (Path(path).read_text().splitlines() for path in sys.argv[1:])
    _units, *rows = csv.DictReader(line for line in counters if line.startswith('"'))
    metrics = [name for name in rows[0] if name.endswith(".sum") and name.startswith(("l1", "sm"))]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["access", *metrics])
    accesses = (line.split()[1] for line in cases if line.startswith("case "))
    for access, row in zip(accesses, rows, strict=True):
        table.writerow([access, *(row[name] for name in metrics)])


if __name__ == "__main__":
    main()
