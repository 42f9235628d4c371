"""Semantic masks, depth and picture to picture: how they are recognised, decoded and drawn."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import call, each_runtime, error_of, fixed_model, inferry, lines_of, run, video
from map_models import (
    IMAGENET,
    classes_of,
    depth_model,
    doubler,
    enlarged,
    net,
    outputs_of,
    pixels_of,
    scene,
    tensor_of,
)
from mjpeg import camera_fixture  # noqa: F401
from servers import site_fixture  # noqa: F401

SIZE = (96, 72)
LUMA = np.array([0.299, 0.587, 0.114])
BACKBONE = "f = Conv<strides = [4, 4]>(x, w0) r = Relu(f)"
DECODER = """c = Conv<strides = [8, 8]>(x, w0) u = Resize<mode = "linear">(c, , twice) r = Relu(u)"""
UP = 'Resize<mode = "linear">'
WEIGHTS = {"w0": (16, 3, 4, 4), "w1": (5, 16, 1, 1), "twice": [1, 1, 2, 2], "four": [1, 1, 4, 4]}


def segmenter(outputs, body, **weights):
    used = {name: value for name, value in (WEIGHTS | weights).items() if re.search(rf"\b{name}\b", body)}
    return net(f"g (float[1,3,48,64] x) => ({outputs}) {{ {body} }}", **used)


def classes_for(model, *flags):
    (result,) = run(model, scene(), *flags)
    return classes_of(result["segments"], SIZE)


def blobs(channels, width=64, height=64):
    """Logits of which one leads over each region."""
    coarse = np.random.default_rng(1).normal(size=(channels, 3, 3))
    return enlarged(coarse * 20, width, height)[None].astype(np.float32)


SEGMENTERS = {
    "segformer": ("float[1,5,12,16] y", f"{DECODER} y = Conv(r, w1)"),
    "enlarged": ("float[1,5,48,64] y", f"{BACKBONE} z = Conv(r, w1) y = {UP}(z, , four)"),
    "softmax": ("float[1,5,12,16] y", f"{BACKBONE} z = Conv(r, w1) y = Softmax<axis = 1>(z)"),
    "nhwc": (
        "float[1,12,16,5] y",
        f"{BACKBONE} z = Conv(r, w1) t = Transpose<perm = [0, 2, 3, 1]>(z) y = Softmax(t)",
    ),
    "auxiliary first": (
        "float[1,5,48,64] a, float[1,5,48,64] y",
        f"{BACKBONE} e = Conv(r, w2) a = {UP}(e, , four) d = Conv(r, w3) z = Conv(d, w1) y = {UP}(z, , four)",
    ),
}


@pytest.mark.parametrize("form", SEGMENTERS)
def test_scores_are_enlarged_before_the_best_is_taken(form):
    model = segmenter(*SEGMENTERS[form], w2=(5, 16, 1, 1), w3=(16, 16, 1, 1))
    done = inferry("run", "-m", model, scene())
    scores = outputs_of(model, tensor_of("scene.png", 64, 48, *IMAGENET))[-1][0]
    wanted = enlarged(scores.transpose(2, 0, 1) if form == "nhwc" else scores, *SIZE).argmax(0)
    segments = lines_of(done.stdout)[0]["segments"]
    assert len(np.unique(wanted)) > 1
    assert (classes_of(segments, SIZE) == wanted).mean() > 0.995
    areas = [(classes_of([one], SIZE) >= 0).sum() for one in segments]
    assert areas == sorted(areas, reverse=True)
    assert "ImageNet's mean and deviation" in done.stderr
    assert ("auxiliary" in done.stderr) == (form == "auxiliary first")


@each_runtime
def test_class_numbers_after_an_argmax(runtime):
    body = f"{BACKBONE} z = Conv(r, w1) n = ArgMax<axis = 1, keepdims = 0>(z) y = Cast<to = 6>(n)"
    model = segmenter("int32[1,12,16] y", body)
    numbers = outputs_of(model, tensor_of(scene(), 64, 48, *IMAGENET))[0][0]
    assert (classes_for(model, "-r", runtime) == numbers.repeat(6, 0).repeat(6, 1)).mean() > 0.98
    assert "--conf cannot apply" in error_of("run", "-m", model, "scene.png", "--conf", 0.5, status=2)


def test_conf_classes_and_labels_apply():
    logits = blobs(4) / 5
    model = fixed_model({"y": logits})
    flags = ["--task", "semantic", "--labels", "a,b,c,d", "--classes", "b,c,3", "--conf", 0.8]
    (result,) = run(model, scene(), *flags)
    scores = np.exp(enlarged(logits[0], *SIZE))
    best = scores.argmax(0)
    wanted = np.where((scores.max(0) / scores.sum(0) > 0.8) & (best > 0), best, -1)
    assert 0.05 < (wanted >= 0).mean() < (best > 0).mean() - 0.05
    assert (classes_of(result["segments"], SIZE) != wanted).sum() <= 2
    assert all(one["label"] == "abcd"[one["class"]] for one in result["segments"])


def test_a_letterbox_is_undone():
    logits = blobs(6)
    wanted = enlarged(logits[0, :, 8:56], *SIZE).argmax(0)
    assert (classes_for(fixed_model({"y": logits}), "--resize", "letterbox") != wanted).sum() <= 2


def test_one_channel_is_a_subject_against_the_background():
    logits = blobs(1)
    model = fixed_model({"y": logits})
    assert "--task semantic" in error_of("run", "-m", model, scene())
    done = inferry("run", "-m", model, "scene.png", "--task", "semantic", "--labels", "cat", "--conf", 0.9)
    segments = lines_of(done.stdout)[0]["segments"]
    assert {(one["class"], one["label"]) for one in segments} == {(0, "background"), (1, "cat")}
    assert (classes_of(segments, SIZE) != (enlarged(logits[0, 0], *SIZE) > np.log(9))).sum() <= 2
    assert "get a sigmoid" in done.stderr
    assert "warning" not in done.stderr


def test_a_followers_segments_lie_in_its_region():
    rows = np.float32([[[16, 8, 48, 40, 0.9, 0], [0, 0, 0, 0, 0, 0]]])
    finder = fixed_model({"y": rows}, path="finder.onnx")
    logits = blobs(6)
    follower = fixed_model({"y": logits}, path="follower.onnx")
    (result,) = run(
        finder, "--head", "end2end", "--then", follower, scene(size=(128, 128)), "-o", "drawn.png"
    )
    wanted = np.full((128, 128), -1)
    wanted[16:80, 32:96] = logits[0].argmax(0)
    assert (classes_of(result["detections"][0]["then"][0]["segments"], (128, 128)) == wanted).all()
    changed = (pixels_of("drawn.png") != pixels_of("scene.png")).any(2)
    assert changed[20:76, 36:92].all()
    assert not changed[80:].any()


OTHERS = {
    "features": ("float[1,16,12,16] r", BACKBONE),
    "a backbone's layer": ("float[1,5,12,16] y", f"{BACKBONE} y = Conv(r, w1)"),
    "heat maps": ("float[1,5,12,16] y", f"{DECODER} y = Conv(r, faint)"),
    "heat maps with a sigmoid": ("float[1,5,12,16] y", f"{DECODER} z = Conv(r, w1) y = Sigmoid(z)"),
    "prototypes": ("float[1,5,12,16] y", f"{DECODER} z = Conv(r, w1) s = Sigmoid(z) y = Mul(z, s)"),
    "a raw grid": ("float[1,85,6,8] y", f"{DECODER} y = Conv<strides = [2, 2]>(r, grid)"),
    "disparity": ("float[1,1,24,32] y", "z = Conv<strides = [2, 2]>(x, slight) y = Sigmoid(z)"),
    "three channels": ("float[1,3,48,64] y", "y = Conv(x, mixed)"),
    "no weights": ("float[1,3,48,64] y", "y = Identity(x)"),
}


@pytest.mark.parametrize("form", OTHERS)
def test_other_maps_are_not_read_without_the_users_word(form):
    weights = {
        "faint": np.full((5, 16, 1, 1), 1e-3) * np.arange(5).reshape(5, 1, 1, 1),
        "grid": (85, 16, 1, 1),
        "slight": np.full((1, 3, 1, 1), 0.3),
        "mixed": np.reshape([[4, -4, 0], [0, 4, -4], [-4, 0, 4]], (3, 3, 1, 1)),
    }
    model = segmenter(*OTHERS[form], **weights)
    error = error_of("run", "-m", model, scene())
    assert "model.onnx" in error
    tasks = re.findall(r"--task (semantic|depth|image) \(but", error)
    assert "semantic" in tasks
    for task in tasks:
        assert ("segments" if task == "semantic" else "map") in run(model, "scene.png", "--task", task)[0]


@pytest.mark.parametrize(("ground", "peak"), [(0, 1), (0, 5), (-0.15, 1)])
def test_enlarged_heat_maps_are_no_logits(ground, peak):
    heat = np.full((1, 5, 12, 16), ground, np.float32)
    heat[0, range(5), 6, range(2, 12, 2)], heat[0, 0, 2, 2] = peak, -0.45
    body = f'{BACKBONE} c = Conv(r, none) z = Add(c, heat) y = Resize<mode = "nearest">(z, , four)'
    model = segmenter("float[1,5,48,64] y", body, none=np.zeros((5, 16, 1, 1)), heat=heat)
    assert "may be heat maps" in error_of("run", "-m", model, scene())


def test_logits_without_labels_are_read_with_a_word_of_doubt():
    model = segmenter(*SEGMENTERS["enlarged"])
    assert "if they are heat maps" in inferry("run", "-m", model, scene()).stderr
    assert "heat maps" not in inferry("run", "-m", model, "scene.png", "--labels", "a,b,c,d,e").stderr


def test_a_head_for_text_is_no_subject():
    body = """r = Conv<strides = [8, 8]>(x, w0) a = ConvTranspose<strides = [2, 2]>(r, t0) b = Relu(a)
        z = ConvTranspose<strides = [2, 2]>(b, t1) y = Sigmoid(z)"""
    model = segmenter("float[1,1,24,32] y", body, t0=(16, 4, 2, 2), t1=(4, 1, 2, 2))
    assert "detector of text" in error_of("run", "-m", model, scene())


@pytest.mark.parametrize("task", ["semantic", "depth", "image"])
def test_a_stated_task_must_fit_and_values_must_be_finite(task):
    table = fixed_model({"y": np.zeros((1, 84, 300), np.float32)})
    assert "--task raw" in error_of("run", "-m", table, scene(), "--task", task)
    values = blobs(1)
    values[0, 0, 30, 30] = np.nan
    assert "not a number" in error_of("run", "-m", fixed_model({"y": values}), "scene.png", "--task", task)


@each_runtime
def test_depth_has_the_pictures_size_and_is_drawn_from_violet_to_yellow(runtime):
    done = inferry("run", "-m", depth_model(), scene(), "-r", runtime, "-o", "d.npy", "-o", "d.png")
    depth = np.load("d.npy")
    wanted = enlarged(tensor_of("scene.png", 32, 24, *IMAGENET)[0, 0] + 3, *SIZE)
    np.testing.assert_allclose(depth, wanted, atol=0.02)
    assert lines_of(done.stdout)[0]["map"] == pytest.approx(
        {"width": 96, "height": 72, "min": depth.min(), "max": depth.max()}
    )
    assert "depth or its inverse" in done.stderr
    drawn = pixels_of("d.png").reshape(-1, 3)
    assert drawn[depth.argmin()].tolist() == [68, 1, 84]
    assert drawn[depth.argmax()].tolist() == [253, 231, 37]
    assert np.corrcoef(drawn @ LUMA, depth.ravel())[0, 1] > 0.98


def test_quantization_may_take_the_place_of_depths_relu():
    graph = """g (float[1,3,72,96] x) => (float[1,1,72,96] y) <float step = {0.004}, int8 zero = {-128}> {
        z = Conv(x, w, b) q = QuantizeLinear(z, step, zero) y = DequantizeLinear(q, step, zero) }"""
    run(net(graph, w=np.reshape([0.2, 0, 0], (1, 3, 1, 1)), b=[0.3]), scene(), "-o", "d.npy")
    wanted = np.maximum(0.2 * tensor_of("scene.png", *SIZE, *IMAGENET)[0, 0] + 0.3, 0)
    np.testing.assert_allclose(np.load("d.npy"), wanted, atol=0.003)


def test_depth_without_a_graph_leaves_out_the_padding():
    values = np.full((1, 64, 64, 1), 1000, np.float32)
    values[0, 8:56, :, 0] = enlarged(np.float32([[2, 3], [4, 7]]), 64, 48)
    run(fixed_model({"y": values}), scene(), "--resize", "letterbox", "-o", "d.npy")
    np.testing.assert_allclose(np.load("d.npy"), enlarged(values[0, 8:56, :, 0], *SIZE), atol=1e-4)


@pytest.mark.parametrize(
    ("ending", "weights", "flags"),
    [
        ("y = Identity(big)", {}, []),
        ("y = Mul(big, k)", {"k": 255.0}, []),
        ("t = Mul(big, k) y = Sub(t, one)", {"k": 2.0, "one": 1.0}, []),
        ("y = Identity(big)", {}, ["--color", "bgr", "--mean", "104,117,123", "--std", "58,57,56"]),
    ],
)
def test_a_made_picture_is_rgb_from_0_to_1_in_any_range(ending, weights, flags):
    (result,) = run(
        doubler(ending=ending, **weights), scene(size=(32, 24)), *flags, "-o", "x.npy", "-o", "x.png"
    )
    wanted = pixels_of("scene.png").repeat(2, 0).repeat(2, 1)
    np.testing.assert_allclose(np.load("x.npy"), wanted / 255, atol=1e-4)
    assert (pixels_of("x.png") == wanted).all()
    assert (result["map"]["width"], result["map"]["height"]) == (64, 48)


def test_a_stretch_into_a_fixed_input_is_undone():
    run(doubler(), scene(size=(50, 70)), "-o", "x.npy")
    wanted = enlarged(pixels_of("scene.png").transpose(2, 0, 1) / 255, 100, 140).transpose(1, 2, 0)
    assert np.abs(np.load("x.npy") - wanted).mean() < 0.01


@each_runtime
def test_an_open_size_is_the_pictures_own(runtime):
    Image.fromarray(noise := np.random.default_rng(0).integers(0, 256, (23, 37, 3), np.uint8)).save(
        "noise.png"
    )
    run(doubler(sides="h,w", doubled="H,W"), "noise.png", "-r", runtime, "-o", "x.png")
    assert np.abs(pixels_of("x.png").astype(int) - noise.repeat(2, 0).repeat(2, 1)).max() <= 1


def test_a_denoiser_that_halves_its_sides_takes_any_picture():
    graph = f"""g (float[1,3,h,w] x) => (float[1,3,H,W] y) {{
        small = Conv<strides = [4, 4]>(x, k) noise = {UP}(small, , four) y = Sub(x, noise) }}"""
    run(net(graph, k=np.zeros((3, 3, 4, 4)), four=[1, 1, 4, 4]), scene(size=(95, 70)), "-o", "x.png")
    assert np.abs(pixels_of("x.png").astype(int) - pixels_of("scene.png")).mean() < 1


def test_a_generator_with_a_tanh_gets_and_gives_signed_pixels():
    model = net(
        "g (float[1,3,72,96] x) => (float[1,3,72,96] y) { z = Conv(x, w) y = Tanh(z) }",
        w=np.eye(3)[..., None, None],
    )
    done = inferry("run", "-m", model, scene(), "-o", "x.npy")
    assert "from -1 to 1" in done.stderr
    np.testing.assert_allclose(
        np.load("x.npy"), (np.tanh(pixels_of("scene.png") / 127.5 - 1) + 1) / 2, atol=1e-4
    )


def test_a_video_has_the_made_pictures_size():
    run(doubler(), video(frames=3), "-o", "big.mp4")
    shown = call(
        "ffprobe", "-v", "error", "-show_entries", "stream=width,height", "-of", "csv=p=0", "big.mp4"
    )
    assert shown.stdout.split() == ["128,96"]


@pytest.mark.parametrize("task", ["semantic", "depth", "image"])
def test_an_engine_file_reads_the_same(task):
    makers = {"semantic": lambda: segmenter(*SEGMENTERS["segformer"]), "depth": depth_model}
    model = makers.get(task, lambda: doubler(sides="h,w", doubled="H,W"))()
    inferry("build", "-m", model, "-r", "onnxruntime", "-o", "net.ferry")
    assert run("net.ferry", scene()) == run(model, "scene.png", "-r", "onnxruntime")


def test_the_live_view_shows_a_made_picture_and_json_has_no_pixels(site, camera):
    watcher = site.watch("-m", doubler(), camera.url, "--serve", "127.0.0.1:0", "-o", "-", "-o", "npy:out/")
    watcher.wait_for(lambda: len(watcher.lines()) >= 2)
    assert Image.open(io.BytesIO(watcher.get("pictures/0.jpg")[1])).size == (128, 96)
    watcher.stop()
    assert set(watcher.lines()[0]["map"]) == {"width", "height", "min", "max"}
    first = min(Path("out").iterdir())
    assert np.load(first).mean((0, 1)) == pytest.approx([1, 0, 0], abs=0.02)
    assert "--overwrite" in error_of("run", "-m", "double.onnx", scene(), "-o", first, status=2)


def test_the_selfie_segmenter_finds_the_people(data):
    model, photo = data / "models/families/selfie_segmentation.onnx", data / "images/zidane.jpg"
    (result,) = run(model, photo, "-o", "drawn.png")
    person = enlarged(
        outputs_of(model, tensor_of(photo, 256, 256).transpose(0, 2, 3, 1))[0][0, ..., 0], 1280, 720
    )
    classes = classes_of(result["segments"], (1280, 720))
    assert 0.1 < classes.mean() < 0.6
    assert (classes == (person > 0.5)).mean() > 0.998
    changed = np.abs(pixels_of("drawn.png").astype(int) - pixels_of(photo)).max(2) > 8
    assert (changed == classes).mean() > 0.99


def test_tcmonodepth_gives_inverse_depth(data):
    model, photo = data / "models/families/tcmonodepth_tcsmallnet_192x320.onnx", data / "images/zidane.jpg"
    run(model, photo, "-o", "depth.npy")
    wanted = enlarged(outputs_of(model, tensor_of(photo, 320, 192, deviation=1))[0][0, 0], 1280, 720)
    assert np.abs(np.load("depth.npy") - wanted).mean() < 0.01 * np.ptp(wanted)


def test_super_resolution_of_luma_keeps_the_colours(data):
    model, photo = data / "models/families/super_resolution.onnx", "dog.png"
    Image.open(data / "images/dog_224x224.jpg").save(photo)
    run(model, photo, "-o", "big.npy")
    made, rgb = np.load("big.npy"), tensor_of(photo, 672, 672)[0].transpose(1, 2, 0)
    luma = outputs_of(model, (pixels_of(photo) @ LUMA / 255)[None, None])[0][0, 0]
    assert np.abs(made - np.clip(rgb + (luma - rgb @ LUMA)[..., None], 0, 1)).max() < 0.01
