"""The tables of flags and keys, from what `inferry __describe` prints."""

import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

OPTIONS = """# Options

Most runs need only a few: [`conf`, `classes` and `labels`](#recipe-how-outputs-are-read), [`runtime`](#runtime), [`fps`](#scheduling),
[`track` and `events`](#tracking-and-events), and [`line`](#lines-and-zones). Each option has one name and four forms:

| As | For example |
|---|---|
| A flag | `--top-k 3` |
| A key of a [run file](run-files.md) or a [recipe](recipes.md) | `top_k = 3` |
| A keyword in Python | `top_k=3` |
| A member in C++ | `{.recipe = {.top_k = 3}}` |

Beside each key is what it belongs to. Any key but a cascade's may also stand at the top of a run file, where it holds for all.

| Belongs to | In a run file | In C++ |
|---|---|---|
| recipe | `[[model]]`, or a recipe file | `Recipe` |
| model | `[[model]]` | `ModelOptions` |
| cascade | `[[model.then]]`; these have no flag | `CascadeOptions` |
| gallery | `[[model]]` or `[[model.then]]` | `GalleryOptions` |
| source | `[[source]]` | `SourceOptions` |
| run | The top | `PipelineOptions` |

A time is in seconds, or is a text such as `200ms`, `5min`, `12h` or `30d`. Points are fractions of the picture, from 0 to 1 and
from the top left, so they hold at any size.
"""

COMMANDS = """# Commands

`inferry COMMAND --help` prints the same. Every command also takes `-v` (`--verbose`) to log more, and `-q` (`--quiet`) to log
only warnings and errors. [The command line](cli.md) has the exit statuses and the environment variables.
"""


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def as_markdown(plain: str) -> str:
    """Help is plain text, in which a star or an address means nothing special."""
    return re.sub(r"\S*(?:\*|://|\$)[^\s,;]*|(?<!\S)--?[a-z][\w-]*", r"`\g<0>`", plain)


def usage(names: str, value: str) -> str:
    """A name without a dash is a positional argument's."""
    *short, long = [name if name.startswith("-") else name.upper() for name in names.split(",")]
    last = f"{long} {value}".strip() if long.startswith("-") else long
    return ", ".join(f"`{cell(name)}`" for name in [*short, last])


def notes_in(folder: Path) -> dict[str, str]:
    """The `///` comment above each row of the table of options, by key."""
    source = "".join(file.read_text(encoding="utf-8") for file in sorted(folder.glob("*option*.cpp")))
    rows = re.findall(r'((?:^ +///.*\n)+) +row<.*\(\{\w+, "(\w+)"', source, re.MULTILINE)
    return {key: " ".join(comment.replace("///", "").split()) for comment, key in rows}


def heading_of(option: Json) -> str:
    return str(option["heading"]).partition(" (")[0]


def options_page(described: Json, folder: Path) -> str:
    notes = notes_in(folder)
    flags = {one["key"]: one["names"] for command in described["commands"] for one in command["parameters"]}
    sections: dict[str, list[str]] = {}
    for option in described["options"]:
        key = option["key"]
        flag = usage(flags[key], option["value"]) + "<br>" if key in flags else ""
        meaning = f"{as_markdown(option['help'])}. {notes.get(key, '')}".strip()
        row = f"| {flag}`{key}` ({option['scope']}) | {cell(meaning)} |\n"
        sections.setdefault(heading_of(option), []).append(row)
    return OPTIONS + "".join(
        f"\n## {heading}\n\n| Flag and key | Meaning |\n|---|---|\n{''.join(rows)}"
        for heading, rows in sections.items()
    )


def shared_options(command: Json, options: list[Json]) -> str:
    """Links to each section of which the command takes all, and names the flags of the others."""
    names = {one["key"]: one["names"].split(",")[-1] for one in command["parameters"] if one["key"]}
    parts = []
    for heading in dict.fromkeys(heading_of(option) for option in options if option["key"] in names):
        keys = [option["key"] for option in options if heading_of(option) == heading]
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        some = "" if set(keys) <= set(names) else ", ".join(f"`{names[key]}`" for key in keys if key in names)
        parts.append(f"[{heading}](options.md#{anchor})" + (f" ({some})" if some else ""))
    return f"\nIt also takes these options: {'; '.join(parts)}.\n" if parts else ""


def commands_page(described: Json) -> str:
    page = COMMANDS
    for command in described["commands"]:
        examples, _, remark = command["examples"].removeprefix("Examples:\n").partition("\n\n")
        examples = re.sub(r"^  ", "", examples, flags=re.MULTILINE)
        page += f"\n## `inferry {command['name']}`\n\n{command['job']}.\n\n```sh\n{examples}\n```\n"
        page += f"\n{as_markdown(remark)}\n" if remark else ""
        page += "\n| Argument | Meaning |\n|---|---|\n"
        for one in command["parameters"]:
            if not one["key"] and one["names"] not in ("-v,--verbose", "-q,--quiet"):
                page += f"| {usage(one['names'], one['value'])} | {cell(as_markdown(one['help']))} |\n"
        page += shared_options(command, described["options"])
    return page
