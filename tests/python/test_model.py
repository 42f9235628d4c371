import gc
import io
import logging
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

import inferry
from helpers import colour_model, each_runtime, picture, run, save_model, video
from models import COLOURS, detector, solid


def best(model, source, **options):
    return model.predict(source, **options).classes[0].label


@each_runtime
def test_a_result_is_the_commands(runtime):
    result = inferry.Model(detector(), runtime=runtime, strict=True).predict(Path(picture(size=(128, 128))))
    assert result.to_dict() == run("detector.onnx", "picture.png", "-r", runtime)[0]
    assert result.detections[0] == inferry.Detection("dog", 1, 0.9, inferry.Box(32, 64, 96, 112))
    assert (result.source, result.width, result.runtime) == ("picture.png", 128, f"{runtime}:cpu")
    assert (result.boxes.shape, result.class_ids.tolist()) == ((2, 4), [1, 0])
    assert result.scores == pytest.approx([0.9, 0.3])
    assert result.timing.execute > 0
    assert "dog 0.90, cat 0.30" in repr(result)


def test_arrays_are_read_however_they_lie_in_memory():
    model = inferry.Model(
        save_model("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Identity(x) }"), task="raw", std=1
    )
    whole = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    frozen = whole.copy()
    frozen.flags.writeable = False
    views = [
        whole,
        whole[3:9, 5:21],
        whole[::-1],
        whole[::2, ::3],
        whole[..., ::-1],
        whole.transpose(1, 0, 2),
        frozen,
    ]
    for view in [
        *views,
        whole[:1],
        whole[:, :1],
        np.broadcast_to(whole[:1], whole.shape),
        np.asfortranarray(whole),
    ]:
        np.testing.assert_array_equal(model.predict(view).outputs["y"][0].transpose(1, 2, 0), view)


def test_every_kind_of_picture_is_taken(colours):
    red = solid((250, 20, 10))
    with_alpha = np.dstack([red, np.full((16, 16), 255, np.uint8)])
    yuv = np.concatenate([np.full(256, 81), np.tile([90, 240], 64)]).astype(np.uint8).reshape(24, 16)
    encoded = Path(picture("red.png", (250, 20, 10)))
    pillow = Image.open(encoded)
    for source in (
        red,
        with_alpha,
        encoded.read_bytes(),
        encoded.absolute().as_uri(),
        pillow.convert("P"),
        pillow.convert("CMYK"),
    ):
        assert best(colours, source) == "red"
    assert best(colours, red, pixels="bgr") == best(colours, with_alpha, pixels="bgr") == "blue"
    assert best(colours, inferry.Input(picture=red, pixels="bgr")) == "blue"
    assert best(colours, yuv, pixels="nv12") == "red"
    assert colours.predict(red[..., 0]).scores == pytest.approx([1 / 3] * 3, abs=1e-5)
    assert best(colours, {"x": colours.preprocess(solid((0, 9, 0)))}) == "green"


def test_a_url_is_downloaded_and_its_login_stays_secret(colours, site):
    picture("private é.png", (0, 0, 200))
    result = colours.predict(f"http://ann:p%40ss@{site}/private é.png?token=1")
    assert (result.classes[0].label, result.source) == ("blue", f"http://{site}/private é.png")
    with pytest.raises(inferry.Error, match=f"^http://{site}/gone.png: the download failed .*404"):
        colours.predict(f"http://ann:p%40ss@{site}/gone.png")
    Path("page.jpg").write_text("<html>")
    with pytest.raises(inferry.Error, match=f"^http://{site}/page.jpg: "):
        colours.predict(f"http://{site}/page.jpg")


def test_a_name_need_not_be_utf8(colours):
    name = picture("caf\udce9.png")
    assert colours.predict(name).source == next(colours.stream(name)).source == name
    with pytest.raises(inferry.Error, match="gone\udce9"):
        colours.predict("gone\udce9.png")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (np.zeros((8, 8, 3), np.float32), "a picture is uint8"),
        (np.zeros((3, 8, 8), np.uint8), "channels last"),
        (np.zeros((0, 8, 3), np.uint8), "8x0"),
        (None, "OpenCV gives that"),
        (["a.jpg", "b.jpg"], "Model.stream"),
        (".", "Model.stream"),
        ("clip.mp4", "Model.stream"),
        ({"z": np.zeros((1, 3, 8, 8))}, '"z"'),
        ({"x": np.array(["a"])}, "floats, integers or booleans"),
    ],
)
def test_a_wrong_input_is_an_ordinary_exception(colours, source, said):
    with pytest.raises(inferry.Error, match=said):
        colours.predict(source)
    assert best(colours, solid((9, 0, 0))) == "red"


def test_wrong_models_and_options_are_ordinary_exceptions(colours):
    with pytest.raises(inferry.Error, match=r"^gone\.onnx: "):
        inferry.Model("gone.onnx")
    with pytest.raises(ValueError, match=r'confidence: .*no such key|"conf"'):
        inferry.Model("model.onnx", confidence=0.5)
    with pytest.raises(inferry.UsageError, match="conf: expected a number from 0 to 1"):
        inferry.Model("model.onnx", conf=2)
    with pytest.raises(inferry.UsageError, match=r"runtime: .*give it to Model\(\)"):
        colours.with_recipe(runtime="openvino")
    with pytest.raises(inferry.UsageError, match=r"conf: .*Model.with_recipe"):
        colours.stream(video(), conf=0.5)


