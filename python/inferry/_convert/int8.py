"""--to int8: ONNX Runtime's quantizer, in the form that the target takes."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization, set_default_logger_severity

from inferry._convert import files, graph, opset
from inferry._convert.files import Recipe
from inferry._convert.job import Job, about, for_checking, picture_input, predict, tensor_for
from inferry._errors import Error, UsageError
from inferry._library import logger, native
from inferry._model import Model
from inferry._results import Result

Feed = dict[str, NDArray[Any]]

PER_CHANNEL_OPSET = 13
QNN_OPSET = 21  # The provider lags behind the standard.
WITH_WEIGHTS = ["Conv", "ConvTranspose", "Gemm", "MatMul"]


@dataclass(frozen=True)
class Form:
    """The quantizer's arguments. If they fail the check, the `fallback` is tried, and its `loss` told."""

    best: dict[str, Any]
    fallback: dict[str, Any]
    loss: str = "only its dense layers are quantized, which gains less speed"


class Reader:
    """What the quantizer calls a CalibrationDataReader."""

    def __init__(self, feeds: Iterator[Feed]) -> None:
        self._feeds = feeds

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _tail_of(model: onnx.ModelProto) -> list[str]:
    """The nodes after the last layers with weights. They join values of any size, such as boxes and scores."""
    producers = {name: node for node in model.graph.node for name in node.output}

    def has_weights(node: onnx.NodeProto) -> bool:
        source = producers.get(node.input[0]) if node.input else None
        while source is not None and source.op_type in ("Reshape", "Transpose"):
            source = producers.get(source.input[0])
        averages = source is not None and source.op_type == "Softmax"  # As YOLOv8 does over its distances.
        return node.op_type in WITH_WEIGHTS and not averages

    tail: set[str] = set()
    pending = [output.name for output in model.graph.output]
    while pending:
        node = producers.get(pending.pop())
        if node is not None and node.name not in tail and not has_weights(node):
            tail.add(node.name)
            pending += [] if node.op_type == "Shape" else node.input
    return sorted(tail)


def _gentle(model: onnx.ModelProto) -> dict[str, Any]:
    """Around a depthwise convolution, channels differ too much in size to share a scale."""
    dense = ["Conv", "Gemm", "MatMul"]
    grouped = [
        node.name for node in model.graph.node if any(a.name == "group" and a.i > 1 for a in node.attribute)
    ]
    return {
        "op_types_to_quantize": dense,
        "nodes_to_exclude": _tail_of(model) + grouped,
        "extra_options": {"OpTypesToExcludeOutputQuantization": dense},
    }


def _usual_form(model: onnx.ModelProto) -> Form:
    return Form({"nodes_to_exclude": _tail_of(model)}, _gentle(model))


def _tensorrt_form(model: onnx.ModelProto) -> Form:
    """It takes only signed values around 0, and no quantized bias. It fuses what follows a layer by itself."""
    symmetric = {
        "activation_type": quantization.QuantType.QInt8,
        "extra_options": {
            "ActivationSymmetric": True,
            "WeightSymmetric": True,
            "QuantizeBias": False,
            "OpTypesToExcludeOutputQuantization": WITH_WEIGHTS,
        },
    }
    best = {"op_types_to_quantize": WITH_WEIGHTS, "nodes_to_exclude": _tail_of(model)}
    return Form(best | symmetric, _gentle(model) | symmetric)


def _qnn_form(model: onnx.ModelProto) -> Form:
    """A chip without float16 leaves to the CPU any node that is not quantized, of whatever kind."""
    kinds = sorted({node.op_type for node in model.graph.node} - {"Cast", "Constant", "Shape"})
    # It refuses a tensor without a range. Unforced, the quantizer passes over a pooling of the input.
    options = {"MinimumRealRange": 1e-4, "ForceQuantizeNoInputCheck": True}
    whole = {"op_types_to_quantize": kinds, "extra_options": options}
    return Form(
        whole,
        whole | {"nodes_to_exclude": _tail_of(model)},
        "its tail stays in floats, which a chip without float16 leaves to the CPU",
    )


