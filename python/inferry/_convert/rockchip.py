"""--to rknn: Rockchip's rknn-toolkit2, checked with its simulator."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from inferry._convert import agreement, files, graph, rockchip_worker, tools
from inferry._convert.files import Recipe
from inferry._convert.job import Job, for_checking, predict, tensor_for
from inferry._errors import Error, UsageError
from inferry._inputs import to_frame
from inferry._library import logger, native
from inferry._model import Model
from inferry._results import Result
from inferry._session import Session

NEWEST_OPSET = 19
CUSTOM_STRING_BYTES = 1023
INSTALL = "install rknn-toolkit2 in an environment of its own, and name its Python with --python"


def _custom_string(recipe: Recipe) -> str | None:
    """The recipe as TOML, if that fits into the model."""
    text = files.to_toml(recipe)
    labels = recipe.get("labels", [])
    if len(labels) > 1 and all(name and name == name.strip() and "," not in name for name in labels):
        rest = {key: value for key, value in recipe.items() if key != "labels"}
        text = files.to_toml(rest) + f"labels = {json.dumps(','.join(labels), ensure_ascii=False)}\n"
    text = "".join(line.replace(" = ", "=", 1) for line in text.splitlines(keepends=True))
    return text if len(text.encode()) <= CUSTOM_STRING_BYTES else None


def _split_recipe(recipe: Recipe) -> tuple[str, Recipe]:
    """What goes into the model, and what must lie beside it."""
    for moved in ((), ("labels",), ("labels", "classes")):
        if text := _custom_string({key: value for key, value in recipe.items() if key not in moved}):
            return text, {key: recipe[key] for key in moved if key in recipe}
    raise Error("its recipe does not fit into an .rknn file even without the labels; leave out some options")


def _python(job: Job) -> str:
    named = job.request.python or sys.executable
    found = shutil.which(Path(named, "bin/python") if Path(named).is_dir() else named)
    if found is None:
        raise UsageError(f"{named}: there is no such Python; {INSTALL}")
    return str(Path(found).absolute())


def _run_toolkit(job: Job, python: str, folder: Path) -> None:
    is_own = python == sys.executable
    environment = {
        key: value for key, value in os.environ.items() if is_own or key not in ("PYTHONPATH", "PYTHONHOME")
    }
    disabled: list[str] = []
    while True:
        status, lines = tools.run([python, "-u", rockchip_worker.__file__, *disabled], folder, environment)
        # An optimisation that trips over a graph says how to do without it. YOLO11 needs that.
        blamed = re.findall(r"disable_rules=\[([^\]]*)\]", "\n".join(lines)) if status else []
        rules = sorted(set(re.findall(r"\w+", " ".join(blamed))) - set(disabled))
        if not rules:
            break
        logger.info("rknn-toolkit2's rule %s fails on this model, so it goes again without", rules[0])
        disabled += rules
    if status == rockchip_worker.NO_TOOLKIT:
        raise Error(f"{python} cannot import rknn-toolkit2 ({tools.last_words(status, lines)}); {INSTALL}")
    if status != 0:
        raise Error(
            f"{job.request.model}: rknn-toolkit2 failed ({tools.last_words(status, lines)}); -v shows all that it said"
        )
    for line in lines:  # It logs errors and still succeeds.
        if line.startswith("E RKNN"):
            logger.warning("rknn-toolkit2 says: %s", re.sub(r"^E RKNN: (\[[\d:.]+\] )?", "", line))


def _pattern() -> native.Frame:
    blocks = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    return to_frame(blocks.repeat(16, 0).repeat(16, 1))[0]


def _simulated(folder: Path, index: int) -> list[NDArray[np.float32]]:
    with np.load(folder / f"check/{index}.npz") as stored:
        return [stored[f"arr_{position}"] for position in range(len(stored.files))]


def _check(job: Job, model: onnx.ModelProto, recipe: Recipe, folder: Path) -> None:
    """Reads the simulator's outputs by the recipe that the device will find, in the model and beside it."""
    cure = (
        "calibrate with more pictures like those it will see, or add --float"
        if job.request.quantizes
        else "look for values beyond float16's range"
    )
    reader = Model(
        graph.stand_in_for(model),
        recipe_file=folder / "embedded.toml",
        labels=recipe.get("labels"),
        std=1,
        **for_checking(recipe),
    )

    def results_for(index: int, frame: native.Frame) -> Result:
        outputs = zip(reader.inputs[1:], _simulated(folder, index), strict=True)
        return predict(
            reader, frame, {port.name: array.astype(port.dtype).ravel() for port, array in outputs}
        )

    job.check("the simulator", results_for, cure)
    if not job.expected:
        session = Session(Model(model.SerializeToString()))
        wanted = session.run(tensor_for(model, recipe, _pattern()).astype(session.inputs[0].dtype))
        if not all(map(agreement.are_close, wanted.values(), _simulated(folder, 0))):
            job.reject("the simulator's outputs for a test pattern are not the original's", cure)
        else:
            logger.info("the simulator's outputs for a test pattern are close to the original's")


def convert(job: Job) -> None:
    python = _python(job)
    model, recipe = job.for_accelerator(NEWEST_OPSET)
    channels = graph.shape_of(model.graph.input[0])[1]
    plain = {key: value for key, value in recipe.items() if key not in ("mean", "std")}
    embedded, beside = _split_recipe(plain)
    job.recipe_file.plan(beside, recipe)

    def pixels(frame: native.Frame) -> NDArray[np.uint8]:
        """As the backend feeds them: the model normalises them itself."""
        return np.rint(tensor_for(model, plain | {"mean": 0, "std": 1}, frame)).astype(np.uint8)

    folder = job.scratch / "rknn"
    (folder / "check").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    (folder / "embedded.toml").write_text(embedded, encoding="utf-8")
    calibrates = job.request.quantizes and not graph.is_quantized(model)
    names = []
    for index, picture in enumerate(job.calibration() if calibrates else ()):
        names.append(f"calibration{index}.npy")
        np.save(folder / names[-1], pixels(picture.frame()))
    (folder / "dataset.txt").write_text("".join(f"{name}\n" for name in names))
    for index, frame in enumerate([frame for frame, _ in job.expected] or [_pattern()]):
        np.save(folder / f"check/{index}.npy", np.ascontiguousarray(pixels(frame).transpose(0, 2, 3, 1)))
    config = {
        "target_platform": job.request.target,
        "mean_values": [recipe["mean"][:channels]],
        "std_values": [recipe["std"][:channels]],
        "custom_string": embedded,
    }
    (folder / "job.json").write_text(json.dumps({"config": config, "quantize": calibrates}))

    how = (
        f"to 8 bits, calibrated with {len(names)} pictures"
        if calibrates
        else "with its own quantization"
        if graph.is_quantized(model)
        else "to float16; --calibrate IMAGES makes a faster one of 8 bits"
    )
    logger.info("rknn-toolkit2 converts it for %s %s", job.request.target, how)
    _run_toolkit(job, python, folder)
    _check(job, model, recipe, folder)
    job.recipe_file.write_with(folder / "model.rknn")
    logger.info("wrote %s", job.request.output)
