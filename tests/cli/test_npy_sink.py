"""-o x.npy and -o npy:FOLDER/."""

import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import colour_model, error_of, fixed_model, inferry, picture, run, save_model, values_of, video
from map_models import IMAGENET, depth_model

NEGATE = "g (float[2,3] x) => (float[2,3] y) { y = Neg(x) }"


def red_in(path):
    """What `depth_model` saw."""
    return round(float((np.load(path).mean() - 3) * IMAGENET[1][0] + IMAGENET[0][0]))


def test_further_arrays_are_numbered_or_named_after_their_sources():
    photos = [picture("in/a.png", (10, 0, 0)), picture("in/deep/b.png", (20, 0, 0), (30, 20))]
    run(depth_model(), *photos, "-o", "x.npy")
    assert [red_in(name) for name in ("x.npy", "x-2.npy")] == [10, 20]
    run("depth.onnx", "in", video(frames=2), "--recursive", "-o", "npy:out/")
    found = {str(file): np.load(file, mmap_mode="r") for file in Path("out").rglob("*.npy")}
    assert {name: values.shape for name, values in found.items()} == {
        "out/a.npy": (64, 64),
        "out/deep/b.npy": (20, 30),
        "out/clip-000000.npy": (48, 64),
        "out/clip-000001.npy": (48, 64),
    }
    assert {values.dtype for values in found.values()} == {np.dtype(np.float32)}


def test_only_an_unchanged_result_is_replaced():
    arguments = ["run", "-m", depth_model(), picture(colour=(10, 0, 0)), "-o", "x.npy"]
    inferry(*arguments)
    picture(colour=(30, 0, 0))
    inferry(*arguments)
    assert red_in("x.npy") == 30

    edited = np.load("x.npy", mmap_mode="r+")
    edited[5, 5] = 0
    edited.flush()
    np.save("picture.npy", np.arange(3))
    before = [Path(name).read_bytes() for name in ("x.npy", "picture.npy")]
    assert "--overwrite" in error_of(*arguments, status=2)
    assert "--overwrite" in error_of(*arguments[:-1], "picture.npy", status=2)
    inferry(*arguments[:-1], "npy:./")
    assert red_in("picture-2.npy") == 30
    assert [Path(name).read_bytes() for name in ("x.npy", "picture.npy")] == before
    inferry(*arguments[:-1], "picture.npy", "--overwrite")
    assert red_in("picture.npy") == 30


def test_a_raw_tensor_can_be_read_again_and_no_input_is_replaced():
    np.save("x.npy", values := np.arange(6, dtype=np.float32).reshape(2, 3))
    run(model := save_model(NEGATE), "x.npy", "-o", "y.npy")
    assert (np.load("y.npy") == -values).all()
    assert (values_of(run(model, "y.npy")[0]) == values).all()
    assert "is an input" in error_of("run", "-m", model, "y.npy", "-o", "y.npy", "--overwrite", status=2)
    run(model, "y.npy", "-o", "npy:./", "--overwrite")
    assert (np.load("y.npy") == -values).all()
    assert (np.load("y-2.npy") == values).all()


def test_an_embedding_is_one_vector():
    vector = np.arange(32, dtype=np.float32)
    run(fixed_model({"y": vector[None]}), picture(), "--task", "embed", "-o", "x.npy")
    np.testing.assert_allclose(np.load("x.npy"), vector / np.linalg.norm(vector), atol=1e-6)


def test_other_results_are_refused_before_the_run():
    done = inferry("run", "-m", colour_model(), picture(), "-o", "out/x.npy", status=2)
    assert "out/x.npy: it takes a map" in done.stderr
    assert not done.stdout
    assert not Path("out").exists()
    two = save_model("g (float[1,3,8,8] x) => (float[1,3,8,8] a, float[1,3,8,8] b) { a = Neg(x) b = Abs(x) }")
    arguments = ["run", "-m", two, "picture.png", "--task", "raw", "-o", "x.npy"]
    assert "--outputs" in error_of(*arguments, status=2)
    inferry(*arguments, "--outputs", "b")
    assert np.load("x.npy").shape == (1, 3, 8, 8)


@pytest.mark.parametrize("sink", ["npy:", "npy:x.npy"])
def test_the_prefix_needs_a_folder(sink):
    assert "npy:FOLDER/" in error_of("run", "-m", depth_model(), picture(), "-o", sink, status=2)


def test_a_write_that_fails_leaves_the_earlier_result():
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000,) * 2)

    run(depth_model(), picture(colour=(10, 0, 0)), "-o", "out/x.npy")
    big = picture(size=(400, 400))
    assert "x.npy" in error_of("run", "-m", "depth.onnx", big, "-o", "out/x.npy", preexec_fn=limit)
    assert list(Path("out").iterdir()) == [Path("out/x.npy")]
    assert red_in("out/x.npy") == 10


def test_a_cascade_gives_an_array_for_each_object_and_follower():
    rows = np.float32([[[0, 0, 10, 20, 0.9, 0], [30, 30, 60, 60, 0.8, 0]]])
    scene = Image.open(picture(colour=(10, 0, 0)))
    scene.paste((20, 0, 0), (25, 25, 64, 64))
    scene.save("picture.png")
    fixed_model({"y": np.float32([[3, 4]])}, path="vector.onnx")
    Path("vector.toml").write_text('task = "embed"')
    leader = [fixed_model({"y": rows}, path="finder.onnx"), "--head", "end2end", "picture.png"]
    run(*leader, "--then", depth_model(), "--then", "vector.onnx", "--then", colour_model(), "-o", "npy:out/")
    assert {file.name: np.load(file).shape for file in Path("out").iterdir()} == {
        "picture-0-depth.npy": (20, 10),
        "picture-0-vector.npy": (2,),
        "picture-1-depth.npy": (30, 30),
        "picture-1-vector.npy": (2,),
    }
    assert [red_in(f"out/picture-{index}-depth.npy") for index in (0, 1)] == [10, 20]
    run(*leader, "--then", "depth.onnx", "-o", "x.npy")
    assert [red_in(name) for name in ("x.npy", "x-2.npy")] == [10, 20]
    error = error_of("run", "-m", *leader, "--then", "model.onnx", "-o", "y.npy", status=2)
    assert "no model of the cascade gives any" in error
