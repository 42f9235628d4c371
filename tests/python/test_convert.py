import errno
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import inferry
from helpers import (
    INFERRY,
    ROOT,
    assert_same_detections,
    call,
    colour_model,
    error_of,
    ffmpeg,
    picture,
    run,
    save_model,
    video,
)
from helpers import inferry as command
from inferry._convert import files, graph
from models import limited_to, wait_until
from test_specialisation import tiny_yolo

RKNN_PYTHON = ROOT / ".deps/rknn/bin/python"

# Keeps what it is given, and simulates with the float graph. FAULT spoils it as the real one can be spoilt.
FAKE_TOOLKIT = """
import errno
import json, os, shutil
import numpy as np, onnxruntime

class RKNN:
    def __init__(self, verbose): self.fault = os.environ.get("FAULT")
    def config(self, **config): self.given = config
    def load_onnx(self, model): self.session = onnxruntime.InferenceSession(model)
    def init_runtime(self): print("\\x1b[31mE RKNN: [12:00:00.000] an op runs on the CPU\\x1b[0m")
    def release(self): shutil.copytree(".", os.environ["KEPT"], dirs_exist_ok=True)
    def export_rknn(self, path): json.dump(self.given, open(path, "w"))
    def build(self, quantize, dataset):
        if self.fault == "crash" or (self.fault == "rule" and "disable_rules" not in self.given):
            raise ValueError("add disable_rules=['a_rule'] to the config")
    def inference(self, inputs, data_format):
        pixels = (inputs[0] - np.float32(self.given["mean_values"])) / np.float32(self.given["std_values"])
        outputs = self.session.run(None, {self.session.get_inputs()[0].name: pixels.transpose(0, 3, 1, 2)})
        return [output * (self.fault != "zeros") for output in outputs]
"""


def photos(count=24, size=(400, 300)):
    Path("photos").mkdir(exist_ok=True)
    for index in range(count):
        blocks = np.random.default_rng(index).integers(0, 255, (12, 16, 3), np.uint8)
        Image.fromarray(blocks).resize(size).save(f"photos/{index}.bmp")
    return "photos"


def executable(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return path


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    executable("toolkit/rknn/api.py", FAKE_TOOLKIT)
    monkeypatch.setenv("KEPT", str(tmp_path / "kept"))
    python = executable("python", f'#!/bin/sh\nPYTHONPATH="{tmp_path}/toolkit" exec "{sys.executable}" "$@"')
    return ["--to", "rknn", "--target", "RK3588", "--python", f"./{python}"]


def convert(model, *arguments, **options):
    return command("convert", "-m", model, *arguments, **options)


def test_int8_leaves_the_tail_in_floats_and_carries_the_recipe():
    flags = ["--color", "bgr", "--labels", "a,b,ç", "--iou", 1]
    said = convert(tiny_yolo(), "--to", "int8", "--calibrate", photos(), "--samples", 20, *flags).stderr
    assert "calibrated with 20 pictures" in said
    assert "objects agree" in said
    nodes = onnx.load("model_int8.onnx").graph.node
    producers = {name: node.op_type for node in nodes for name in node.output}
    assert all(
        producers[node.input[0]] == producers[node.input[1]] == "DequantizeLinear"
        for node in nodes
        if node.op_type == "Conv"
    )
    assert producers[onnx.load("model.onnx").graph.output[0].name] == "Concat"
    assert (
        inferry.Model("model_int8.onnx").recipe
        == inferry.Model("model.onnx", color="bgr", labels="a,b,ç", iou=1).recipe
    )


def test_int8_keeps_the_runtimes_chatter_out_of_the_log():
    model = onnx.load(tiny_yolo())
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1]), "unused"))
    onnx.save(model, "model.onnx")
    said = convert("model.onnx", "--to", "int8", "--calibrate", photos(), "--samples", 2).stderr
    assert all(line.startswith("inferry: ") for line in said.splitlines()), said


