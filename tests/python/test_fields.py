"""Oriented boxes, embeddings, segments, maps and text, in Python, in Ray's rows and in `convert`'s check."""

import gc
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import inferry
from field_models import GRAPHS, bar_model, model_for, small_photos
from helpers import error_of, picture, run
from helpers import inferry as command
from inferry._convert import agreement

each_task = pytest.mark.parametrize("task", GRAPHS)
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def predicted_and_computed(task):
    model = model_for(task)
    tensor = PIXELS.transpose(2, 0, 1)[None] / (255 if task == "image" else 127.5) - (task != "image")
    (output,) = onnxruntime.InferenceSession(model).run(None, {"x": np.float32(tensor)})
    result = inferry.Model(model).predict(PIXELS)
    return [result, pickle.loads(pickle.dumps(result))], output[0]


def test_an_embedding_is_an_array():
    results, output = predicted_and_computed("embed")
    for result in results:
        assert result.embedding.dtype == np.float32
        assert result.embedding == pytest.approx(output / np.linalg.norm(output), abs=1e-5)
        assert repr(result).endswith(": embedding [32]>")
        assert (result.segments, result.map, result.text, result.score) == ([], None, None, None)


def test_segments_have_masks():
    results, output = predicted_and_computed("semantic")
    for result in results:
        assert len(result.segments) == 4
        for segment in result.segments:
            assert segment.label == "abcd"[segment.class_id]
            assert np.array_equal(segment.mask.to_numpy(), output.argmax(0) == segment.class_id)


@pytest.mark.parametrize("task", ["depth", "image"])
def test_a_map_is_an_array(task):
    results, output = predicted_and_computed(task)
    wanted = output[0] if task == "depth" else output.transpose(1, 2, 0).clip(0, 1)
    for result in results:
        assert result.map.values == pytest.approx(wanted, abs=1e-4)
        assert (result.map.min, result.map.max) == pytest.approx((wanted.min(), wanted.max()), abs=1e-4)
        assert (result.map.width, result.map.height, result.map.corners) == (32, 32, None)
        assert repr(result).endswith(f": map {list(wanted.shape)}>")


def test_a_map_is_lent_and_outlives_its_result():
    result = inferry.Model(model_for("depth")).predict(PIXELS)
    values, copy = result.map.values, result.map.values.copy()
    assert np.shares_memory(values, result._native.maps()[0])
    del result
    gc.collect()
    assert np.array_equal(values, copy)


def test_a_line_has_its_score():
    results, output = predicted_and_computed("text")
    for result in results:
        assert result.text
        assert output.max(1).min() <= result.score <= output.max()
        assert repr(result).endswith(f": {result.text!r} {result.score:.2f}>")


@each_task
def test_the_json_and_the_drawing_are_the_commands(task):
    model, photo = model_for(task), f"{small_photos(1)}/0.bmp"
    (line,) = run(model, photo, "-o", "-", "-o", "command.png")
    (result,) = inferry.Model(model).stream(photo)
    assert result.to_dict() == pickle.loads(pickle.dumps(result)).to_dict() == line
    result.save("python.png")
    assert np.array_equal(Image.open("python.png"), Image.open("command.png"))
    assert np.array_equal(result.draw(), Image.open("command.png"))


def test_an_oriented_box_and_its_crops():
    cascade = inferry.Model(bar_model(0.5))
    for task in ("image", "embed", "depth", "text", "semantic"):
        cascade = cascade.then(inferry.Model(model_for(task)), name=task)
    result = pickle.loads(pickle.dumps(cascade.predict(PIXELS.repeat(2, 0).repeat(2, 1))))
    (found,), (told,) = result.detections, result.to_dict()["detections"]
    turned = 32 + 32j + np.array([-20 - 4j, 20 - 4j, 20 + 4j, -20 + 4j]) * np.exp(0.5j)
    assert found.angle == pytest.approx(0.5)
    assert found.corners == pytest.approx(np.c_[turned.real, turned.imag], abs=0.01)
    image, embed, depth, text, semantic = found.then
    assert (image.map.values.ndim, depth.map.values.ndim) == (3, 2)
    assert depth.map.corners == pytest.approx(found.corners, abs=0.02)
    assert depth.map.values.max() == np.float32(told["then"][2]["map"]["max"])
    assert np.array_equal(embed.embedding, np.float32(told["then"][1]["embedding"]))
    assert (text.text, text.score) == (told["then"][3]["text"], told["then"][3]["score"])
    assert semantic.segments[0].mask.counts == told["then"][4]["segments"][0]["mask"]["counts"]
    assert repr(result).endswith(f": ship 0.90 {text.text!r}>")
    assert len({replace(found, then=()), replace(found, then=(), corners=found.corners.copy())}) == 1


