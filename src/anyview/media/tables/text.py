"""Text files that users type or save from a spreadsheet."""

from pathlib import Path

from anyview.errors import AnyviewError

MAX_BYTES = 200_000_000


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise AnyviewError(f"{path}: is past the limit of {limit // 10**6} MB")
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AnyviewError(
            f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, CSV UTF-8)"
        ) from error
    except OSError as error:
        raise AnyviewError(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise AnyviewError(f"{path}: not UTF-8 text, as it holds NUL bytes; save it as UTF-8")
    return text
