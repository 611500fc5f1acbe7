"""HTML pages that open offline, in which users' text stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def write_page(template: str, path: Path, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("anyview.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    path.write_bytes(environment.get_template(template).render(**values).encode(errors="replace"))
