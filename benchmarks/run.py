"""Reruns every table, by the command under it. After a stop or a failure, it carries on."""

import argparse
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[1]
FINISHED = ROOT / "build" / "finished_tables"  # holds an empty file for each
# These read the wall clock or fill the memory, so nothing may run beside them.
ALONE = (
    "annealing",
    "best_known",
    "calls",
    "generated",
    "potts_scale",
    "potts_speed",
    "speed",
    "threads",
)


def rerun(data: Path, table: Path) -> None:
    ((script, name),) = re.findall(r"`python (\S+) (\w+) --data", table.read_text("utf-8"))
    start = time.perf_counter()
    failed = subprocess.run([sys.executable, ROOT / script, name, "--data", data]).returncode
    print(f"== {name} {'failed' if failed else 'done'}: {time.perf_counter() - start:.0f} s")
    if not failed:
        (FINISHED / name).touch()


def unfinished() -> list[Path]:
    tables = sorted(ROOT.glob("doc/results/*.md"))
    return [table for table in tables if not (FINISHED / table.stem).exists()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see doc/results.md")
    parser.add_argument("--jobs", type=int, default=1, help="tables to run side by side")
    parser.add_argument("--restart", action="store_true", help="forget the finished tables")
    arguments = parser.parse_args()
    FINISHED.mkdir(parents=True, exist_ok=True)
    if arguments.restart:
        for mark in FINISHED.iterdir():
            mark.unlink()
    shared = [table for table in unfinished() if table.stem not in ALONE]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(partial(rerun, arguments.data), shared))
    for table in unfinished():
        if table.stem in ALONE:
            rerun(arguments.data, table)
    failed = [table.stem for table in unfinished()]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
