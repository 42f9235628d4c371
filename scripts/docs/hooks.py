"""MkDocs' hooks. The pages are written for the repository, so the site takes in what they link outside docs/."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}
LINK = re.compile(r"(?s:^```.*?^```)|`[^`\n]*`|\]\((?P<path>[^)#:]+)(?=[#)])", re.MULTILINE)


def place_of(path: str) -> str:
    """Where a file of the repository is in the site."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return TOP_PAGES.get(path, f"source/{path}.md")


def target_of(link: str, page: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def listing(path: str) -> str:
    file = ROOT / path
    top = f"---\nsearch:\n  exclude: true\n---\n\n# `{path}`\n\n"
    return f"{top}````{file.suffix[1:]}\n{file.read_text(encoding='utf-8')}````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path, place in TOP_PAGES.items():
        files.append(File.generated(config, place, abs_src_path=str(ROOT / path)))
    pages = [*TOP_PAGES, *(page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md"))]
    linked = {
        target_of(link["path"], page)
        for page in pages
        for link in LINK.finditer((ROOT / page).read_text(encoding="utf-8"))
        if link["path"]
    }
    for path in sorted(linked):
        if place_of(path).startswith("source/") and (ROOT / path).is_file():
            hidden = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, place_of(path), content=listing(path), inclusion=hidden))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    place = page.file.src_uri
    if place.startswith("source/"):
        return markdown
    path = next((path for path, top in TOP_PAGES.items() if top == place), f"docs/{place}")

    def moved(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        return "](" + posixpath.relpath(
            place_of(target_of(link["path"], path)), posixpath.dirname(place) or "."
        )

    return LINK.sub(moved, markdown)