def test_options_take_pythons_own_types():
    Path("recipe.toml").write_text("top_k = 1\npad = 7")
    keys = {
        "size": (8, 8),
        "mean": np.array([1, 2, 3]),
        "antialias": np.True_,
        "resize": "letterbox",
        "conf": None,
    }
    model = inferry.Model(
        colour_model(), top_k=2, recipe_file=Path("recipe.toml"), labels={0: "a, b", 2: "c"}, **keys
    )
    wanted = {
        "size": "8x8",
        "mean": [1, 2, 3],
        "antialias": True,
        "top_k": 2,
        "pad": 7,
        "labels": ["a, b", "", "c"],
    }
    assert model.recipe.items() >= wanted.items()
    assert inferry.Model(Path("model.onnx").read_bytes(), **model.recipe).recipe == model.recipe
    assert model.inputs == [inferry.TensorInfo("x", np.dtype("float32"), (1, 3, 8, 8), None)]
    assert [found.label for found in inferry.Model(detector(), classes=[0]).predict(solid(0)).detections] == [
        "cat"
    ]


def test_a_fallback_is_in_the_log_and_in_the_model(caplog):
    with caplog.at_level(logging.INFO, "inferry"):
        choice = inferry.Model(colour_model(), runtime="rknn").runtime
    assert choice.name.endswith(":cpu")
    assert any(name.startswith("rknn") for name in choice.rejected)
    assert any(record.levelname == "WARNING" and "rknn" in record.message for record in caplog.records)
    assert choice.name.split(":")[0] in [runtime.name for runtime in inferry.runtimes() if runtime.usable]


def test_a_result_shows_as_its_picture_for_as_long_as_it_lives():
    result = inferry.Model(detector()).predict(solid((10, 20, 30), (640, 640)))
    gc.collect()
    clutter = [solid(255, (640, 640)) for _ in range(9)]
    drawn = result.draw()
    assert drawn[500, 600].tolist() == [10, 20, 30] != drawn[440, 160].tolist() != clutter[0][0, 0].tolist()
    assert np.abs(np.asarray(Image.open(io.BytesIO(result._repr_jpeg_())), int) - drawn).mean() < 2
    result.save("out.png")
    np.testing.assert_array_equal(Image.open("out.png"), drawn)
    assert inferry.Model(colour_model()).predict({"x": np.zeros((1, 3, 8, 8))})._repr_jpeg_() is None


def test_models_and_results_are_pickled(colours, monkeypatch, tmp_path):
    Path("names.txt").write_text("tiger\nwolf\n")
    cascade = (
        inferry.Model(detector(), labels="names.txt")
        .with_recipe(conf=0.5)
        .then(colours, name="colour", on="wolf")
    )
    stored = pickle.dumps(cascade)
    monkeypatch.chdir(tmp_path.parent)
    result = pickle.loads(pickle.dumps(pickle.loads(stored).predict(solid((0, 99, 0), (64, 64)))))
    [wolf] = result.detections
    assert (wolf.label, wolf.then[0].model, wolf.then[0].classes[0].label) == ("wolf", "colour", "green")
    assert result.to_dict()["detections"][0]["then"][0]["model"] == "colour"
    with pytest.raises(inferry.UsageError, match="no picture"):
        result.draw()


def test_threads_share_a_model(colours):
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda i: best(colours, solid(np.eye(3)[i % 3] * 200)), range(300))
    assert list(found) == COLOURS * 100


def test_an_edited_model_is_saved_and_opened_again():
    graph = "g (float[1,2] x) => (float[1,2] y) { y = Identity(x) }"
    inferry.Model(save_model(graph)).with_node_replaced("y", "HSwish").save("edited.ferry")
    assert inferry.Model("edited.ferry").predict({"x": [[-4, 1]]}).outputs["y"][0] == pytest.approx(
        [0, 4 / 6]
    )


def test_masks_and_keypoints_of_real_models(data):
    bus = data / "images/bus.jpg"
    for found in (
        inferry.Model(data / "models/yolov8n-seg_320.onnx", as_exported=True).predict(bus).detections[:3]
    ):
        wanted = coco_masks.decode({"size": list(found.mask.size), "counts": found.mask.counts})
        np.testing.assert_array_equal(found.mask.to_numpy(), wanted)
        assert wanted.shape == (1080, 810)
        assert wanted.sum() > 10_000
    person = (
        inferry.Model(data / "models/yolo11n-pose_int8.onnx", as_exported=True).predict(bus).detections[0]
    )
    nose = person.keypoints[0]
    assert len(person.keypoints) == 17
    assert person.box.x1 < nose.x < person.box.x2
    assert nose.y < (person.box.y1 + person.box.y2) / 2
