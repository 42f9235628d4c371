"""Models as people export them: few classes, oblong or open sizes, fixed batches, 8-bit inputs, side files."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from helpers import (
    RUNTIMES,
    assert_same_detections,
    each_runtime,
    error_of,
    fixed_model,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)

STRIDES = (8, 16, 32)
OBJECT = [{"class": 0, "score": 0.9, "box": [40, 20, 80, 44]}]  # In a picture of the model's size.


def cells(size, anchors=1):
    """The column, row and stride of each."""
    return np.float32(
        [
            (x, y, s)
            for s in STRIDES
            for _ in range(anchors)
            for y in range(size[1] // s)
            for x in range(size[0] // s)
        ]
    )


def table(head, classes, size=(96, 64), masked=False):
    """OBJECT as the last class, in rows as that head's exporter writes them."""
    grid = cells(size, 3 if head == "yolov5" else 1)
    rows = np.zeros((len(grid), 4 + (head != "yolov8") + classes), np.float32)
    if not masked:
        rows[:, :4] = np.hstack([(grid[:, :2] + 0.5) * grid[:, 2:], grid[:, 2:], grid[:, 2:]])
        if head == "yolox":
            rows[:, :4] = [0.4, 0.6, 0.3, -0.2]
    cell = 4 * (size[0] // 8) + 7
    rows[cell, :4] = [0.5, 0, np.log(5), np.log(3)] if head == "yolox" else [60, 32, 40, 24]
    rows[cell, 4] = head != "yolov8"
    rows[cell, -1] = 0.9
    return rows[None]


def channels_first(rows):
    return rows.transpose(0, 2, 1).copy()


def assert_found(model, classes, *arguments, size=(96, 64)):
    (result,) = run(model, picture(size=size), *arguments)
    assert_same_detections(result["detections"], [{**OBJECT[0], "class": classes - 1}])


def names(count):
    Path("labels.txt").write_text("".join(f"name{i}\n" for i in range(count)))
    return "--labels", "labels.txt"


def computed(pieces, path="model.onnx", size=(96, 64), extra=()):
    """Joins what each op makes of a constant, so that the graph has clues."""
    nodes = [helper.make_node(op, [f"c{i}"], [f"p{i}"]) for i, (op, _) in enumerate(pieces)]
    nodes += [helper.make_node(op, ["images"], [f"unused_{op}"]) for op in extra]
    whole = np.concatenate([values for _, values in pieces], axis=1)
    axis = 1 if whole.shape[1] < whole.shape[2] else 2
    nodes.append(helper.make_node("Concat", [f"p{i}" for i in range(len(pieces))], ["y"], axis=axis))
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, size[1], size[0]])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, whole.shape)],
        [numpy_helper.from_array(values, f"c{i}") for i, (_, values) in enumerate(pieces)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@pytest.mark.parametrize("masked", [False, True], ids=["dense", "masked"])
@pytest.mark.parametrize("classes", [1, 2, 3])
def test_few_classes_are_read_right_or_the_flag_is_named(classes, masked):
    def model(rows):
        return fixed_model({"y": rows}, size=(96, 64))

    assert_found(model(channels_first(table("yolov8", classes, masked=masked))), classes)
    assert_found(model(table("yolov5", classes, masked=masked)), classes)
    assert_found(model(table("yolox", classes, masked=masked)), classes)  # Its object has an objectness.
    assert_found("model.onnx", classes, "--head", "yolox")
    path = model(table("yolov8", classes, masked=masked))
    if classes > 1:
        assert "--head yolov8" in error_of("run", "-m", path, picture())
    assert_found(path, classes, "--head", "yolov8")


@pytest.mark.parametrize("classes", [2, 3])
def test_a_missing_label_does_not_turn_yolov8_into_yolox(classes):
    model = fixed_model({"y": channels_first(table("yolov8", classes))}, size=(96, 64))
    error = error_of("run", "-m", model, picture(), *names(classes - 1))
    assert f"there are {classes - 1} labels" in error
    assert "--head yolov8" in error
    assert_found(model, classes, *names(classes - 1), "--head", "yolov8")


def test_one_class_more_than_coco_does_not_turn_yolov8_into_yolox():
    model = fixed_model({"y": channels_first(table("yolov8", 81))}, size=(96, 64))
    assert "--head yolov8 or --head yolox" in error_of("run", "-m", model, picture())
    assert_found(model, 81, "--head", "yolov8")
    assert_found(model, 81, *names(81))
    assert "yolov8" not in error_of("run", "-m", model, picture(), *names(80))  # Two clues do rule it out.


def test_the_exporters_class_count_beats_the_users_labels():
    metadata = {"names": "{0: 'a', 1: 'b', 2: 'c'}", "stride": "32"}
    model = fixed_model({"y": table("yolov8", 3)}, size=(96, 64), metadata=metadata)
    assert_found(model, 3, *names(2))


def test_an_exponential_in_the_backbone_does_not_make_a_yolox():
    rows = channels_first(table("yolov8", 2))
    logits = np.log(np.maximum(rows[:, 4:], 1e-9) / (1 - rows[:, 4:]))
    assert_found(computed([("Relu", rows[:, :4]), ("Sigmoid", logits)], extra=["Exp"]), 2)


def test_a_graph_without_clues_does_not_make_a_yolov8():
    assert_found(computed([("Neg", -table("yolox", 2))]), 2)


@pytest.mark.parametrize("classes", [1, 3])
def test_distributions_are_not_taken_for_sixty_more_classes(classes):
    rows = np.full((len(cells((96, 64))), 64 + classes), -20, np.float32)
    rows[:, :64:16] = 5
    rows[4 * 12 + 7, :64] = -20
    rows[4 * 12 + 7, [2, 3, 16 + 2, 32 + 2, 32 + 3, 48 + 1]] = 5  # 2.5, 2, 2.5 and 1 strides.
    rows[4 * 12 + 7, -1] = np.log(9)
    assert_found(fixed_model({"y": channels_first(rows[None])}, size=(96, 64)), classes)
    decoded = channels_first(table("yolov8", 60 + classes))
    assert_found(fixed_model({"y": decoded}, size=(96, 64)), 60 + classes)
    assert_found("model.onnx", 60 + classes, *names(classes))


def test_a_final_list_with_as_many_rows_as_grids_have_cells():
    rows = np.zeros((1, 300, 6), np.float32)  # 320x192 has 240 + 60 cells at strides of 16 and 32.
    rows[0, 0] = [*OBJECT[0]["box"], 0.9, 1]
    model = fixed_model({"y": rows}, size=(320, 192), metadata={"names": "['a', 'b']", "stride": "32"})
    assert "--head end2end" in error_of("run", "-m", model, picture())
    assert_found(model, 2, "--head", "end2end", size=(320, 192))


@pytest.mark.parametrize("size", [(640, 416), (416, 640)])
@pytest.mark.parametrize("head", ["yolov8", "yolov5", "yolox"])
def test_oblong_models_either_way(head, size):
    model = fixed_model({"y": table(head, 2, size)}, size=size)
    assert_found(model, 2, "--head", head, size=size)
    for turned in (["--size", f"{size[1]}x{size[0]}"], ["--shape", f"images=1x3x{size[0]}x{size[1]}"]):
        error = error_of("run", "-m", model, picture(), "--head", head, *turned, status=2)
        assert f"--size is WIDTHxHEIGHT, so give {size[0]}x{size[1]}" in error


def finder(batch=1, height=64, width=96, pixels=False, metadata=None, path="model.onnx"):
    """A detector that gives the exact box around whatever is pure red, for each item of a batch."""
    picture_type = f"uint8[{batch},{height},{width},3]" if pixels else f"float[{batch},3,{height},{width}]"
    prepare = (
        "f = Cast<to = 1>(images)  t = Transpose<perm = [0, 3, 1, 2]>(f)  x = Div(t, full)"
        if pixels
        else "x = Identity(images)"
    )
    ends = "".join(
        f"""{n}_any = ReduceMax<axes = [{other}], keepdims = 0>(red)
            {n}_after = CumSum({n}_any, two)
            {n}_seen = Sign({n}_after)
            {n}_unseen = Sub(one, {n}_seen)
            {n}1 = ReduceSum({n}_unseen, twos)
            {n}_length = ReduceSum({n}_any, twos)
            {n}2 = Add({n}1, {n}_length) """
        for n, other in (("x", 2), ("y", 3))
    )
    graph = f"""g ({picture_type} images) => (float[{batch},1,6] y)
        <float full = {{255}}, float one = {{1}}, float half = {{0.5}}, int64 two = {{2}}, int64[1] twos = {{2}},
         int64[1] first = {{0}}, int64[1] second = {{1}}> {{
        {prepare}
        r = Gather<axis = 1>(x, first)
        g = Gather<axis = 1>(x, second)
        difference = Sub(r, g)
        is_red = Greater(difference, half)
        red = Cast<to = 1>(is_red)
        {ends}
        score = ReduceMax<axes = [2]>(x_any)
        class = Sub(score, score)
        y = Concat<axis = 2>(x1, y1, x2, y2, score, class) }}"""
    return save_model(graph, path, metadata)


def red_box(path, size, box):
    image = Image.new("RGB", size)
    image.paste((255, 0, 0), box)
    image.save(path)
    return path


def boxes_of(results):
    return [result["detections"][0]["box"] for result in results]


@pytest.mark.parametrize("align", ["center", "top_left"])
def test_odd_padding_is_undone_exactly(align):
    cases = [((96, 63), (5, 7, 50, 63)), ((96, 41), (0, 0, 9, 9)), ((95, 64), (90, 3, 95, 8))]
    cases += [((33, 64), (1, 2, 32, 60)), ((192, 86), (20, 10, 60, 84)), ((70, 128), (2, 4, 68, 126))]
    pictures = [red_box(f"{i}.png", *case) for i, case in enumerate(cases)]
    found = boxes_of(run(finder(), *pictures, "--align", align))
    assert np.array(found) == pytest.approx(np.array([box for _, box in cases]), abs=0.01)


def test_a_box_that_reaches_into_the_padding_is_clipped_and_one_within_it_is_left_out():
    rows = np.float32([[[-5, 2, 30, 20, 0.9, 0], [50, 40, 70, 64, 0.8, 0], [10, 0, 30, 10, 0.7, 0]]])
    (result,) = run(fixed_model({"y": rows}), picture(size=(128, 82)))  # 11 rows above, and 12 below.
    assert [one["box"] for one in result["detections"]] == [[0, 0, 60, 18], [100, 58, 128, 82]]


@each_runtime
@pytest.mark.parametrize(
    "form",
    [
        {"batch": 4},
        {"batch": 4, "pixels": True},
        {"batch": "N", "height": "H", "width": "W", "metadata": {"imgsz": "[64, 96]"}},
        {"batch": "N", "height": "H", "width": "W", "pixels": True, "metadata": {"imgsz": "[64, 96]"}},
    ],
    ids=["four", "four of uint8 NHWC", "dynamic", "dynamic uint8 NHWC"],
)
def test_each_picture_gets_its_own_box(runtime, form):
    metadata = {"names": "['red']", "stride": "32", **form.get("metadata", {})}
    model = finder(**{**form, "metadata": metadata})
    wanted = [[i + 1, i + 2, 30 + i, 20 + 2 * i] for i in range(10)]
    pictures = [red_box(f"{i}.png", (96, 41 + i) if i % 3 else (51, 64), wanted[i]) for i in range(10)]
    options = "-r", runtime, "--strict", "--batch", 3
    for count in (1, 10):
        assert boxes_of(run(model, *pictures[:count], *options)) == wanted[:count]


def dequantizing(scale, zero, kind="uint8"):
    return save_model(f"""g ({kind}[1,8,8,3] x) => (float[1,3] y) <float scale = {{{scale}}}, {kind} zero = {{{zero}}}> {{
        real = DequantizeLinear(x, scale, zero)
        mean = ReduceMean<axes = [1, 2], keepdims = 0>(real)
        y = Add(mean, mean) }}""")


@pytest.mark.parametrize(
    ("scale", "zero", "kind"), [(1 / 255, 0, "uint8"), (1 / 128, 128, "uint8"), (1 / 255, -128, "int8")]
)
def test_an_8_bit_input_that_cannot_hold_the_assumed_range_gets_plain_pixels(scale, zero, kind):
    done = inferry("run", "-m", dequantizing(scale, zero, kind), picture(), "--task", "raw")
    pixels = np.array([200, 100, 50]) - (128 if kind == "int8" else 0)
    assert values_of(lines_of(done.stdout)[0])[0] == pytest.approx(2 * scale * (pixels - zero), abs=1e-4)
    assert "plain pixels" in inferry("run", "-m", "model.onnx", picture()).stderr


def test_a_stated_range_that_an_8_bit_input_cannot_hold_is_warned_of():
    def log(model, *arguments):
        return inferry("run", "-m", model, picture(), *arguments).stderr

    assert "are clipped" in log(dequantizing(1 / 255, 0), "--mean", 127.5, "--std", 127.5)
    assert "only a few levels" in log(dequantizing(1, 0), "--mean", 0, "--std", 255)
    assert "8-bit" not in log(dequantizing(0.0186, 114))
    quantizing = save_model("""g (float[1,3,8,8] x) => (float[1,3] y) <float scale = {0.0039}, uint8 zero = {0}> {
        levels = QuantizeLinear(x, scale, zero)
        real = DequantizeLinear(levels, scale, zero)
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(real)
        y = Add(mean, mean) }""")
    assert "--mean 0 --std 256.4 would fill it" in log(quantizing)
    assert "8-bit" not in log(quantizing, "--mean", 0, "--std", 255)


def outside(name, location, offset=0):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return tensor


def with_side_file(location, folder="net", in_function=False):
    """Gives x + a + b, which it reads from that file without knowing their lengths."""
    model = onnx.load(save_model("g (float[1,2] x) => (float[1,2] y) { y = Sum(x, a, b) }"))
    if in_function:
        nodes = [
            helper.make_node("Constant", [], [name], value=outside(name, location, offset))
            for name, offset in (("a", 0), ("b", 8))
        ]
        model.functions.append(helper.make_function("own", "F", [], ["a", "b"], nodes, model.opset_import))
        model.opset_import.add(domain="own", version=1)
        model.graph.node.insert(0, helper.make_node("F", [], ["a", "b"], domain="own"))
    else:
        model.graph.initializer.extend([outside("a", location), outside("b", location, 8)])
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "model.onnx").write_bytes(model.SerializeToString())
    np.save("x.npy", np.float32([1, 2]))
    return f"{folder}/model.onnx"


