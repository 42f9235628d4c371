"""One actor: one model, and a pipeline for each task."""

import glob
import json
import os
import socket
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from inferry._errors import Error, UsageError
from inferry._media import suffix_of
from inferry._model import Model
from inferry._results import Result
from inferry.ray import _storage
from inferry.ray._blueprint import Blueprint
from inferry.ray._output import Output


def _line(result: Result, source: str) -> str:
    assert not isinstance(result._native, str)
    result._native.source = _storage.valid(source)  # As a retry will look for it.
    return result.to_json()


def _require_one_input(file: Path, name: str) -> None:
    """The pipeline would expand these, into rows that no record accounts for."""
    if os.path.isdir(file):  # noqa: PTH112 (Path's own raises where it may not look)
        raise Error(f"{name}: it is a folder; give it as a source, not in a list")
    if suffix_of(file.name) in _storage.LISTS:
        raise Error(f"{name}: it is a list; give it as a source, and from a disk")
    if glob.has_magic(str(file)) and not os.path.lexists(file):
        raise Error(f"{name}: there is no such file; give a pattern as a source, not in a list")


class Worker:
    def __init__(self, blueprint: Blueprint, output: Output, threads: int, hides_gpus: bool = False) -> None:
        if hides_gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # CUDA reads it when it starts, which is later.
        self._blueprint = blueprint
        self._output = output
        self._threads = threads

    @cached_property
    def _model(self) -> Model:
        """Opened by the first task: an error there ends the run, where one in `__init__` restarts the actor."""
        node = socket.gethostname()
        wanted = self._output.digest()
        if wanted is None:
            raise Error(
                f"{self._output.location}: the node {node} does not see it; use a folder that all nodes share"
            )
        if self._blueprint.digest() != wanted:
            raise Error(
                f"the node {node} has other files for the model than this one; give every node the same"
            )
        model = self._blueprint.open(self._threads)
        _ = model.recipe  # A model that cannot be read must not pass for an archive of bad files.
        return model

    def __call__(self, task: dict[str, Any]) -> dict[str, Any]:
        """What concerns the whole run is reported as `fatal`, for Ray would bury an exception in its own."""
        inputs: list[str] = json.loads(task["inputs"])
        failed: list[str] = []
        try:
            with tempfile.TemporaryDirectory(prefix="inferry-") as scratch:
                lines = self._lines(self._model, inputs, Path(scratch), failed)
                self._output.write(list(map(_storage.shown, inputs)), lines, failed)
        except Error as error:
            return {
                "failed": 0,
                "fatal": _storage.valid(str(error)),
                "is_usage": isinstance(error, UsageError),
            }
        return {"failed": len(failed), "fatal": "", "is_usage": False}

    def _lines(self, model: Model, inputs: list[str], scratch: Path, failed: list[str]) -> Iterator[str]:
        names: dict[str, str] = {}
        errors: dict[str, str] = {}
        for index, location in enumerate(inputs):
            name = _storage.shown(location)
            file = (
                Path(location)
                if _storage.is_local(location)
                else scratch / f"{index}{suffix_of(name.partition('?')[0])}"
            )
            try:
                if not _storage.is_local(location):
                    _storage.fetch(location, file)
                _require_one_input(file, name)
                names[str(file)] = name
            except Error as error:
                errors[name] = str(error)

        if names:
            yield from self._results(model, names, errors)
        failed += errors
        for name, cause in errors.items():
            yield json.dumps({"source": _storage.valid(name), "error": _storage.valid(cause)})

    def _results(self, model: Model, names: dict[str, str], errors: dict[str, str]) -> Iterator[str]:
        options = self._blueprint.source_options
        with model.stream(list(names), ignore_errors=True, keep_pictures=False, **options) as pipeline:
            for result in pipeline:
                yield _line(result, names[result.source])
        for source in pipeline.stats.sources:
            if source.source in names and (source.failed or not source.processed):
                name = names[source.source]
                errors[name] = source.error.replace(source.source, name) or f"{name}: it holds no picture"
