"""Keyword arguments are the keys of a run file. The library reads their values, so both take one path."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inferry._errors import UsageError
from inferry._library import native

Options = Mapping[str, Any]

PLACES = {
    "model": "Model()",
    "recipe": "Model() or Model.with_recipe()",
    "run": "Pipeline()",
    "source": "Pipeline() or add_source()",
    "gallery": "Model() or Model.with_gallery()",
}


def is_many(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike)


def each_of(value: Any) -> list[Any]:
    return list(value) if is_many(value) else [value]


def _text(value: Any) -> str:
    if is_many(value):
        return ",".join(map(_text, value))
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


def _set(target: native.Options, key: str, value: Any) -> None:
    _, kind = native.kind_of(key)
    # As Ultralytics' `names` and the hub's `id2label` are.
    if key == "labels" and isinstance(value, Mapping):
        numbered = {int(number): name for number, name in value.items()}
        value = [numbered.get(number, "") for number in range(max(numbered, default=-1) + 1)]
    if isinstance(value, Mapping):
        for name, entry in value.items():
            if isinstance(entry, Mapping):  # As a line's own keys are.
                _set(target, key, {f"{name}.{inner}": each for inner, each in entry.items()})
            else:
                target.set(key, f"{name}={_text(entry)}")
    elif kind == "regions" and is_many(value):
        parts = [_text(part) for part in value]
        target.set(key, ("|" if any(part.count(",") > 1 for part in parts) else ",").join(parts))
    elif (kind == "list" or key == "labels") and is_many(value):
        target.set_list(key, [_text(name) for name in value])
    else:
        for each in each_of(value) if kind in ("entries", "files") else [value]:
            target.set(key, _text(each))


def to_native(options: Options, target: native.Options | None = None) -> native.Options:
    if target is None and options.get("then") is not None:
        raise UsageError("then: a cascade is made of two models, with first.then(second)")
    target = target or native.Options()
    for key in sorted(options, key=lambda key: key != "recipe_file"):  # The keys beside it beat it.
        if options[key] is not None:
            _set(target, key, options[key])
    return target


def of_flags(given: Mapping[str, list[str]]) -> dict[str, Any]:
    """The options that the command's flags stand for, each with the values that it was given."""

    def value(kind: str, values: list[str]) -> str | list[str]:
        return values if kind in ("entries", "files") else ",".join(values if kind == "list" else values[-1:])

    return {flag.replace("-", "_"): value(native.kind_of(flag)[1], values) for flag, values in given.items()}


def check_scope(options: Options, *allowed: str) -> None:
    to_native(options)  # A wrong key or value is told first.
    for key, value in options.items():
        scope, _ = native.kind_of(key)
        says_nothing = _text(value) in ("None", "") or (_text(value) == "false" and scope != "recipe")
        if scope not in allowed and not says_nothing:
            raise UsageError(f"{key}: it has no effect here; give it to {PLACES[scope]}")


def for_pipelines(options: Options) -> dict[str, Any]:
    return {key: value for key, value in options.items() if native.kind_of(key)[0] in ("run", "source")}


def anchored(options: Options) -> dict[str, Any]:
    """The same options for another process, which may work in another folder."""

    def anchor(value: Any, is_file: bool) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if is_many(value):
            return [anchor(item, is_file) for item in value]
        exists = is_file and isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113
        return Path(os.fsdecode(value)).absolute() if exists else value

    def names_files(key: str) -> bool:
        scope, kind = native.kind_of(key)
        is_one_file = kind == "file" and not is_many(options[key])  # A list of labels holds names.
        return scope in ("recipe", "model") and (is_one_file or kind == "files")

    keys = {key: anchor(value, names_files(key)) for key, value in options.items()}
    if isinstance(folder := keys.get("gallery"), str | os.PathLike) and os.path.isdir(folder):  # noqa: PTH112
        keys["gallery"] = Path(folder).absolute()
    return keys


def recipe_keys(recipe: native.Recipe) -> dict[str, Any]:
    keys: dict[str, Any] = json.loads(recipe.to_json())
    return keys