FORMS = {"": _usual_form, "tensorrt": _tensorrt_form, "qnn": _qnn_form}


def _quantize(job: Job, model: onnx.ModelProto, feeds: Iterator[Feed], choices: dict[str, Any]) -> Path:
    source, target = job.scratch / "float.onnx", job.scratch / "int8.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), source)
    logging.getLogger().setLevel(logging.ERROR)  # The quantizer advises on steps that do not apply.
    if not logger.isEnabledFor(logging.DEBUG):
        set_default_logger_severity(3)  # Errors. Its sessions would list each unused initializer.
    try:
        quantization.quantize_static(
            source,
            target,
            Reader(feeds),
            per_channel=True,
            **{"activation_type": quantization.QuantType.QUInt8} | choices,
        )
    except (Error, OSError):
        raise
    except Exception as error:
        raise Error(
            f"{job.request.model}: ONNX Runtime's quantizer failed ({' '.join(str(error).split())})"
        ) from None

    return target


def _float_model(job: Job) -> tuple[onnx.ModelProto, Recipe]:
    job.model.save(lowered := job.scratch / "lowered.onnx")
    model = onnx.load(lowered)
    if graph.is_quantized(model):
        raise UsageError(f"{job.request.model}: it is quantized already; convert the float model")
    recipe = job.recipe
    if job.request.target == "qnn":  # Cut at its head, it has no tail that needs floats.
        model, recipe = job.for_accelerator(QNN_OPSET)
        recipe["layout"] = "nchw"
    graph.widen_floats(model)
    with about(job.request.model):
        model = opset.with_opset(model, max(graph.opset_of(model), PER_CHANNEL_OPSET))
    graph.constants_to_weights(model)
    uses = Counter(node.name for node in model.graph.node)
    for index, node in enumerate(model.graph.node):  # The quantizer tells nodes apart by their names.
        if not node.name or uses[node.name] > 1:
            node.name = f"{node.name or node.op_type}#{index}"
    return model, {key: value for key, value in recipe.items() if key not in ("outputs", "shape")}


def convert(job: Job) -> None:
    model, recipe = _float_model(job)
    tells_its_recipe = files.quiet_recipe(model.SerializeToString(), as_exported=True) == recipe
    job.recipe_file.plan({} if tells_its_recipe else recipe, recipe)

    picture = picture_input(model)
    others = job.other_inputs(model, recipe)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(picture.type.tensor_type.elem_type)
    batch = max(graph.shape_of(picture)[0], 1)
    chosen = job.calibration()

    def feeds() -> Iterator[Feed]:
        for each in chosen:
            tensor = tensor_for(model, recipe, each.frame())
            yield {
                picture.name: (tensor if dtype.kind == "f" else np.rint(tensor))
                .astype(dtype)
                .repeat(batch, 0)
            } | others

    logger.info("ONNX Runtime quantizes it, calibrated with %d pictures", len(chosen))

    def results_of(file: Path) -> Callable[[int, native.Frame], Result]:
        converted = Model(file, **recipe | for_checking(recipe), as_exported=job.checks_as_exported)
        return lambda _, frame: predict(converted, frame)

    form = FORMS[job.request.target](model)
    file = _quantize(job, model, feeds(), form.best)
    agrees, finding = job.compare("the 8-bit model", results_of(file))
    if not agrees:
        logger.warning("%s, so now %s", finding, form.loss)
        file = _quantize(job, model, feeds(), form.fallback)
    job.check("the 8-bit model", results_of(file), "calibrate with more pictures like those it will see")
    with file.open("ab") as end:
        end.write(files.onnx_mark(file.stat().st_size))
    job.recipe_file.write_with(file)
    logger.info("wrote %s", job.request.output)
