"""What verify compares with what, on models of a few nodes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import colour_model, error_of, inferry, picture, run, save_model, video
from simulated import convert
from test_specialisation import tiny_yolo
from verifying import verify


def test_the_onnx_file_does_not_stand_in_for_a_compiled_one():
    compiled = convert(colour_model(), "net.rknn")
    assert "nothing to check" in error_of("verify", "-m", compiled, "-m", "model.onnx", picture())


def test_flags_hold_for_both_sides_where_the_model_says_nothing():
    model, red = colour_model(), picture()
    verify(model, red, "--color", "bgr", "--std", 50, agrees=True)
    assert verify(model, red, "--color", "bgr", "--reference", model, agrees=False)["cure"] == "--color rgb"
    Path("bgr.toml").write_text('color = "bgr"')
    verify(model, red, "--color", "bgr", "--reference", model, "--reference-recipe", "bgr.toml", agrees=True)


def test_an_engine_is_checked_against_the_model_that_it_holds():
    inferry("build", "-m", colour_model(), "-o", "net.ferry", "-r", "openvino")
    assert verify("net.ferry", picture(), agrees=True)["target"]["runtime"] == "openvino:cpu"
    inferry("build", "-m", "model.onnx", "-o", "bare.ferry", "--no-portable")
    assert "--reference" in error_of("verify", "-m", "bare.ferry", picture(), status=2)
    verify("bare.ferry", picture(), "--reference", "model.onnx", agrees=True)


def test_a_runtime_that_is_missing_is_never_passed_by_its_fallback():
    assert "nothing to check" in error_of("verify", "-m", colour_model(), picture(), "-r", "snpe")


def test_tensors_are_compared_where_there_is_no_task():
    def scaling(factor, path):
        return save_model(
            f"g (float[1,4] x) => (float[1,4] y) <float k = {{{factor}}}> {{ y = Mul(x, k) }}", path
        )

    np.save("x.npy", np.float32([1, 2, 3, 4]))
    verify(scaling(2, "right.onnx"), "x.npy", "--save", "saved.json", agrees=True)
    for reference in ("right.onnx", "saved.json"):
        arguments = [scaling(2.2, "near.onnx"), "--reference", reference, "x.npy"]
        assert verify(*arguments, agrees=True)["tensor_error"] == pytest.approx(0.1)
        assert verify(*arguments, "--tolerance", 0.05, agrees=False)["cause"] == "unknown"


def test_a_video_is_sampled_and_a_saved_reference_knows_files_by_content():
    model, clip = colour_model(), video(frames=40)
    assert verify(model, clip, "--max-frames", 10, "--save", "saved.json", agrees=True)["inputs"] == 10
    assert sorted(
        int(key.split(":")[1]) for key in json.loads(Path("saved.json").read_text())["answers"][""]
    ) == list(range(0, 40, 4))
    Path(clip).rename("renamed.mp4")
    # As an editor on Windows would leave it.
    pretty = json.dumps(json.loads(Path("saved.json").read_text()), indent=2).replace("\n", "\r\n")
    Path("edited.json").write_bytes(pretty.encode("utf-8-sig"))
    for saved in ("saved.json", "edited.json"):
        assert verify(model, "renamed.mp4", "--reference", saved, agrees=True)["inputs"] == 10
    assert "no answer" in error_of("verify", "-m", model, picture(), "--reference", "saved.json", status=2)


def test_what_cannot_be_compared_is_an_error(tmp_path):
    model, red = colour_model(), picture()
    inferry("verify", "-m", model, red, "--save", "saved.json")
    Path("cut.json").write_text(Path("saved.json").read_text()[:300])
    Path("later.json").write_text('{"inferry_reference": 2}')
    Path("empty.json").write_text('{"inferry_reference": 1}')
    for arguments, words, status in [
        (["--reference", "cut.json"], "cut.json", 1),
        (["--reference", "later.json"], "version 2", 1),
        (["--reference", "empty.json"], "damaged", 1),
        (["--reference", "absent.onnx"], "absent.onnx", 1),
        (["--reference", "saved.json", "--layers"], "ONNX", 2),
        (["--save", model], "overwritten", 2),
        (["--tolerance", "20"], "from 0", 2),
        (["--tolerance", "much"], "--tolerance", 2),
        (["-o", "worst.jpg"], "folder", 2),
        (["absent.jpg"], "absent.jpg", 1),
        (["-"], "record it", 2),
    ]:
        assert words in error_of("verify", "-m", model, red, *arguments, status=status), arguments
    assert run(tmp_path / model, red)


def coloured(count):
    return [picture(f"photos/{i:02}.png", (250 - 4 * i, 4 * i, 9), (16, 16)) for i in range(count)]


@pytest.mark.parametrize(("count", "inputs", "crops"), [(60, 50, 0), (3, 3, 5)])
def test_a_saved_reference_holds_under_other_names(count, inputs, crops):
    model, files = colour_model(), coloured(count)
    verify(model, "photos", "--save", "saved.json", agrees=True)
    for i, file in enumerate(files):
        Path(file).rename(f"photos/copy {count - i}.png")
    report = verify(model, "photos", "--reference", "saved.json", agrees=True)
    assert (report["inputs"], report["crops"]) == (inputs, crops)


def test_a_file_may_be_called_like_a_list():
    assert verify(colour_model(), picture("list:a.png"), agrees=True)["inputs"] == 1


def test_a_reference_of_the_first_version_is_read():
    """The file stands for those that users keep, so neither it nor the picture's id may ever change."""
    Path("red.ppm").write_bytes(b"P6\n1 1\n255\n\xff\0\0")
    best = {"width": 1, "height": 1, "classes": [{"label": "0", "class": 0, "score": 1.0}]}
    saved = {
        "inferry_reference": 1,
        "model": "model.onnx",
        "runtime": "onnxruntime:cpu",
        "recipe": 'task = "classify"\n',
        "max_frames": 50,
        "anchors": [],
        "overflow": None,
        "answers": {"": {"9e39183bc0f1b2c56f7bb6a698a13fe4:0": best}},
    }
    Path("saved.json").write_text(json.dumps(saved))
    arguments = [colour_model(), "red.ppm", "--reference", "saved.json", "--mean", 0, "--std", 255]
    assert verify(*arguments, "--activation", "none", agrees=True)["score_drift"] == 0
    verify(*arguments, "--activation", "none", "--color", "bgr", agrees=False)


