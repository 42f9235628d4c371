"""The package's public names as a page. It reads the source, so neither the library nor Ray is needed."""

import ast
import re
from itertools import zip_longest
from pathlib import Path
from typing import TypeGuard

Definition = ast.ClassDef | ast.FunctionDef
FIRST = ["Model", "Result", "Detection", "Pipeline", "Event", "Session", "Input"]
WIDTH = 90


def parsed(file: Path) -> ast.Module:
    return ast.parse(file.read_text(encoding="utf-8"))


def definitions_in(folder: Path) -> dict[str, Definition]:
    trees = [parsed(file) for file in sorted(folder.glob("*.py"))]
    return {node.name: node for tree in trees for node in tree.body if isinstance(node, Definition)}


def exported_by(module: ast.Module) -> list[str]:
    assignments = [node for node in module.body if isinstance(node, ast.Assign)]
    (names,) = [
        ast.literal_eval(one.value) for one in assignments if ast.unparse(one.targets[0]) == "__all__"
    ]
    return sorted(names, key=lambda name: [*FIRST, name].index(name))


def prose(node: ast.Module | Definition) -> str:
    text = ast.get_docstring(node) or ""
    text = re.sub(r"(?:^(?:>>>|\.\.\.) .*\n?)+", r"```pycon\n\g<0>\n```\n", text, flags=re.MULTILINE)
    text = re.sub(r"docs/([\w/-]+\.md)", r"[\g<0>](../\1)", text.replace("\n\n```\n", "\n```\n"))
    return f"\n{text.rstrip()}\n" if text else ""


def type_of(annotation: ast.expr) -> str:
    return str(annotation.value) if isinstance(annotation, ast.Constant) else ast.unparse(annotation)


def signature(name: str, function: ast.FunctionDef) -> str:
    listed = re.sub(r"^(?:self|cls)\b(?:, /)?(?:, )?", "", ast.unparse(function.args))
    listed = re.sub(r"(: )'([^']+)'", r"\1\2", listed)
    result = f" -> {type_of(function.returns)}" if function.returns and function.name != "__init__" else ""
    if len(name + listed + result) > WIDTH:
        listed = "".join(f"\n    {one}," for one in re.split(r", (?![^\[(]*[\])])", listed)) + "\n"
    return f"\n```python\n{name}({listed}){result}\n```\n"


def is_property(function: ast.FunctionDef) -> bool:
    return any(ast.unparse(decorator) == "property" for decorator in function.decorator_list)


def is_text(node: ast.stmt | None) -> TypeGuard[ast.Expr]:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def attributes(body: list[ast.stmt]) -> list[tuple[str, str, str]]:
    """Each with its type and meaning: fields, properties, and what `__init__` annotates."""
    found = []
    for node, following in zip_longest(body, body[1:]):
        if isinstance(node, ast.AnnAssign):
            meaning = ast.literal_eval(following.value) if is_text(following) else ""
            found.append((ast.unparse(node.target).removeprefix("self."), type_of(node.annotation), meaning))
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            found += attributes(node.body)
        elif isinstance(node, ast.FunctionDef) and is_property(node) and node.returns:
            found.append((node.name, type_of(node.returns), ast.get_docstring(node) or ""))
    return [one for one in found if not one[0].startswith("_")]


def class_section(node: ast.ClassDef, known: dict[str, Definition]) -> str:
    bases = [ast.unparse(base) for base in node.bases]
    hidden = [known[name] for name in bases if name.startswith("_")]
    body = [statement for part in [*hidden, node] for statement in part.body]
    methods = [one for one in body if isinstance(one, ast.FunctionDef) and not is_property(one)]

    text = "".join(signature(node.name, one) for one in methods if one.name == "__init__") + prose(node)
    if shown := [f"`{name}`" for name in bases if not name.startswith("_")]:
        text += f"\nIt derives from {' and '.join(shown)}.\n"
    if rows := attributes(body):
        text += "\n| Attribute | Type | Meaning |\n|---|---|---|\n"
        for name, kind, meaning in rows:
            cells = [f"`{name}`", f"`{kind}`", " ".join(meaning.split())]
            text += "| " + " | ".join(one.replace("|", "\\|") for one in cells) + " |\n"
    for method in methods:
        if not method.name.startswith("_"):
            text += f"\n### `{node.name}.{method.name}`\n{signature(method.name, method)}{prose(method)}"
    return text


def sections(folder: Path, prefix: str) -> str:
    known, text = definitions_in(folder), ""
    for name in exported_by(parsed(folder / "__init__.py")):
        node = known[name]
        text += f"\n## `{prefix}{name}`\n"
        text += (
            class_section(node, known)
            if isinstance(node, ast.ClassDef)
            else signature(name, node) + prose(node)
        )
    return text


def page(folder: Path) -> str:
    package = folder / "inferry"
    opening = (
        "# Python API\n\n[The guide](../guides/python.md) is the tour, and this page has every public name.\n"
    )
    names = sections(package, "") + sections(package / "ray", "inferry.ray.")
    _summary, _, rules = prose(parsed(package / "__init__.py")).partition("\n\n")
    return f"{opening}\n{rules}{names}"
