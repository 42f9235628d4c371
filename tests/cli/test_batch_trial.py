"""A model's batch is tried against single inputs before it is used."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from helpers import each_runtime, inferry, lines_of, picture, save_model, values_of
from map_models import net, outputs_of

COLOURS = [(200, 10, 30), (20, 210, 40), (50, 30, 220), (230, 70, 0), (0, 240, 90), (90, 0, 250), (255, 1, 2)]
TOGETHER = ["--batch", 4, "--batch-wait", 60, "--workers", 1, "-v"]
ULTRALYTICS = {"names": "{0: 'red'}", "stride": "32", "task": "detect"}

# `place` is each item's number in the batch, as [N,1].
PLACE = """count = Shape<end = 1>(x)  n = Squeeze(count)  places = Range(first, n, step)
    numbers = Cast<to = 1>(places)  place = Unsqueeze(numbers, second)"""
CONSTANTS = "int64 first = {0}, int64 step = {1}, int64[1] second = {1}"
FAULTS = {
    "none": "y = Identity(mean)",
    "zeros after three": "is = Less(place, three)  kept = Cast<to = 1>(is)  y = Mul(mean, kept)",
    "all get the first": "index = Mul(places, first)  y = Gather(mean, index)",
    "reversed": "last = Sub(n, step)  index = Sub(last, places)  y = Gather(mean, index)",
    "statistics of the batch": "all = ReduceMean<axes = [0]>(mean)  y = Mean(mean, all)",
    "reshaped to one": "y = Reshape(mean, row)",
}


def colour_means(fault, batch="N", path="model.onnx"):
    return save_model(
        f"""g (float[{batch},3,8,8] x) => (float[{batch},3] y)
        <{CONSTANTS}, float three = {{3}}, int64[2] row = {{1, -1}}> {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)  {PLACE}  {FAULTS[fault]} }}""",
        path,
    )


def coloured(colours=COLOURS):
    for number, colour in enumerate(colours):
        picture(f"in/{number:02}.png", colour)
    return "in"


def assert_means(model, *options):
    done = inferry("run", "-m", model, coloured(), "--task", "raw", "--std", 1, "--mean", 0, *options)
    found = np.concatenate([values_of(result) for result in lines_of(done.stdout)])
    assert found == pytest.approx(np.float32(COLOURS), abs=0.01)
    return done.stderr


@each_runtime
@pytest.mark.parametrize("batch", ["N", 4])
def test_a_sound_batch_is_tried_once_and_used(runtime, batch):
    log = assert_means(colour_means("none", batch), *TOGETHER, "-r", runtime, "--strict")
    assert log.count("a batch of 4 gives the results of single inputs") == 1
    assert "warning" not in log


@pytest.mark.parametrize(
    ("fault", "batch", "runs"),
    [
        ("zeros after three", "N", "in batches of up to 3"),
        ("zeros after three", 4, "in batches of up to 3"),
        ("all get the first", "N", "one input at a time"),
        ("all get the first", 4, "one input at a time"),
        ("reversed", "N", "one input at a time"),
        ("reversed", 4, "one input at a time"),
        ("statistics of the batch", "N", "one input at a time"),
        ("statistics of the batch", 4, "one input at a time"),
        ("reshaped to one", "N", "one input at a time"),
    ],
)
def test_a_faulty_one_runs_in_the_batches_that_it_can(fault, batch, runs):
    log = assert_means(colour_means(fault, batch), *TOGETHER, "-r", "onnxruntime", "--strict")
    assert log.count("does not give the results of single inputs") == 1
    assert f"so it runs {runs}" in log


def test_without_batches_nothing_is_tried():
    assert "single inputs" not in assert_means(colour_means("all get the first"), "-v")


def yolo_table(batch, shared):
    """As YOLOv8's: 4 rows of pixels that move a little, over 80 of tiny scores. `shared` is the first input's."""
    graph = f"""g (float[{batch},3,8,8] x) => (float[{batch},84,1] y) <{CONSTANTS}, int64[1] third = {{2}}> {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)  {PLACE}
        own = Div(mean, white)  index = Mul(places, first)  firsts = Gather(own, index)
        moves = MatMul({"firsts" if "boxes" in shared else "own"}, pixels)  boxes = Add(moves, white)
        logits = MatMul({"firsts" if "scores" in shared else "own"}, gains)  odds = Exp(logits)
        scores = Mul(odds, tiny)  row = Concat<axis = 1>(boxes, scores)  y = Unsqueeze(row, third) }}"""
    random = np.random.default_rng(0)
    weights = {"white": 255, "tiny": 1e-7, "pixels": random.uniform(20, 40, (3, 4))}
    return net(graph, **weights, gains=random.uniform(0, 1, (3, 80)))


@pytest.mark.parametrize("batch", ["N", 4])
@pytest.mark.parametrize("shared", ["", "boxes", "scores", "boxes and scores"])
def test_tiny_scores_hide_neither_a_contrast_nor_a_fault(batch, shared):
    model = yolo_table(batch, shared)
    done = inferry("run", "-m", model, coloured(), "--task", "raw", "--std", 1, "--mean", 0, *TOGETHER)
    assert ("one input at a time" if shared else "a batch of 4 gives the results") in done.stderr
    for result, colour in zip(lines_of(done.stdout), COLOURS, strict=True):
        (alone,) = outputs_of(model, np.broadcast_to(np.reshape(colour, (3, 1, 1)), (4, 3, 8, 8)))
        np.testing.assert_allclose(values_of(result), alone[:1], rtol=1e-3)


def red_finder(unrolled, metadata=None, batch="N"):
    """As an export with NMS: only zeros, but for a red picture among the first `unrolled` of its batch."""
    return save_model(
        f"""g (float[{batch},3,32,32] x) => (float[{batch},1,6] y) <{CONSTANTS}, float most = {{{unrolled}}},
        float bright = {{0.9}}, int64[1] red = {{0}}, float[1,1,6] found = {{4, 4, 20, 20, 0.8, 0}}> {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)  {PLACE}
        level = Gather<axis = 1>(mean, red)  passes = Greater(level, bright)  reached = Less(place, most)
        both = And(passes, reached)  number = Cast<to = 1>(both)  factor = Unsqueeze(number, second)
        y = Mul(found, factor) }}""",
        metadata=ULTRALYTICS | (metadata or {}),
    )


def found_by(model, colours):
    done = inferry("run", "-m", model, coloured(colours), "--head", "end2end", *TOGETHER)
    return [len(result["detections"]) for result in lines_of(done.stdout)], done.stderr


@pytest.mark.parametrize("batch", ["N", 4])
def test_a_detector_that_sees_nothing_in_noise_is_tried_once_it_finds_something(batch):
    found, log = found_by(red_finder(2, batch=batch), [(0, 0, 255)] * 6 + [(255, 0, 0)] * 34)
    assert found == [0] * 6 + [1] * 34
    assert log.index("no input has shown yet") < log.index("so it runs in batches of up to 2")


@pytest.mark.parametrize("exported", [1, 2])
def test_an_export_with_nms_is_held_to_its_own_batch(exported):
    metadata = {"batch": str(exported), "args": str({"batch": exported, "dynamic": True, "nms": True})}
    found, log = found_by(red_finder(exported, metadata), [(255, 0, 0)] * 8)
    assert found == [1] * 8
    assert log.count(f"was exported with its NMS for a batch of {exported}") == 1
    assert "does not give" not in log


def test_an_export_without_nms_is_not():
    metadata = {"batch": "1", "args": str({"agnostic_nms": True, "dynamic": True, "nms": False})}
    found, log = found_by(red_finder(99, metadata), [(255, 0, 0)] * 8)
    assert found == [1] * 8
    assert "a batch of 4 gives" in log


def test_a_cascades_crops_are_no_exception():
    boxes = ", ".join(f"{8 * i}, 0, {8 * i + 8}, 8, 0.{9 - i}, 0" for i in range(4))
    save_model(
        f"""g (float[1,3,8,32] x) => (float[1,4,6] y) <float[1,4,6] boxes = {{{boxes}}}> {{
        y = Identity(boxes) }}""",
        "boxes.onnx",
    )
    Path("boxes.toml").write_text('head = "end2end"\nresize = "stretch"\n')
    Image.fromarray(np.uint8([COLOURS[:4]]).repeat(8, 0).repeat(8, 1)).save("stripes.png")
    second = colour_means("all get the first", path="colours.onnx")
    Path("colours.toml").write_text('task = "classify"\n')
    done = inferry(
        "run", "-m", "boxes.onnx", "--then", second, "stripes.png", "--batch", 4, "--batch-wait", 0
    )
    (result,) = lines_of(done.stdout)
    assert [one["then"][0]["classes"][0]["class"] for one in result["detections"]] == [0, 1, 2, 0]
    assert "colours.onnx does not give the results of single inputs" in done.stderr
    assert "no effect" not in done.stderr
    colour_means("none", 1, second)
    done = inferry("run", "-m", "boxes.onnx", "--then", second, "stripes.png", "--batch", 4)
    assert "is fixed at 1, so --batch 4 has no effect" in done.stderr


def test_a_state_that_leaks_between_slots_is_found_too():
    model = save_model("""g (float[2,3] x, float[2,3] sum) => (float[2,3] y, float[2,3] next) {
        y = Add(x, sum)  all = ReduceMean<axes = [0]>(x)  next = Add(sum, all) }""")
    np.save("x.npy", np.float32([[1, 2, 3]]))
    done = inferry("run", "-m", model, "x.npy", "--feedback", "next=sum")
    assert values_of(lines_of(done.stdout)[0]).tolist() == [[1, 2, 3]]
    assert "one input at a time" in done.stderr


@pytest.mark.slow
@each_runtime
def test_a_real_models_batch_passes(data, runtime):
    photos = [data / "images/bus.jpg", data / "images/zidane.jpg"] * 2
    options = ["--size", "320x320", "-r", runtime, "--strict", *TOGETHER]
    log = inferry("run", "-m", data / "models/yunet_n_dynamic.onnx", *photos, *options).stderr
    assert "a batch of 4 gives the results of single inputs" in log


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_so_does_that_of_a_yolo_with_its_whole_head(data, runtime):
    model = onnx.load(data / "models/yolo11n_320.onnx")
    shapes = {node.input[1] for node in model.graph.node if node.op_type == "Reshape"}
    for weight in model.graph.initializer:
        if weight.name in shapes:  # A length of 0 keeps the input's.
            shape = np.int64([0, *onnx.numpy_helper.to_array(weight)[1:]])
            weight.CopyFrom(onnx.numpy_helper.from_array(shape, weight.name))
    del model.graph.value_info[:]
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "N"
    onnx.save(model, "open.onnx")
    photos = [data / "images/bus.jpg", data / "images/zidane.jpg"] * 2
    log = inferry(
        "run", "-m", "open.onnx", *photos, "--as-exported", "-r", runtime, "--strict", *TOGETHER
    ).stderr
    assert "a batch of 4 gives the results of single inputs" in log
