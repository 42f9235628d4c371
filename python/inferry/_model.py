import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inferry import _inputs, _options
from inferry._errors import UsageError
from inferry._inputs import Input, InputLike, Picture, Pixels
from inferry._library import Caller, call, native
from inferry._paths import PathLike, refuse_name
from inferry._results import Result, from_native

if TYPE_CHECKING:
    from inferry._pipeline import Pipeline, Sinks, Sources

Stored = PathLike | Sequence[PathLike] | bytes
Attributes = Mapping[str, int | float | str | Sequence[int] | Sequence[float]]


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """None stands for an axis that is not known until the model runs."""
    quantization: tuple[float, int] | None
    """Scale and zero point: real value = (stored value - zero point) * scale."""


@dataclass(frozen=True)
class RuntimeChoice:
    name: str
    """As "runtime:device"."""
    version: str
    rejected: dict[str, str]
    """The runtimes that were passed over, with the reasons."""
    precision: str = "float32"
    """What it is asked for now. With `precision="auto"`, float32 until another has agreed with that."""


@dataclass(frozen=True)
class RuntimeTime:
    """What "auto" measured of one CPU runtime in one precision."""

    runtime: str
    precision: str
    seconds: float
    """Of one execution on one thread."""
    problem: str
    """If not empty, why it has no time."""
    wins: bool
    """Among those of its precision."""


def _paths(model: PathLike | Sequence[PathLike]) -> list[str]:
    names = [os.fsdecode(path) for path in _options.each_of(model)]
    return [str(Path(name).expanduser()) if name.startswith("~/") else name for name in names]


def opener(model: Stored, options: _options.Options) -> "partial[Model]":
    """What opens the model in any process that sees the same files."""
    if isinstance(model, bytes):
        refuse_name(model)
    else:
        model = [name if "://" in name else Path(name).absolute() for name in _paths(model)]
    return partial(Model, model, **_options.anchored(options))


def prepared(picture: native.Frame, recipe: _options.Options, channels: int) -> NDArray[np.float32]:
    """The tensor that the library makes of a picture by a complete recipe."""
    width, height = map(int, recipe["size"].split("x"))
    shape = (1, height, width, channels) if recipe.get("layout") == "nhwc" else (1, channels, height, width)
    tensor = np.empty(shape, np.float32)
    native.preprocess(picture, _options.to_native(recipe).recipe(), tensor)
    return tensor


