"""Reruns every table, by the command under it. After a stop or a failure, it carries on."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LEDGER = ROOT / "build" / "finished_tables.txt"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see doc/results.md")
    parser.add_argument("--restart", action="store_true", help="forget the finished tables")
    arguments = parser.parse_args()
    LEDGER.parent.mkdir(exist_ok=True)
    finished = LEDGER.read_text().split() if LEDGER.exists() and not arguments.restart else []
    failed = []
    for table in sorted(ROOT.glob("doc/results/*.md")):
        LEDGER.write_text("\n".join(finished))
        ((script, name),) = re.findall(r"`python (\S+) (\w+) --data", table.read_text("utf-8"))
        if name not in finished:
            print(f"== {name}", flush=True)
            done = subprocess.run([sys.executable, ROOT / script, name, "--data", arguments.data])
            (failed if done.returncode else finished).append(name)
    LEDGER.write_text("\n".join(finished))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)