def test_int8_feeds_other_inputs_and_calibrates_from_video():
    text = """g (float16[N,16,16,3] x, float16[1] gain) => (float16[N,3] y) <float16[3,3] w = {15360,0,0,0,15360,0,0,0,15360}> {
        mean = ReduceMean<axes = [1, 2], keepdims = 0>(x)
        scaled = Mul(mean, gain)
        y = MatMul(scaled, w) }"""
    flags = ["--constants", "gain=40", "--std", 255, "--mean", 0]
    convert(save_model(text), "--to", "int8", "--calibrate", video(frames=40), "-o", "out/", *flags)
    wanted, found = (
        run(*model, "clip.mp4")[0]["classes"][0]
        for model in (["model.onnx", *flags], ["out/model_int8.onnx"])
    )
    assert found == pytest.approx(wanted, abs=0.05)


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


def test_rknn_gets_a_cut_graph_plain_pixels_and_the_recipe(toolkit, monkeypatch):
    monkeypatch.setenv("FAULT", "rule")
    flags = {"mean": "10,20,30", "std": "200", "color": "bgr", "labels": 'a "b",c,d'}
    said = convert(
        tiny_yolo(), *toolkit, "--calibrate", photos(1), *(f"--{k}={v}" for k, v in flags.items())
    ).stderr
    assert "warning: rknn-toolkit2 says: an op runs on the CPU\n" in said
    assert "objects agree between the simulator and the original" in said
    given = json.loads(Path("model_rk3588.rknn").read_text())
    assert (given["target_platform"], given["disable_rules"]) == ("rk3588", ["a_rule"])
    assert not Path("model_rk3588.toml").exists()

    normalised = (np.load("kept/calibration0.npy").transpose(0, 2, 3, 1) - given["mean_values"]) / given[
        "std_values"
    ]
    wanted = inferry.Model("model.onnx", **flags).preprocess("photos/0.bmp").transpose(0, 2, 3, 1)
    np.testing.assert_allclose(normalised, wanted, atol=0.51 / 200)

    assert len(onnx.load("kept/model.onnx").graph.output) == 6
    Path("embedded.toml").write_text(given["custom_string"])
    found = run(
        "kept/model.onnx", "photos", "--recipe-file", "embedded.toml", "--mean", flags["mean"], "--std", 200
    )
    original = run("model.onnx", "photos", "--as-exported", *(f"--{k}={v}" for k, v in flags.items()))
    assert_same_detections(found[0]["detections"], original[0]["detections"])
    assert {one["label"] for one in found[0]["detections"]} <= {'a "b"', "c", "d"}


@pytest.mark.parametrize(
    ("fault", "said"), [("zeros", "only 0 of"), ("crash", "rknn-toolkit2 failed (ValueError")]
)
def test_a_spoilt_rknn_is_not_written(toolkit, monkeypatch, fault, said):
    monkeypatch.setenv("FAULT", fault)
    Path("model_rk3588.rknn").write_text("an earlier one")
    assert said in error_of("convert", "-m", tiny_yolo(), *toolkit, "--calibrate", photos(2))
    assert Path("model_rk3588.rknn").read_text() == "an earlier one"
    if fault == "zeros":
        assert "test pattern" in error_of("convert", "-m", "model.onnx", *toolkit)
        assert (
            "warning: only 0 of"
            in convert("model.onnx", *toolkit, "--calibrate", "photos", "--no-check").stderr
        )


def test_labels_that_do_not_fit_lie_beside_it_and_the_users_recipe_is_kept(toolkit):
    names = [letter * 400 for letter in "äbc"]
    Path("names.txt").write_text("\n".join(names))
    convert(colour_model(), *toolkit, "--labels", "names.txt", "-o", "net.rknn")
    assert "labels" not in json.loads(Path("net.rknn").read_text())["custom_string"]
    assert inferry.Model("model.onnx", recipe_file="net.toml").recipe["labels"] == names

    Path("own.toml").write_text('color = "bgr"')
    assert "other values for color" in error_of(
        "convert", "-m", "model.onnx", *toolkit, "-o", "own.rknn", status=2
    )
    assert Path("own.toml").read_text() == 'color = "bgr"'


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