def test_a_reference_that_nests_without_end_is_refused():
    Path("deep.json").write_text(f'{{"inferry_reference": {"[" * 500_000}{"]" * 500_000}}}')
    assert "deep.json" in error_of("verify", "-m", colour_model(), picture(), "--reference", "deep.json")


def test_too_low_a_precision_is_named():
    """bfloat16 has no step below 32 at 4096, so the colours' differences are lost there."""
    graph = """g (float[1,3,8,8] x) => (float[1,3] y)
        <float[3,3,1,1] w = {9,0,0, 0,9,0, 0,0,9}, float[3] up = {4096, 4096, 4096},
         float[3,3,1,1] same = {1,0,0, 0,1,0, 0,0,1}, float[3] down = {-4096, -4096, -4096}> {
        large = Conv(x, w, up)  kept = Relu(large)  back = Conv(kept, same, down)
        y = ReduceMean<axes = [2, 3], keepdims = 0>(back) }"""
    Path("model.toml").write_text('task = "classify"\nmean = 0\nstd = 255')
    arguments = [save_model(graph), picture(colour=(20, 30, 200)), "-r", "openvino"]
    if "lacks the precision" in inferry("run", "-m", *arguments, "--precision", "bfloat16").stderr:
        pytest.skip("this processor does not compute in bfloat16")
    report = verify(*arguments, "--precision", "bfloat16", agrees=False)
    assert (report["cause"], report["cure"]) == ("low_precision", "--precision float32")
    verify(*arguments, "--precision", "float32", agrees=True)


def test_less_padding_is_named_where_the_tolerance_is_tight():
    blocks = np.random.default_rng(0).integers(0, 255, (6, 16, 3), np.uint8)
    Image.fromarray(blocks).resize((400, 150)).save("wide.png")
    arguments = [tiny_yolo(), "wide.png", "--tolerance", 0.0001]
    report = verify(*arguments, agrees=False)
    assert (report["cause"], report["cure"]) == ("specialisation", "--as-exported")
    verify(*arguments, "--as-exported", agrees=True)
