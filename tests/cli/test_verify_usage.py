"""What verify compares with what, on models of a few nodes."""

import json
from pathlib import Path

import numpy as np
import pytest

from helpers import colour_model, error_of, inferry, picture, run, save_model, video
from simulated import convert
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
