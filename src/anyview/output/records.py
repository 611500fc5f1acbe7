"""The JSON records that anyview stores. Each names its format and that format's version."""

import json
from pathlib import Path
from typing import Any

from anyview.errors import AnyviewError, NewerFormatError


def write_record(path: Path, format_name: str, version: int, /, **fields: object) -> None:
    """Write a record to a staged path. NumPy's arrays and numbers become JSON's."""
    record = {"format": format_name, "version": version, **fields}
    path.write_text(json.dumps(record, default=lambda array: array.tolist()), "utf-8")


def read_record(path: Path, format_name: str, version: int, *, max_bytes: int = 10**9) -> dict[str, Any]:
    """Read a record of this format, at this version or an earlier one. The caller checks its other fields.

    Raises:
        NewerFormatError: A later release wrote the record.
        AnyviewError: The file is missing, too large, damaged or of another format.
    """
    try:
        if path.stat().st_size > max_bytes:
            raise AnyviewError(f"{path}: is past the limit of {max_bytes // 10**6} MB")
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error
    except RecursionError as error:
        raise AnyviewError(f"{path}: not an {format_name} file: its JSON is nested too deeply") from error
    except ValueError as error:
        raise AnyviewError(f"{path}: not an {format_name} file: its JSON is damaged ({error})") from error
    if not isinstance(record, dict) or record.get("format") != format_name:
        raise AnyviewError(f"{path}: not an {format_name} file")
    if type(record.get("version")) is not int:
        raise AnyviewError(f"{path}: is damaged: it states no format version")
    if record["version"] > version:
        raise NewerFormatError(f"{path}: format version {record['version']} needs a newer anyview")
    return record
