"""What every conversion starts from: the model, its recipe, its pictures and what it finds in them."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from inferry import _options
from inferry._convert import agreement, graph, opset, pictures
from inferry._convert.files import Recipe, RecipeFile
from inferry._convert.request import Request
from inferry._errors import Error, UsageError
from inferry._library import call, logger, native
from inferry._model import Model, prepared
from inferry._results import Result, from_native
from inferry._session import Session

Tensors = Mapping[str, NDArray[Any]]

CHECKED = 12
"""Pictures for the check. They are kept out of the calibration where there are enough."""


def predict(model: Model, frame: native.Frame, tensors: Tensors | None = None) -> Result:
    return from_native(call(model._native.predict, native.Input.of(frame, tensors or {}, None, None)))


def for_checking(recipe: Recipe) -> Recipe:
    """The keys that make any model with this recipe report comparable results."""
    if recipe["task"] == "classify":
        return {"top_k": 3, "conf": 0}
    return {"conf": agreement.REPORTED} if "head" in recipe and recipe["task"] != "raw" else {}


@contextmanager
def about(name: object) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise type(error)(f"{name}: {error}") from None


class Job:
    def __init__(self, request: Request, scratch: Path) -> None:
        self.request = request
        self.scratch = scratch
        self.read_every_picture = True
        asked = _options.recipe_keys(_options.to_native(request.options).recipe())
        self.recipe_file = RecipeFile(request.output, asked)
        self.model = Model(request.model, **request.options)
        self.recipe = self.model.recipe
        if "size" not in self.recipe or self.recipe["task"] == "custom" or "feedback" in self.recipe:
            raise UsageError(
                f"{request.model}: convert takes a model of pictures, without state or a plugin's task; "
                "give --size if it takes pictures of any size"
            )
        folder = next(parent for parent in request.output.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise Error(f"{request.output}: its folder cannot be written; choose another with -o")

    @cached_property
    def _pictures(self) -> list[pictures.Picture]:
        if not self.request.pictures:
            return []
        chosen, self.read_every_picture = pictures.choose(
            self.request.pictures, self.request.samples + CHECKED
        )
        return chosen

    def calibration(self) -> list[pictures.Picture]:
        chosen = self._pictures[: self.request.samples]
        if len(chosen) < 20:
            logger.warning(
                "only %d pictures calibrate it; 20 or more, as it will see them, do better", len(chosen)
            )
        return chosen

    @cached_property
    def checks_as_exported(self) -> bool:
        """A fixed graph runs at another size only once it is rewritten."""
        shape = next(tensor.shape for tensor in self.model.inputs if len(tensor.shape) == 4)
        height, width = shape[1:3] if self.recipe["layout"] == "nhwc" else shape[2:]
        return not (width and height) or self.recipe["size"] == f"{width}x{height}"

    @cached_property
    def expected(self) -> list[tuple[native.Frame, Result]]:
        """Pictures for the check, with the original's results. Those in which it finds nothing are passed over."""
        options = self.request.options | for_checking(self.recipe) | {"as_exported": self.checks_as_exported}
        original = Model(self.request.model, **options)
        found: list[tuple[native.Frame, Result]] = []
        for picture in reversed(self._pictures):
            result = predict(original, frame := picture.frame())
            if agreement.is_telling(result):
                found.append((frame, result))
            if len(found) == CHECKED:
                break
        return found

    def check(self, what: str, results_for: Callable[[int, native.Frame], Result], cure: str) -> None:
        """Compares the results for each of the `expected` pictures with the original's."""
        if not self.expected:
            logger.warning(
                "the results of %s are not checked, for %s",
                what,
                "the original is sure of nothing in these pictures"
                if self._pictures
                else "--calibrate gives no pictures",
            )
            return
        agrees, finding = self.compare(what, results_for)
        if agrees:
            logger.info("%s", finding)
        else:
            self.reject(finding, cure)

    def compare(self, what: str, results_for: Callable[[int, native.Frame], Result]) -> tuple[bool, str]:
        tally = agreement.Agreement()
        try:
            for index, (frame, original) in enumerate(self.expected):
                tally.add(original, results_for(index, frame))
        except Error as error:
            return False, f"the outputs of {what} cannot be read ({error})"
        finding = f"{tally} between {what} and the original, in {len(self.expected)} pictures"
        return tally.suffices, finding if tally.suffices else f"only {finding}"

    def reject(self, finding: str, cure: str) -> None:
        if self.request.insists:
            raise Error(
                f"{self.request.model}: {finding}, so it is not written; {cure}, or keep it with --no-check"
            )
        logger.warning("%s", finding)

    def other_inputs(self, model: onnx.ModelProto, recipe: Recipe) -> dict[str, NDArray[Any]]:
        """What inferry feeds the inputs beside the picture, such as DETR's mask."""
        names = [value.name for value in graph.inputs_of(model)]
        if len(names) == 1:
            return {}
        keys = {key: recipe[key] for key in ("size", "layout", "std", "constants") if key in recipe}
        echo = Model(graph.echo_of(model), task="raw", **keys)
        with about(self.request.model):
            fed = dict(zip(names, echo.predict(np.zeros((8, 8, 3), np.uint8)).outputs.values(), strict=True))
        del fed[picture_input(model).name]
        return fed

    def for_accelerator(self, newest_opset: int) -> tuple[onnx.ModelProto, Recipe]:
        """The graph as a maker's converter wants it, with one NCHW input; and the recipe that reads it."""
        file = self.scratch / "cut.onnx"
        recipe = _options.recipe_keys(call(self.model._native.save_for_converter, file))
        model = onnx.load(file)
        is_cut = [output.name for output in model.graph.output] != [
            output.name for output in self.model.outputs
        ]
        graph.widen_floats(model)
        graph.fix_inputs(model, self.other_inputs(model, recipe))
        recipe.pop("constants", None)
        if recipe.pop("layout") == "nhwc":
            graph.take_channels_first(model)
        if (batch := graph.shape_of(model.graph.input[0])[0]) != 1:
            raise UsageError(
                f"{self.request.model}: its batch is fixed at {batch}; export it with a batch of 1"
            )

        is_split = (
            not is_cut
            and recipe.get("head") == "yolov8"
            and not self.request.options.get("as_exported")
            and graph.split_outputs(model)
        )

        with about(self.request.model):
            model = _within_opset(model, newest_opset)
        if is_cut:
            _end_in_probabilities(model, recipe)
            logger.info("cut at its %d head maps, which inferry decodes", len(model.graph.output))
        elif is_split:
            logger.info("its output is split, so that boxes and scores have a scale each")
        elif self.request.quantizes and _joins_boxes_and_scores(model, recipe):
            logger.warning("its head cannot be cut off, so boxes and scores may have to share a scale")
        return model, recipe


