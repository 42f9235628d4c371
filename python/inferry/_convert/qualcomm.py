"""--to dlc: everything that Qualcomm's converter needs, and the converter itself where its SDK is present."""

import os
import shlex
import shutil
from pathlib import Path

import onnx

from inferry._convert import files, tools
from inferry._convert.files import Recipe
from inferry._convert.job import Job, for_checking, predict, tensor_for
from inferry._errors import Error, UsageError
from inferry._library import logger
from inferry._model import Model

OPSET = 17  # Boards are often tied to an old SDK, which knows only old opsets.
SDK_VARIABLES = ("QAIRT_SDK_ROOT", "SNPE_ROOT", "QNN_SDK_ROOT")
HOST = "x86_64-linux-clang"


def _sdk_environment() -> dict[str, str]:
    """With what the SDK's envsetup.sh would add, where a variable names the SDK."""
    environment = dict(os.environ)
    if root := next(filter(None, map(environment.get, SDK_VARIABLES)), None):
        for name, part in (
            ("PATH", f"bin/{HOST}"),
            ("LD_LIBRARY_PATH", f"lib/{HOST}"),
            ("PYTHONPATH", "lib/python"),
        ):
            environment[name] = ":".join(
                filter(None, [str(Path(root, part).absolute()), environment.get(name)])
            )
    return environment


def _commands(job: Job, model: onnx.ModelProto, is_older_sdk: bool) -> list[list[str]]:
    """To be run in the work folder. Both generations of the converter are made to take NHWC."""
    name = model.graph.input[0].name
    layout = ["--source_model_input_layout", name, "NCHW", "--desired_input_layout", name, "NHWC"]
    converter = ["snpe-onnx-to-dlc"] if is_older_sdk else ["qairt-converter", *layout]
    quantizer = "snpe-dlc-quantize" if is_older_sdk else "qairt-quantizer"
    outputs = ",".join(output.name for output in model.graph.output)

    steps = [[*converter, "--input_network", "model.onnx", "--output_path", "converted.dlc"]]
    if job.request.quantizes:
        steps.append(
            [
                quantizer,
                "--input_dlc",
                steps[-1][-1],
                "--input_list",
                "calibration.txt",
                "--output_dlc",
                "quantized.dlc",
            ]
        )
    if job.request.target:
        chip = ["--htp_socs", job.request.target, "--set_output_tensors", outputs]
        steps.append(
            ["snpe-dlc-graph-prepare", "--input_dlc", steps[-1][-1], *chip, "--output_dlc", "prepared.dlc"]
        )
    return steps


def _plan_recipe_file(job: Job, recipe: Recipe) -> None:
    """A DLC holds no recipe, so all of it lies beside it, where it may have to serve the original too."""
    shared = dict(recipe)
    if job.recipe_file.others and "head" in recipe:
        if recipe["head"] != job.recipe["head"]:
            raise UsageError(
                f"{job.recipe_file.path}: it would be the recipe of {job.recipe_file.others[0]} too, whose head "
                "is another; give the DLC another name with -o"
            )
        if recipe.get("activation") != job.recipe.get("activation"):
            del shared["activation"]  # The decoder tells probabilities by their values.
    job.recipe_file.plan(shared, recipe)


def _work_folder(job: Job) -> Path:
    folder = job.request.output.with_name(f"{job.request.output.stem}_dlc")
    recipe = folder / "model.toml"
    if (
        folder.exists()
        and any(folder.iterdir())
        and not (recipe.is_file() and not files.RecipeFile(recipe).is_users)
    ):
        raise UsageError(
            f"{folder}: it holds other files than an earlier conversion's; give the DLC another name with -o"
        )
    return folder


def _write_inputs(job: Job, model: onnx.ModelProto, recipe: Recipe, folder: Path) -> None:
    pictures = job.calibration() if job.request.quantizes else []
    names = [f"calibration/{index:04}.raw" for index in range(len(pictures))]
    with files.filling(folder) as staged:
        files.write_recipe(staged / "model.toml", recipe)
        onnx.save(model, staged / "model.onnx")
        if pictures:
            (staged / "calibration").mkdir()
            (staged / "calibration.txt").write_text("".join(f"{name}\n" for name in names))
        for name, picture in zip(names, pictures, strict=True):
            (staged / name).write_bytes(
                tensor_for(model, recipe, picture.frame()).transpose(0, 2, 3, 1).tobytes()
            )
    if not pictures:  # An earlier conversion's would pass for this model's.
        shutil.rmtree(folder / "calibration", ignore_errors=True)
        (folder / "calibration.txt").unlink(missing_ok=True)
    logger.info("wrote the converter's inputs to %s", folder)


def _run_step(job: Job, step: list[str], folder: Path, environment: dict[str, str]) -> None:
    logger.info("running %s", shlex.join(step))
    made = folder / step[-1]
    made.unlink(missing_ok=True)
    try:
        status, lines = tools.run(step, folder, environment)
        if status != 0 or not made.is_file():
            raise Error(
                f"{job.request.model}: {step[0]} failed ({tools.last_words(status, lines)}); -v shows all that it said"
            )
    except BaseException:
        made.unlink(missing_ok=True)
        raise


def convert(job: Job) -> None:
    folder = _work_folder(job)
    model, recipe = job.for_accelerator(OPSET)
    _plan_recipe_file(job, recipe)
    cut = Model(model.SerializeToString(), **recipe | for_checking(recipe))
    job.check("the cut model", lambda _, frame: predict(cut, frame), "try --as-exported")

    _write_inputs(job, model, recipe, folder)

    environment = _sdk_environment()
    has_newer, has_older = (
        shutil.which(tool, path=environment.get("PATH")) for tool in ("qairt-converter", "snpe-onnx-to-dlc")
    )
    steps = _commands(job, model, bool(has_older and not has_newer))
    if not has_newer and not has_older:
        job.recipe_file.write()
        logger.warning(
            "Qualcomm's SDK is not on PATH or in QAIRT_SDK_ROOT, so there is no DLC yet; where it is, run these commands"
        )
        last = ["cp", steps[-1][-1], f"../{job.request.output.name}"]
        script = " &&\n".join(map(shlex.join, [["cd", os.path.join(".", folder)], *steps, last]))  # noqa: PTH118
        with files.writing("stdout"), open(1, "wb", closefd=False) as stdout:  # A path need not be text.
            stdout.write(os.fsencode(script + "\n"))
        return
    for step in steps:
        _run_step(job, step, folder, environment)
    job.recipe_file.write_with(folder / steps[-1][-1])
    logger.info(
        "wrote %s; nothing here can run it, so check it on the device with `inferry verify`",
        job.request.output,
    )
