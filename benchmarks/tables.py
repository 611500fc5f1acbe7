"""Make every table of the manual, from one folder of data. benchmarks/README.md gives that folder's layout.

    python benchmarks/tables.py DATA WORK [--only NAME ...]

Each benchmark's figures go to WORK/NAME.md, and its progress to WORK/NAME.log. Run it again to resume: a
benchmark that has its file is skipped. After a change to the code, use a new WORK.
"""

import argparse
import shlex
import subprocess
import sys
import time
from pathlib import Path

SCENES = "{data}/pairs/scenes"
# The quick ones come first, and those that train networks last.
COMMANDS = {
    "pairs": "pairs.py {data}/pairs",
    "speed": "speed.py {data}/pairs",
    "memory": f"memory.py {SCENES}/fountain-P11-0002.jpg {SCENES}/fountain-P11-0005.jpg",
    "invariance": "invariance.py {data}/pairs",
    "dense": "dense.py {data}/pairs",
    "dense-memory": f"dense_memory.py {SCENES}/fountain-P11-0002.jpg {SCENES}/fountain-P11-0003.jpg",
    "false-links": "false_links.py {data}/photos",
    "verification": "verification.py {data}/photos {work}/verification",
    "registration": "registration.py {data}",
    "joining": "scorers/jobs.py tiles circles stacks --data {data}/real",
    "surveys": f"surveys.py {SCENES} {{data}}/survey",
    "maps": f"maps.py {SCENES} {{data}}/survey",
    "placing": f"placing.py {SCENES} {{data}}/photos",
    "scale": "scale.py {data}/photos --counts 60 120",
    "close-ups": f"scenes.py {SCENES} {{data}}/photos",
    "retrieval": f"retrieval.py {SCENES} {{data}}/photos",
    "kills": "kills.py --kills 4 " + " ".join(f"{SCENES}/fountain-P11-000{n}.jpg" for n in range(4)),
    "people": "scorers/jobs.py people night gym --data {data}/real --out {work}/people",
    "action-speed": "action_speed.py {work}/people/gym/gym {data}/footage/room.mp4 "
    "--start 28 --centre 0.6 --minutes 1",
    "action-search": "action_search.py {data} {work}/actions",
    "action-footage": "action_footage.py {data} {work}/actions",
    "action-accuracy": "action_accuracy.py {data} {work}/actions",
    "camera-layer": "camera_layer.py {data} --out {work}/camera-layer",
    "family": "family.py {data}/photos {data}/pairs --out {work}/family",
}


def make_table(name: str, data: Path, work: Path) -> bool:
    """Run one benchmark, and tell whether it finished."""
    script, *arguments = (word.format(data=data, work=work) for word in COMMANDS[name].split())
    command = [sys.executable, str(Path(__file__).parent / script), *arguments]
    print(f"{name}: {shlex.join(command[1:])}", flush=True)
    start, log = time.perf_counter(), work / f"{name}.log"
    with log.open("w") as progress:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=progress)
    print(done.stdout.decode(), end="")
    if done.returncode:
        print(f"{name} failed; see {log}\n", flush=True)
        return False
    (work / f"{name}.md").write_bytes(done.stdout)
    print(f"{name} took {(time.perf_counter() - start) / 60:.1f} minutes\n", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=list(COMMANDS), choices=COMMANDS, metavar="NAME")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    missing = [name for name in args.only if not (args.work / f"{name}.md").exists()]
    if failed := [name for name in missing if not make_table(name, args.data, args.work)]:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