def picture_input(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    return next(value for value in graph.inputs_of(model) if len(graph.shape_of(value)) == 4)


def tensor_for(model: onnx.ModelProto, recipe: Recipe, frame: native.Frame) -> NDArray[np.float32]:
    """What inferry's preprocessing makes of a picture for the model."""
    shape = graph.shape_of(picture_input(model))
    channels, height, width = (shape[3], *shape[1:3]) if recipe.get("layout") == "nhwc" else shape[1:]
    return prepared(
        frame, recipe | ({"size": f"{width}x{height}"} if width and height else {}), channels or 3
    )


def _within_opset(model: onnx.ModelProto, newest: int) -> onnx.ModelProto:
    """Also declares the shapes of the outputs, since it runs the model to see that nothing has changed."""
    picture = np.random.default_rng(0).random(graph.shape_of(model.graph.input[0]))

    def outputs_of(stage: onnx.ModelProto) -> dict[str, NDArray[Any]]:
        session = Session(Model(stage.SerializeToString()))
        return session.run(picture.astype(session.inputs[0].dtype))

    own, before = graph.opset_of(model), outputs_of(model)
    model = opset.with_opset(model, min(own, newest))
    after = outputs_of(model) if own > newest else before
    if not all(agreement.are_close(before[name], after[name], 1e-3) for name in before):
        raise Error(f"it computes something else in opset {newest}; export it with opset={newest}")
    graph.declare_outputs(model, before)
    return model


def _joins_boxes_and_scores(model: onnx.ModelProto, recipe: Recipe) -> bool:
    """DETR's boxes are fractions, as small as scores, and DBNet gives none."""
    lists = len(model.graph.output) - (recipe["task"] == "segment")  # One is of masks' prototypes.
    return lists == 1 and recipe.get("head") not in (None, "detr", "dbnet")


def _end_in_probabilities(model: onnx.ModelProto, recipe: Recipe) -> None:
    """Logits reach far below anything that matters, so 8 bits serve them much worse than probabilities."""
    grids_seen = set()
    for output in model.graph.output:
        grid = tuple(graph.shape_of(output)[2:])
        holds_boxes = grid not in grids_seen  # They come first; YOLOv5 takes the sigmoid of those too.
        grids_seen.add(grid)
        if recipe["head"] in ("yolov5", "yolov7") or not holds_boxes:
            graph.append_sigmoid(model, output)
    recipe["activation"] = "none"