def test_rays_rows_have_a_column_for_each_field():
    pytest.importorskip("ray", reason="Ray is absent; `scripts/setup.sh ray` installs it")
    from test_ray import without_nulls
    from test_ray_files import begun, rows

    lines = [run(model, picture())[0] for model in [bar_model(0.5), *map(model_for, GRAPHS)]]
    begun("parquet")[0].write(["a"], map(json.dumps, lines), [])
    assert without_nulls(rows("parquet")) == lines


def test_a_folder_of_the_first_release_keeps_its_columns():
    pytest.importorskip("ray", reason="Ray is absent; `scripts/setup.sh ray` installs it")
    import pyarrow as pa
    import pyarrow.parquet as pq

    from inferry.ray._output import DETECTION, SCHEMA
    from test_ray_files import begun, rows

    first, _ = begun("parquet")
    detections = pa.field("detections", pa.list_(pa.struct(list(DETECTION)[:8])))
    first.schema = pa.schema(list(SCHEMA)[:10]).set(6, detections)
    first.write(["a"], [json.dumps({"source": "a", "detections": []})], [])
    later, finished = begun("parquet")
    later.write(["b"], [json.dumps({"source": "b", "text": "x", "detections": [{"angle": 0.5}]})], [])
    assert finished == {"a"}
    one, other = map(pq.read_schema, Path("rows").glob("part-*"))
    assert one == other
    row = next(row for row in rows("parquet") if row["source"] == "b")
    assert (row["extra"], row["detections"][0]["extra"]) == ('{"text": "x"}', '{"angle": 0.5}')


@each_task
def test_converts_check_tells_a_healthy_model_from_one_with_swapped_colours(task):
    model = inferry.Model(model_for(task))
    for color in ("rgb", "bgr"):
        tally = agreement.Agreement()
        for photo in Path(small_photos()).iterdir():
            original = model.predict(photo)
            assert agreement.is_telling(original)
            pixels = np.asarray(Image.open(photo))
            tally.add(original, model.predict(pixels, pixels=color))
        assert (tally.compared, tally.suffices) == (8, color == "rgb")


def test_converts_check_sees_the_angle():
    original, turned = (inferry.Model(bar_model(angle)).predict(picture()) for angle in (0.785, -0.785))
    tally = agreement.Agreement()
    tally.add(original, turned)
    assert str(tally) == "0 of 2 objects agree"


@pytest.mark.parametrize(
    ("task", "noun"),
    [
        ("depth", "maps"),
        pytest.param("embed", "embeddings", marks=pytest.mark.slow),
        pytest.param("semantic", "masks", marks=pytest.mark.slow),
        pytest.param("image", "maps", marks=pytest.mark.slow),
        pytest.param("text", "lines", marks=pytest.mark.slow),
    ],
)
def test_a_model_for_rockchip_is_checked_and_not_cut(task, noun, toolkit, monkeypatch):
    arguments = ["convert", "-m", model_for(task), *toolkit, "--calibrate", small_photos()]
    said = command(*arguments, "-o", "good.rknn").stderr
    assert f"8 of 8 {noun} agree" in said
    assert "cut" not in said
    monkeypatch.setenv("FAULT", "zeros")
    assert "so it is not written" in error_of(*arguments, "-o", "bad.rknn")
