"""The public headers as pages: declarations and comments, without bodies and private parts.

It goes by clang-format's layout, which the linter enforces, and so needs no compiler.
"""

import re
from pathlib import Path

LIBRARY = """# C++ API

Include `<inferry/inferry.h>` and link `inferry::inferry`; [the guide](../guides/cpp.md) builds a first program. All names are in
the namespace `inferry`. Nothing is freed by hand. Every failure throws an `Error`, or its subclass `UsageError` if the request itself
is wrong. Members of the structs of options are explained under [Options](options.md).

A result shares its picture's pixels, so borrowed ones must still be there when it is saved. A `Session` runs the graph as exported.
With static shapes it allocates nothing in inferry's code, and the buffers that you bind may have no gaps between their rows.
"""

PLUGINS = """# Plugin API

The `.hpp` headers make plugins and ops from C++ classes, in the namespaces `inferry::plugin` and `inferry::op`. The `.h` headers
are the C ABI beneath them. Start with [Write a plugin](../guides/plugin.md) or [Write a custom op](../guides/custom-op.md).
"""

FIRST = ["model.h", "result.h", "frame.h", "recipe.h", "pipeline.h", "session.h", "tensor.h"]
FOR_PLUGINS = ["plugin.hpp", "op.hpp", "attributes.h", "plugin.h", "op.h"]
NOT_SHOWN = ["coco.h", "export.h", "extensions.h", "inferry.h", "options.h"]

LEFT_OUT = [
    r"^namespace detail \{\n(?:[^\n]*\n\}\n|.*?^\}  // namespace detail\n)",
    r"^ (?:private|protected):\n.*?(?=^\};)",
    r"^#ifdef __cplusplus\n(?:extern \"C\" \{|\})\n#endif\n",
    r"^#ifndef (\w+_H)\n#define \1\n",
    r"^#endif\s*\Z",
    r"^(?:#pragma once|#include |namespace |\}  // namespace|(?:struct|class) \w+;)[^\n]*\n",
    r"INFERRY_API ",
]
BODY = re.compile(
    r"^(?!#| *(?://|/?\*))(?:(?!//).)*?\)((?: const)?(?: noexcept)?)(\s+: [^;\n]+[)}])? \{(?!.*\\$)", re.M
)
TYPE = re.compile(r"^(?:typedef )?(?:struct|class|enum class) (\w+)", re.MULTILINE)
FUNCTION = re.compile(r"^(?![ /#])(?:__attribute__\S+ )?[^(=\n]*?\b(\w+)\(", re.MULTILINE)


def without_bodies(code: str) -> str:
    while found := BODY.search(code):
        end, depth = found.end(), 1
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        code = code[: found.end(1)] + ";" + code[end:]
    return code


def declarations(header: Path) -> list[str]:
    code = header.read_text(encoding="utf-8")
    for pattern in LEFT_OUT:
        code = re.sub(pattern, "", code, flags=re.MULTILINE | re.DOTALL)
    code = re.sub(r"\n\n+(?=\};)", "\n", without_bodies(code))
    return [part.strip("\n") for part in re.split(r"\n\n+(?=\S)", code) if part.strip()]


def as_prose(comment: str) -> str:
    lines = [re.sub(r"^(?:///?|/\*| \*(?!/)) ?| ?\*/$", "", line) for line in comment.splitlines()]
    text = re.sub(r"(?<!`)<[\w/.]+>|\S*/\*\S*", r"`\g<0>`", "\n".join(lines).strip("- \n"))
    text = re.sub(
        r"(?:^  \S.*\n)+", lambda items: "\n" + items[0].replace("  ", "- ") + "\n", text, flags=re.M
    )
    return re.sub(r"docs/([\w/-]+\.md)", r"[\g<0>](../\1)", text)


def section(header: Path) -> str:
    page = f"\n## {header.name}\n"
    named: set[str] = set()
    for part in declarations(header):
        comment = re.match(r"(?://.*\n?)*(?:/\*(?s:.*?)\*/\n?)?", part)
        assert comment
        code = part[comment.end() :]
        name = TYPE.search(code) or FUNCTION.search(code)
        if name and name[1] not in named:
            named.add(name[1])
            page += f"\n### `{name[1]}`\n"
        if comment[0]:
            page += f"\n{as_prose(comment[0])}\n"
        if code:
            page += f"\n```cpp\n{code}\n```\n"
    return page.replace("```\n\n```cpp\n", "\n")


def library_page(folder: Path) -> str:
    others = sorted({file.name for file in folder.glob("*.h*")} - {*FIRST, *FOR_PLUGINS, *NOT_SHOWN})
    return LIBRARY + "".join(section(folder / name) for name in [*FIRST, *others])


def plugin_page(folder: Path) -> str:
    return PLUGINS + "".join(section(folder / name) for name in FOR_PLUGINS)
