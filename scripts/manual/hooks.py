"""MkDocs hooks: they add the pages that live outside docs/, and those that are generated from the code."""

import posixpath
import re
import runpy
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
# Each one's place in the repository, and its place in the site.
OUTSIDE_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.md",
    "benchmarks/README.md": "running-benchmarks.md",
    "src/anyview/weights/README.md": "model-card.md",
}
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {name: (ROOT / source).read_text(encoding="utf-8") for source, name in OUTSIDE_PAGES.items()}
    pages["licence.md"] = f"# Licence\n\n```\n{pages['licence.md']}```\n"
    pages |= runpy.run_path(str(Path(__file__).with_name("references.py")))["reference_pages"]()
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written so that they work in the repository. Point them at the site's pages."""
    name = page.file.src_uri
    source = next((source for source, own in OUTSIDE_PAGES.items() if own == name), f"docs/{name}")

    def in_site(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        target = OUTSIDE_PAGES.get(target, target.removeprefix("docs/"))
        return posixpath.relpath(target, posixpath.dirname(name) or ".")

    return RELATIVE_LINK.sub(in_site, markdown)
