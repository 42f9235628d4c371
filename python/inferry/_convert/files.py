"""Writing the converted model, and the recipe file beside it."""

import os
import shutil
from pathlib import Path
from typing import Any

from inferry import _options
from inferry._errors import UsageError
from inferry._library import logger, native

Recipe = dict[str, Any]

MARK = "# Written by inferry convert, which replaces it. Remove this line to keep your changes.\n"
PREFERENCES = ("conf", "iou", "classes", "max_detections", "top_k")
"""Keys that say what is wanted of a model, and not how it works."""
MODEL_SUFFIXES = (".onnx", ".ferry", ".rknn", ".dlc", ".xml", ".engine", ".plan", ".trt")


def to_toml(recipe: Recipe) -> str:
    return _options.to_native(recipe).recipe().to_toml()


def put(source: Path, destination: Path) -> None:
    """The file appears whole or not at all."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{destination.name}.{os.getpid()}")
    try:
        shutil.copyfile(source, partial)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


class RecipeFile:
    """`net.toml`, which speaks for every format of `net` in its folder, and may be the user's own."""

    def __init__(self, model: Path) -> None:
        self.path = model.with_suffix(".toml")
        self.is_users = self.path.exists() and not self.path.read_bytes().startswith(MARK.encode())
        self.others = [
            other
            for suffix in MODEL_SUFFIXES
            if (other := model.with_suffix(suffix)) != model and other.exists()
        ]
        """The models that it speaks for too."""
        self._keys: Recipe = {}

    def plan(self, needed: Recipe, recipe: Recipe) -> None:
        """Sees to it that the file can hold `needed`, and says nothing against the rest of `recipe`."""
        is_kept = self.is_users or (self.path.exists() and bool(self.others))
        stated = _options.recipe_keys(native.Recipe.read(self.path)) if is_kept else {}
        wrong = [key for key in stated if key not in PREFERENCES and stated[key] != recipe.get(key)]
        missing = [key for key in needed if key not in PREFERENCES and key not in stated and self.is_users]
        if wrong or missing:
            problem = f"has other values for {', '.join(wrong)}" if wrong else f"lacks {', '.join(missing)}"
            raise UsageError(
                f"{self.path}: it would be the converted model's recipe, and {problem}; give the model another name with -o"
            )
        self._keys = stated | needed

    def write(self) -> None:
        if self.is_users:
            return
        if not self._keys:
            self.path.unlink(missing_ok=True)  # It was an earlier model's.
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(MARK + to_toml(self._keys), encoding="utf-8")
        logger.info("wrote the recipe %s; keep it beside the model", self.path)