class Model:
    """A network and the runtimes that may run it. Any number of threads may use it.

    `model` is a file, an exported folder, "hf://OWNER/REPO/FILE", a list of one network's files in several
    formats, or an ONNX file's bytes. The options are the keys of recipes and run files, such as
    `runtime="openvino"`, `conf=0.4`, `size=(640, 384)`, `classes=["person"]` or `set={"frames": 3}`. Those of
    pipelines and sources, such as `fps`, are defaults for a pipeline of this one model.

    A model is pickled as its paths and options, for the release that made the pickle. Start other processes
    with `spawn`, and not with `fork`.
    """

    def __init__(self, model: Stored, /, **options: Any) -> None:
        self._reopen = opener(model, options)
        keys = _options.to_native(self._reopen.keywords)
        if isinstance(model, bytes):
            self._native = call(native.Model.of_bytes, model, keys)
        else:
            self._native = call(native.Model.open, _paths(model), keys)
        self._defaults = _options.for_pipelines(self._reopen.keywords)
        self._call = Caller()

    def predict(self, source: InputLike, /, *, pixels: Pixels | None = None) -> Result:
        """Runs the model on one input, which is one of these:

        - A picture's path, or its `http://`, `https://` or `file://` URL. A URL's login and query stay out of
          results and errors.
        - `bytes` of an encoded picture. They are never taken for a file's name.
        - A `uint8` array of `[H, W]` or `[H, W, 1, 3 or 4]`, with any strides. **It is taken as RGB: for
          OpenCV's, pass `pixels="bgr"`.** There are also `"nv12"` and `"i420"`. It is not copied, and
          `Result.draw` shows what it holds by then.
        - A Pillow image. Its EXIF tag is applied, so turn it only with `ImageOps.exif_transpose`, which removes
          the tag. Alpha is left out, and 16 bits are scaled. Other values of the modes `I` and `F` must be on
          the scale of 0 to 255.
        - A dictionary of tensors, by the inputs' names.
        - An `Input`, which joins several of these.
        """
        given, name = _inputs.to_native(source, pixels)
        result = self._call(self._native.predict, given)
        result.source = name
        return from_native(result, source.attachment if isinstance(source, Input) else None)

    def stream(self, sources: "Sources", /, sinks: "Sinks" = (), **options: Any) -> "Pipeline":
        """A pipeline with this model: iterate over it for the results of videos, folders or your own frames."""
        from inferry._pipeline import Pipeline

        return Pipeline(self, sources, sinks, **options)

    def preprocess(self, picture: Picture, /, *, pixels: Pixels | None = None) -> NDArray[np.float32]:
        """The tensor that the model as exported gets for a picture, with a batch of one."""
        recipe = self.recipe
        if "size" not in recipe:
            raise UsageError("the model takes no pictures of a known size; give it one with size=")
        shape = next(tensor.shape for tensor in self.inputs if len(tensor.shape) == 4)
        channels = shape[3 if recipe["layout"] == "nhwc" else 1] or 3
        return prepared(_inputs.to_frame(picture, pixels)[0], recipe, channels)

    def with_recipe(self, **keys: Any) -> "Model":
        """This model with other recipe keys, such as `conf`. The two share their weights."""
        keys = _options.anchored(keys)
        _options.check_scope(keys, "recipe")
        changed = call(self._native.with_recipe, _options.to_native(keys).recipe())
        return self._derived(changed, Model.with_recipe, **keys)

    def then(
        self,
        model: "Model",
        /,
        *,
        name: str = "",
        on: str | int | Sequence[str | int] = (),
        margin: float = 0,
        min_size: float = 0,
        align_faces: bool | None = None,
    ) -> "Model":
        """A cascade: `model` runs on the crop of each object of the classes `on`, and fills `Detection.then`.

        Faces are aligned by their five keypoints for a model that embeds, unless `align_faces` says otherwise.
        """
        classes = [str(one) for one in _options.each_of(on)]
        cascade = call(self._native.then, model._native, name, classes, margin, min_size, align_faces)
        keys = {"name": name, "on": classes, "margin": margin, "min_size": min_size}
        if align_faces is not None:  # A folder that `inferry.ray` resumes knows its model by these keys.
            keys["align_faces"] = align_faces
        return self._derived(cascade, Model.then, model, **keys)

    def with_gallery(
        self, gallery: PathLike, *, min_similarity: float | None = None, follower: str = ""
    ) -> "Model":
        """This model or cascade, with the names that match each embedding as `classes` beside it.

        `gallery` is a folder of photos, as NAME.jpg or NAME/*.jpg. `follower` names the one model of a cascade
        that it is for.
        """
        keys = _options.anchored({"gallery": gallery, "min_similarity": min_similarity})
        labelled = call(self._native.with_gallery, _options.to_native(keys), follower)
        return self._derived(labelled, Model.with_gallery, **keys, follower=follower)

    def with_node_replaced(self, node: str, op: str, attributes: Attributes | None = None) -> "Model":
        """A model in which a node, named by itself or its output, is a registered op instead."""
        edited = call(self._native.with_node_replaced, node, op, dict(attributes or {}))
        return self._derived(edited, Model.with_node_replaced, node, op, attributes)

    def with_op_after(self, tensor: str, op: str, attributes: Attributes | None = None) -> "Model":
        """A model in which whatever read that tensor reads a registered op's result of it instead."""
        edited = call(self._native.with_op_after, tensor, op, dict(attributes or {}))
        return self._derived(edited, Model.with_op_after, tensor, op, attributes)

    def save(self, file: PathLike, /, *, portable: bool = True) -> None:
        """As .ferry, a compiled engine file; as .onnx, the model with every custom op lowered.

        `portable=False` leaves the ONNX model out of an engine file.
        """
        call(self._native.save, file, portable)

    @property
    def inputs(self) -> list[TensorInfo]:
        return call(self._native.inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return call(self._native.outputs)

    @property
    def metadata(self) -> dict[str, str]:
        return call(self._native.metadata)

    @property
    def recipe(self) -> dict[str, Any]:
        """How `predict` reads this model, with the keys of a recipe file."""
        return _options.recipe_keys(call(self._native.recipe))

    @property
    def runtime(self) -> RuntimeChoice:
        """Which runtime is in use, and why not the earlier ones. Compiles the network if nothing has yet."""
        return RuntimeChoice(*call(self._native.runtime))

    @property
    def runtime_times(self) -> list[RuntimeTime]:
        """Empty until a long run under "auto" has had them timed on this machine."""
        return [RuntimeTime(*time) for time in self._native.runtime_times()]

    def _derived(
        self, made: native.Model, method: Callable[..., "Model"], /, *arguments: Any, **keys: Any
    ) -> "Model":
        model = object.__new__(Model)
        model._native, model._defaults, model._call = made, self._defaults, Caller()
        model._reopen = partial(method, self, *arguments, **keys)
        return model

    def __reduce__(self) -> tuple[Callable[[], "Model"], tuple[()]]:
        return self._reopen, ()

    def __repr__(self) -> str:
        origin = self._reopen.args[0]
        if isinstance(origin, Model):
            return f"<inferry.Model made from {origin!r}>"
        return f"<inferry.Model {'in memory' if isinstance(origin, bytes) else ', '.join(map(str, origin))}>"