def test_custom_ops_and_new_opsets_are_lowered():
    text = """<ir_version: 10, opset_import: ["" : 21, "inferry" : 1]> g (float[1,8,8,3] x) => (float[1,3] y) {
        a = inferry.HSwish(x)
        b = Gelu<approximate = "tanh">(a)
        rows, more = Split<axis = 1, num_outputs = 2>(b)
        scales = Constant<value = float[4] {1, 2, 1, 1}>()
        taller = Resize<mode = "linear", antialias = 0>(more, , scales)
        c = Gelu(taller)
        axes = Constant<value = int64[2] {1, 2}>()
        y = ReduceMean<keepdims = 0>(c, axes) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    Path("model.toml").write_text('task = "classify"')
    convert("model.onnx", "--to", "dlc", "--calibrate", photos(1))
    written = onnx.load("model_int8_dlc/model.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert ([(entry.domain, entry.version) for entry in written.opset_import], written.ir_version) == (
        [("", 17)],
        8,
    )
    scores = [
        inferry.Model(path).predict("photos/0.bmp").scores
        for path in ("model.onnx", "model_int8_dlc/model.onnx")
    ]
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert graph.shape_of(written.graph.input[0]) == [1, 3, 8, 8]

    onnx.save(onnx.parser.parse_model(text.replace("antialias = 0", "antialias = 1")), "model.onnx")
    assert "Resize cannot have antialias in opset 17" in error_of(
        "convert", "-m", "model.onnx", "--to", "dlc"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["yolov5n_fp16", "yolov8n", "yolo11n_320", "yolo26n", "yolox_nano", "yolov8n-seg_320"]
)
def test_real_models_are_prepared_for_qualcomm(data, name):
    said = convert(
        data / f"models/{name}.onnx", "--to", "dlc", "--calibrate", data / "images", "-o", "net.dlc"
    ).stderr
    assert re.search(r" (\d+) of \1 objects agree", said)
    onnx.checker.check_model("net_dlc/model.onnx", full_check=True)


@pytest.mark.parametrize("tools", ["qairt-converter qairt-quantizer", "snpe-onnx-to-dlc snpe-dlc-quantize"])
def test_dlc_prints_the_commands_that_it_runs_where_the_sdk_is(tools, monkeypatch, tmp_path):
    for variable in ("QAIRT_SDK_ROOT", "SNPE_ROOT", "QNN_SDK_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    # Each stand-in adds its arguments to the file that it read.
    stand_in = '#!/bin/sh\nfor last; do :; done\n{ [ "$1" != --input_dlc ] || cat "$2"; echo "${0##*/} $*"; } > "$last"'
    for tool in [*tools.split(), "snpe-dlc-graph-prepare"]:
        executable(f"sdk/bin/x86_64-linux-clang/{tool}", stand_in)
    arguments = ["--to", "dlc", "--target", "sm8550", "--calibrate", photos(1), "-o", "it's here/net.dlc"]
    printed = convert(tiny_yolo(), *arguments).stdout
    folder = Path("it's here/net_dlc")
    [raw] = (folder / "calibration.txt").read_text().split()
    wanted = inferry.Model("model.onnx").preprocess("photos/0.bmp").transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(np.fromfile(folder / raw, np.float32), wanted.ravel())
    original = run("model.onnx", "photos", "--as-exported")[0]["detections"]
    assert_same_detections(run(folder / "model.onnx", "photos")[0]["detections"], original)
    assert (folder / "model.toml").read_text() == Path("it's here/net.toml").read_text()

    monkeypatch.setenv("SNPE_ROOT", "sdk")
    assert convert("model.onnx", *arguments).stdout == ""
    made = Path("it's here/net.dlc").read_text()
    assert [line.split()[0] for line in made.splitlines()] == [*tools.split(), "snpe-dlc-graph-prepare"]
    if tools.startswith("qairt"):
        Path("it's here/net.dlc").unlink()
        monkeypatch.setenv("PATH", str(tmp_path / "sdk/bin/x86_64-linux-clang"), prepend=":")
        call("sh", "-c", printed)
        assert Path("it's here/net.dlc").read_text() == made


def test_a_dlcs_recipe_serves_the_original_beside_it_too():
    before = run(tiny_yolo(), photos(1))
    convert("model.onnx", "--to", "dlc", "-o", "model.dlc")
    assert "yolov8" in Path("model.toml").read_text()
    assert run("model.onnx", "photos") == before


@pytest.mark.slow
def test_a_dlcs_anchors_may_lie_beside_the_original(data):
    Path("net.onnx").write_bytes((data / "models/yolov5n_fp16.onnx").read_bytes())
    before = run("net.onnx", data / "images/dog.jpg")
    convert("net.onnx", "--to", "dlc", "-o", "net.dlc")
    assert "anchors" in Path("net.toml").read_text()
    assert run("net.onnx", data / "images/dog.jpg") == before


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


def everything_below(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_a_full_disk_leaves_the_converters_earlier_inputs_whole():
    arguments = [
        "convert",
        "-m",
        colour_model(),
        "--to",
        "dlc",
        "--calibrate",
        photos(2),
        "-o",
        "out/net.dlc",
    ]
    command(*arguments)
    before = everything_below("out")
    said = error_of(*arguments, "--color", "bgr", preexec_fn=limited_to(700))  # A picture takes 768 bytes.
    assert "out/net_dlc: " in said
    assert everything_below("out") == before
    command(*arguments, "--float")
    assert sorted(os.listdir("out/net_dlc")) == ["model.onnx", "model.toml"]  # noqa: PTH208


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_converter_leaves_nothing_half_written(ending, monkeypatch, tmp_path):
    slow_tool = '#!/bin/sh\nfor last; do :; done\necho half > "$last"\nexec sleep 600'
    executable("sdk/bin/x86_64-linux-clang/qairt-converter", slow_tool)
    monkeypatch.setenv("QAIRT_SDK_ROOT", "sdk")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    arguments = [INFERRY, "convert", "-m", colour_model(), "--to", "dlc", "-o", "out/net.dlc"]
    with subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)) as process:
        wait_until(Path("out/net_dlc/converted.dlc").exists)
        process.send_signal(ending)
    assert process.returncode == 128 + ending
    assert {path.name for path in everything_below("out")} == {"net_dlc", "model.onnx", "model.toml"}
    assert not everything_below("tmp")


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


@pytest.mark.slow
def test_int8_loses_little_accuracy(data):
    original = data / "models/yolov8n.onnx"
    convert(original, "--to", "int8", "--calibrate", data / "coco/images")
    labelled = ["--coco", data / "coco/instances.json", data / "coco/images", "--json"]
    before, after = (
        json.loads(command("eval", "-m", model, *labelled).stdout)["map50_95"]
        for model in (original, "yolov8n_int8.onnx")
    )
    assert before - after <= 0.015


@pytest.mark.slow
def test_int8_is_gentler_with_a_model_that_needs_it(data):
    said = convert(
        data / "models/yolox_nano.onnx", "--to", "int8", "--calibrate", data / "coco/images", "--samples", 20
    ).stderr
    assert "only its dense layers" in said
    assert run("yolox_nano_int8.onnx", data / "images/dog.jpg", "--classes", "dog")[0]["detections"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov5n_fp16", "yolov8n", "yolo11n_320"])
def test_rockchips_toolkit_converts_and_its_simulator_agrees(data, name):
    if not RKNN_PYTHON.exists():
        pytest.skip("rknn-toolkit2 is absent; `scripts/setup.sh rknn` installs it")
    arguments = ["--to", "rknn", "--target", "rk3588", "--calibrate", data / "coco/images", "--samples", 20]
    said = convert(data / f"models/{name}.onnx", *arguments, "--python", RKNN_PYTHON).stderr
    print(said)
    assert "objects agree between the simulator and the original, in 12 pictures" in said
    written = Path(f"{name}_rk3588.rknn").read_bytes()
    assert written.startswith(b"RKNN")
    assert b"letterbox" in written
