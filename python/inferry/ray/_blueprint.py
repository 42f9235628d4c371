"""How an actor opens the model, and how runs and nodes know that theirs is the same."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inferry import _options
from inferry._errors import Error
from inferry._model import Model, Stored, opener

# They change the speed, and at most the last digits, so a run may be resumed with others.
NEUTRAL_KEYS = ("runtime", "strict", "profile", "threads", "workers", "batch", "batch_wait")
PLAN_SUFFIXES = (".engine", ".plan", ".trt")


@dataclass(frozen=True)
class Blueprint:
    make: Callable[..., Model]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    source_options: dict[str, Any]

    def open(self, threads: int) -> Model:
        arguments = [each.open(threads) if isinstance(each, Blueprint) else each for each in self.arguments]
        return self.make(*arguments, **self.keywords | ({"threads": threads} if self.make is Model else {}))

    def names_a_gpu(self) -> bool:
        """Whether a runtime, a decoder or a model's only format asks for one of NVIDIA's."""
        keys = self.keywords | self.source_options
        if re.search("tensorrt|cuda|nvdec", f"{keys.get('runtime')} {keys.get('decoder')}", re.IGNORECASE):
            return True
        return any(
            each.names_a_gpu()
            if isinstance(each, Blueprint)
            else isinstance(each, list) and all(str(file).lower().endswith(PLAN_SUFFIXES) for file in each)
            for each in self.arguments
        )

    def digest(self) -> str:
        """Of what the files hold, wherever they are, and of the options."""
        keys = {
            key: value
            for key, value in (self.keywords | self.source_options).items()
            if key not in NEUTRAL_KEYS
        }
        if isinstance(gallery := keys.get("gallery"), Path) and gallery.is_dir():  # Its names are labels.
            photos = [file for file in gallery.rglob("*") if file.is_file()]
            keys["gallery"] = {str(file.relative_to(gallery)): _digest(file.read_bytes()) for file in photos}
        return _digest(
            json.dumps([self.make.__name__, self.arguments, keys], sort_keys=True, default=_stand_in).encode()
        )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _stand_in(value: object) -> object:
    if isinstance(value, Blueprint):
        return value.digest()
    if isinstance(value, bytes):
        return _digest(value)
    if not isinstance(value, Path):
        return str(value)
    if not value.exists():
        raise Error(
            f"{value}: there is no such file; put the model where every node finds it under this path"
        )
    # With a model go its recipe and its weights, under the names that exporters give them.
    beside = [
        value.with_suffix(".toml"),
        value.with_suffix(".bin"),
        Path(f"{value}.data"),
        Path(f"{value}_data"),
    ]
    files = sorted(value.iterdir()) if value.is_dir() else [value, *beside]
    return [_digest(file.read_bytes()) for file in files if file.is_file()]


def of(model: Model | Stored, options: _options.Options) -> Blueprint:
    """A model that is given by its files is not opened here, where its device may be missing."""
    if isinstance(model, Model):
        _options.check_scope(options, "run", "source")
    made = model._reopen if isinstance(model, Model) else opener(model, options)
    arguments = tuple(of(each, {}) if isinstance(each, Model) else each for each in made.args)
    return Blueprint(made.func, arguments, made.keywords, dict(options) if isinstance(model, Model) else {})
