"""The manual against itself, the command and the source."""

import re
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

from helpers import ROOT, call, inferry

PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")]
PAGES += sorted((ROOT / "docs").rglob("*.md"))
REFERENCE = ROOT / "docs/reference"
GENERATOR = [sys.executable, ROOT / "scripts/docs/reference.py"]
PRODUCT = ["backends", "codecs", "include", "plugins", "python", "src"]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
VARIABLE = re.compile(r"\bINFERRY_[A-Z0-9_]+")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def text_of(*files):
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def sources_in(*folders):
    kinds = {".c", ".cmake", ".cpp", ".cu", ".h", ".hpp", ".in", ".py", ".sh", ".txt"}
    return [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in kinds]


def links_in(page):
    """Those within the repository, each as a file and an anchor."""
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", text_of(page)))
    targets = [link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", prose) if "://" not in link]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors_in(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def flags_by_command():
    listed = inferry("--help").stdout.partition("Subcommands:")[2].partition("\n\n")[0]
    commands = re.findall(r"^  ([a-z-]+)", listed, re.MULTILINE)
    assert "run" in commands
    declared = re.compile(r"^  (?:-\w,)?(--[a-z0-9-]+)", re.MULTILINE)
    return {command: set(declared.findall(inferry(command, "--help").stdout)) for command in commands}


@each_page
def test_links_lead_to_files_and_headings(page):
    for file, anchor in links_in(page):
        assert file.exists()
        assert not anchor or anchor in anchors_in(file)


def test_the_contributors_examples_are_real_code():
    source = " ".join(text_of(*sources_in("src")).split())
    examples = re.findall(r"^```cpp\n(.*?)^```", text_of(ROOT / "CONTRIBUTING.md"), re.MULTILINE | re.DOTALL)
    assert examples
    assert [example for example in examples if " ".join(example.split()) not in source] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links_in(PAGES[0])} == set()


def test_the_pages_that_the_source_names_exist():
    named = set(re.findall(r"docs/[\w/-]+\.md", text_of(*sources_in(*PRODUCT, "examples", "scripts"))))
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_every_command_and_flag_is_explained():
    tables = text_of(REFERENCE / "commands.md", REFERENCE / "options.md")
    for command, flags in flags_by_command().items():
        assert f"## `inferry {command}`" in tables
        assert flags - set(FLAG.findall(tables)) == set()


def test_the_help_of_run_leads_with_examples_and_common_flags_and_lists_all():
    lines = inferry("run", "--help").stdout.splitlines()
    assert "Examples:" in lines[:5]
    assert {"--model", "--output", "--conf", "--classes", "--runtime"} <= set(
        FLAG.findall("\n".join(lines[11:32]))
    )
    completed = inferry("__complete", "run", "--").stdout.splitlines()
    assert flags_by_command()["run"] == {line.split("\t")[0] for line in completed}


def test_the_generated_pages_are_current():
    call(*GENERATOR, "--check")


def test_a_stale_page_is_noticed():
    options = Path(shutil.copytree(REFERENCE, "reference"), "options.md")
    options.write_text(options.read_text().replace("--top-k N", "--top N"))
    assert "options.md" in call(*GENERATOR, "--check", "--folder", "reference", status=1).stderr


def test_the_python_page_has_every_public_name():
    page = text_of(REFERENCE / "python.md")
    sections = {part.partition("`")[0]: part for part in page.split("\n## `")}
    for promised in text_of(ROOT / "tests/python/public_api.txt").splitlines():
        kind, _, member = promised.partition("(")[0].partition(".")
        assert not member or re.search(rf"`({kind}\.)?{member}`", sections[kind]), promised
        assert kind in sections


def test_the_cpp_pages_have_every_public_type():
    pages = text_of(REFERENCE / "cpp.md", REFERENCE / "plugin-api.md")
    headers = [file for file in (ROOT / "include/inferry").glob("*.h*") if file.name != "options.h"]
    source = text_of(*headers).replace("INFERRY_API ", "")
    types = set(re.findall(r"^(?:typedef )?((?:struct|class|enum class) \w+ )[{:]", source, re.MULTILINE))
    assert "class Model " in types
    assert {one for one in types if one not in pages} == set()
    assert "private:" not in pages


def test_the_pictures_are_small_and_shown():
    linked = {file for page in PAGES for file, _ in links_in(page)}
    for picture in (ROOT / "docs/images").iterdir():
        assert picture in linked
        assert picture.stat().st_size < 120_000


@each_page
def test_printed_commands_use_only_flags_that_they_have(page):
    text = text_of(page).replace("\\\n", " ")
    for command, flags in flags_by_command().items():
        for arguments in re.findall(rf"\binferry {command} ([^`#\n]*)", text):
            assert set(FLAG.findall(arguments)) - flags == set(), f"inferry {command} {arguments}"


def test_every_environment_variable_is_explained():
    read = set(re.findall(r'"(INFERRY_[A-Z0-9_]+)"', text_of(*sources_in(*PRODUCT))))
    assert "INFERRY_CACHE_DIR" in read
    assert read - set(VARIABLE.findall(text_of(*PAGES))) == set()


def test_the_variables_and_options_in_the_manual_exist():
    source = text_of(*sources_in(*PRODUCT, "cmake", "scripts"), ROOT / "CMakeLists.txt")
    assert set(VARIABLE.findall(text_of(*PAGES))) - set(VARIABLE.findall(source)) == set()
