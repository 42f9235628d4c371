"""What `convert` does for every target: requests, pictures, and the files that it writes."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import inferry
from converting import convert
from helpers import (
    INFERRY,
    colour_model,
    error_of,
    ffmpeg,
    photos,
    picture,
    run,
    save_model,
)
from helpers import inferry as command
from inferry._convert import files
from test_specialisation import tiny_yolo


def test_a_bad_picture_is_told_and_stops_nothing():
    photos(2)
    Path("photos/bad.jpg").write_text("no picture")
    assert "bad.jpg" in error_of("convert", "-m", colour_model(), "--to", "dlc", "--calibrate", "photos")
    assert len(list(Path("model_int8_dlc/calibration").iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("--to tflite", 2, "--to int8|rknn|dlc"),
        ("--to int8", 2, "--calibrate IMAGES"),
        ("--to int8 --calibrate . --target rk3588", 2, "tensorrt or qnn"),
        ("--to dlc --target QCS6490", 2, "has no float16"),
        ("--to rknn", 2, "--target"),
        ("--to dlc --conf 7", 2, "conf"),
        ("--to dlc -o x.onnx", 2, "saved as .dlc"),
        ("--to int8 --calibrate . -o model.onnx", 2, "would be overwritten"),
        ("--to rknn --target rk3588 --python ./gone", 2, "no such Python"),
        (f"--to rknn --target rk3588 --python {sys.executable}", 1, "cannot import rknn-toolkit2"),
    ],
)
def test_wrong_requests(arguments, status, said):
    assert said in error_of("convert", "-m", colour_model(), *arguments.split(), status=status)
    assert {path.name for path in Path().iterdir()} <= {"cache", "model.onnx"}


def test_a_python_without_the_package_is_named(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("INFERRY_PYTHON", sys.executable)
    assert "pip install 'inferry[convert]'" in error_of("convert", "-m", colour_model(), "--to", "dlc")


@pytest.mark.parametrize("package", ["onnx", "onnxruntime"])
def test_a_package_of_the_extra_that_is_absent_is_named(monkeypatch, package):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"import sys; sys.modules[{package!r}] = None")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=":")
    monkeypatch.setenv("INFERRY_PYTHON", sys.executable)
    error = error_of("convert", "-m", colour_model(), "--to", "int8", "--calibrate", picture())
    assert f"needs the package {package}; " in error
    assert error.endswith("pip install 'inferry[convert]'")


def test_a_model_that_inferry_did_not_write_is_kept():
    own = Path(colour_model("own.onnx")).read_bytes()
    for writing in (["build"], ["convert", "--to", "int8", "--calibrate", photos(2)]):
        Path("own.onnx").write_bytes(own)
        arguments = [*writing, "-m", tiny_yolo(), "-o", "own.onnx"]
        assert "--overwrite" in error_of(*arguments, status=2)
        assert Path("own.onnx").read_bytes() == own
        command(*arguments, "--overwrite")
        command("build", "-m", "model.onnx", "-o", "own.onnx")
        command(*arguments)
        onnx.checker.check_model(edited := onnx.load("own.onnx"))
        edited.doc_string = "now mine"
        onnx.save(edited, "own.onnx")
        assert "--overwrite" in error_of(*arguments, status=2)


def test_a_shared_recipe_changes_no_other_model():
    flags = ["--to", "dlc", "-o", "model.dlc", "--classes", 1, "--conf", 0.6]
    said = error_of("convert", "-m", tiny_yolo(), *flags, status=2)
    assert all(word in said for word in ("model.onnx too", "classes", "conf", "another name with -o"))
    assert not Path("model.toml").exists()

    Path("net.rknn").touch()
    files.RecipeFile(Path("net.dlc")).plan({}, {})
    with pytest.raises(inferry.UsageError, match=r"net\.rknn too, and set its color"):
        files.RecipeFile(Path("net.dlc")).plan({"color": "bgr"}, {"color": "bgr"})


@pytest.mark.parametrize("failing", ["pathlib.Path.write_text", "shutil.copyfile"])
def test_a_full_disk_leaves_neither_model_nor_recipe(failing, monkeypatch):
    def fill(first, second, **_):
        (second if isinstance(second, Path) else first).touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("converted").touch()
    recipe_file = files.RecipeFile(Path("out/net.dlc"))
    recipe_file.plan({"color": "bgr"}, {"color": "bgr"})
    with monkeypatch.context() as patch:
        patch.setattr(failing, fill)
        with pytest.raises(OSError, match="out/net"):
            recipe_file.write_with(Path("converted"))
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize(("to", "locale"), [("int8", "C"), ("dlc", "C.UTF-8")])
def test_any_name_is_a_plain_file(to, locale):
    name = "写真 12:30 %d caf\udce9"
    Path(colour_model()).rename(f"{name}.onnx")
    picture(f"{name}/{name}.png"), picture(f"{name}/.hidden.png")
    done = subprocess.run(
        [INFERRY, "convert", "-m", f"{name}.onnx", "--to", to, "--calibrate", name, "--color", "bgr"],
        capture_output=True,
        env=os.environ | {"LC_ALL": locale, "PYTHONIOENCODING": "utf-8:strict"},
    )
    assert (done.returncode, b"only 1 pictures" in done.stderr) == (0, True), done.stderr
    written = f"{name}_int8.onnx" if to == "int8" else f"{name}_int8_dlc/model.onnx"
    assert inferry.Model(written).recipe["color"] == "bgr"
    assert to == "int8" or os.fsencode(f"./{name}_int8_dlc") in done.stdout


def test_calibration_sees_what_a_run_sees():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(f"{photos(1)}/0.bmp").save("turned.jpg", exif=exif)
    ffmpeg("-i", "photos/0.bmp", "-vf", "setsar=2", "anamorphic.mp4")
    model = save_model("g (float[1,3,16,16] x) => (float[1,3,16,16] y) { y = Relu(x) }")
    flags = ["--task", "raw", "--resize", "letterbox", "--std", 255]
    for source in ("turned.jpg", "anamorphic.mp4"):
        convert(model, "--to", "dlc", "--calibrate", source, *flags)
        given = np.fromfile("model_int8_dlc/calibration/0000.raw", np.float32).reshape(16, 16, 3)
        wanted = run(model, source, *flags)[0]["outputs"]["y"]["data"]
        np.testing.assert_allclose(given.transpose(2, 0, 1).ravel(), wanted, atol=1e-4)


def test_the_users_recipe_does_not_swallow_a_flag(toolkit):
    convert(colour_model(), "--to", "dlc", "-o", "own.dlc")
    Path("own.toml").write_text(own := Path("own.toml").read_text().removeprefix(files.MARK))
    stated = inferry.Model("model.onnx").recipe["top_k"]
    arguments = ["convert", "-m", "model.onnx", "--to", "dlc", "-o", "own.dlc"]
    assert "other values for top_k" in error_of(*arguments, "--top-k", stated + 1, status=2)
    assert "lacks classes" in error_of(*arguments, "--classes", 1, status=2)
    command(*arguments, "--top-k", stated)
    assert Path("own.toml").read_text() == own

    Path("net.toml").write_text("top_k = 1")  # It would beat the recipe in the model.
    assert "top_k" in error_of(
        "convert", "-m", "model.onnx", *toolkit, "-o", "net.rknn", "--top-k", 2, status=2
    )
