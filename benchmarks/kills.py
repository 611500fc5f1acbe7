"""Kill `anyview reconstruct` at a random moment, resume it, and compare with an uninterrupted run.

    python benchmarks/kills.py PHOTO [PHOTO ...]

Each trial starts from an empty folder, and SIGKILL reaches the command and its workers together.
"""

import argparse
import os
import random
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

contents = runpy.run_path(str(Path(__file__).parents[1] / "tests/results.py"))["contents"]


def start(photos: Path, out: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "anyview", "reconstruct", photos, "--out", out, "--reproducible"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, process_group=0)


def finish(photos: Path, out: Path) -> dict:
    run = start(photos, out)
    errors = run.communicate()[1]
    if run.returncode:
        raise RuntimeError(errors.decode())
    return contents(out) | {"report.html": (out / "report.html").read_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    rng, outcomes = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder:
        photos, out = Path(folder, "photos"), Path(folder, "out")
        photos.mkdir()
        for path in args.photos:
            shutil.copy(path, photos)
        began = time.time()
        expected = finish(photos, out)
        # Before the first image is described there is nothing to harm.
        first = min(path.stat().st_mtime for path in out.glob("cache/features/*/*")) - began
        last = time.time() - began
        while len(outcomes) < args.kills:
            shutil.rmtree(out)
            run, moment = start(photos, out), rng.uniform(first, last)
            try:
                run.communicate(timeout=moment)
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, signal.SIGKILL)
                done = run.communicate()[1].decode().splitlines()[-1:]
                outcomes.append(finish(photos, out) == expected)
                print(f"Killed at {moment:.1f} s, after {done}: same is {outcomes[-1]}", flush=True)
    print(f"{sum(outcomes)} of {len(outcomes)} resumed runs give the uninterrupted result")


if __name__ == "__main__":
    main()