def weights(path, values=(10, 20, 100, 200)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.float32(values).tofile(path)


def sum_on(runtime, model):
    return run(model, "x.npy", "-r", runtime, "--strict")[0]["outputs"]["y"]["data"]


@each_runtime
@pytest.mark.parametrize("location", ["weights.bin", "data/w 1.bin"])
def test_a_side_file_is_read_from_the_models_folder(runtime, location):
    model = with_side_file(location)
    weights(location, [0, 0, 0, 0])  # One of that name in the working folder is not it.
    assert f"net/{location} is missing" in error_of("run", "-m", model, "x.npy", "-r", runtime)
    weights(f"net/{location}")
    assert sum_on(runtime, model) == [111, 222]
    weights(f"net/{location}", [1, 1, 1, 1])
    assert sum_on(runtime, model) == [3, 4]
    weights(f"net/{location}", [1, 1, 1])
    assert "truncated" in error_of("run", "-m", model, "x.npy", "-r", runtime)


@each_runtime
@pytest.mark.parametrize("in_function", [False, True], ids=["graph", "function"])
def test_a_side_file_outside_the_models_folder_is_refused(runtime, in_function):
    weights("other/weights.bin")
    Path("net").mkdir()
    Path("net/link.bin").symlink_to("../other/weights.bin")
    Path("net/linked").symlink_to("../other")
    for location in (
        "../other/weights.bin",
        str(Path("other/weights.bin").resolve()),
        "link.bin",
        "linked/weights.bin",
    ):
        model = with_side_file(location, in_function=in_function)
        assert "outside the model's folder" in error_of("run", "-m", model, "x.npy", "-r", runtime)


def test_links_within_the_folder_and_those_of_the_hubs_cache_are_followed():
    weights("repo/blobs/0123")
    model = with_side_file("weights.bin", "repo/snapshots/abcd/onnx")
    Path(model).with_name("weights.bin").symlink_to("../../../blobs/0123")
    assert sum_on("onnxruntime", model) == [111, 222]
    weights("net/v2/weights.bin")
    Path("net/weights.bin").symlink_to("v2/weights.bin")
    Path("current").symlink_to("net")
    assert sum_on("onnxruntime", with_side_file("weights.bin", "current")) == [111, 222]


@pytest.mark.skipif("openvino" not in RUNTIMES, reason="OpenVINO is not built")
def test_openvinos_own_format():
    openvino = pytest.importorskip("openvino")
    metadata = {"names": "['red']", "stride": "32"}
    Path("exported").mkdir()
    Path("exported/metadata.yaml").write_text("stride: 32\nimgsz:\n- 64\n- 96\nnames:\n  0: red\n")
    onnx_model = finder(batch="N", height="H", width="W", metadata=metadata)
    openvino.save_model(openvino.Core().read_model(onnx_model), "exported/net.xml", compress_to_fp16=False)
    source = red_box("red.png", (96, 41), (3, 4, 50, 41))
    for model in ("exported", "exported/net.xml"):
        (result,) = run(model, source)
        assert result["runtime"] == "openvino:cpu"
        assert [(one["label"], one["box"]) for one in result["detections"]] == [("red", [3, 4, 50, 41])]
    Path("exported/net.bin").unlink()
    assert "exported/net.bin" in error_of("run", "-m", "exported/net.xml", source)
