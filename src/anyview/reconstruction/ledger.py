"""The record of what `reconstruct` wrote into a folder, and from what. It outlives the cache."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from anyview.errors import AnyviewError
from anyview.storage import replacing, write_atomically

LEDGER = "reconstruction.json"
_FORMAT, _VERSION = "anyview-reconstruction", 1
_FIRST_RELEASE = "cache/mapping.json"


def read_ledger(folder: Path) -> dict[str, Any]:
    """`files` are ours to replace. `inputs` is there only once they are whole."""
    with suppress(OSError, ValueError, AttributeError):
        if (ledger := json.loads((folder / LEDGER).read_bytes())).get("format") == _FORMAT:
            if ledger["version"] > _VERSION:
                raise AnyviewError(
                    f"{folder / LEDGER}: format version {ledger['version']} needs a newer anyview"
                )
            return ledger
    with suppress(OSError, ValueError, KeyError):
        return {"files": json.loads((folder / _FIRST_RELEASE).read_bytes())["files"]}
    with suppress(OSError):  # that release, with its cache deleted
        if b'<canvas id="scene"' in (folder / "report.html").read_bytes():
            ours = (*folder.glob("sparse/*/*.bin"), *folder.glob("points*.ply"), folder / "database.db")
            return {"files": [path.relative_to(folder).as_posix() for path in ours]}
    return {"files": []}


def write_ledger(folder: Path, **record: Any) -> None:
    write_atomically(folder / LEDGER, json.dumps(record | {"format": _FORMAT, "version": _VERSION}).encode())


def publish(staged: Path, out: Path) -> dict[str, Any]:
    """Put a whole result in the place of the last one. After a kill it can be done again."""
    new, old = read_ledger(staged), read_ledger(out)["files"]
    write_ledger(out, files=sorted({*old, *new["files"]}))
    for folder in (path for path in staged.rglob("*") if path.is_dir()):
        (out / folder.relative_to(staged)).mkdir(parents=True, exist_ok=True)
    for name in new["files"]:
        with (staged / name).open("rb") as source, replacing(out / name) as target:
            shutil.copyfileobj(source, target)
    for name in set(old) - set(new["files"]):
        if (path := out / name).resolve().is_relative_to(out.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
    write_ledger(out, **new)
    (staged / LEDGER).unlink()
    shutil.rmtree(staged)
    return new
