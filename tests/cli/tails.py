"""Each exporter's last operators, to be put behind a YOLOv8's table of [batch, 4 + classes, cells]."""

import onnx
import onnx.parser
from onnx import helper

CONSTANTS = """int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i3 = {3}, int64[1] i4 = {4},
    int64[1] last = {9999}, int64[1] most = {100}, int64[2] picture_and_cell = {0, 2}, int64[4] yx = {1, 0, 3, 2},
    float[1] iou = {0.45}, float[1] conf = {0.25}, float half = {0.5},
    int64[4] four_zeros = {0, 0, 0, 0}, int64[3] three_zeros = {0, 0, 0}"""

CELLS = """rows = Transpose<perm = [0, 2, 1]>(table)
    centres = Slice(rows, i0, i4, i2)  class_scores = Slice(rows, i4, last, i2)
    xy = Slice(rows, i0, i2, i2)  wh = Slice(rows, i2, i4, i2)  radii = Mul(wh, half)
    near = Sub(xy, radii)  far = Add(xy, radii)  corners = Concat<axis = 2>(near, far)
    best = ArgMax<axis = 2>(class_scores)  best_class = Cast<to = 1>(best)
    best_score = GatherElements<axis = 2>(class_scores, best) """

# Each of these has a row for each object of any picture.
NMS = """by_class = Slice(table, i4, last, i1)
    kept = NonMaxSuppression(corners, by_class, most, iou, conf)
    where = Gather<axis = 1>(kept, picture_and_cell)  box = GatherND(corners, where)
    scores = GatherND(by_class, kept)  score = Unsqueeze(scores, i1)
    whole_class = Gather<axis = 1>(kept, i1)  class = Cast<to = 1>(whole_class)
    whole_index = Gather<axis = 1>(kept, i0)  index = Cast<to = 1>(whole_index)
    count = Shape(scores) """

# For one picture: [1,100,4] and [1,100].
PADDED = """room = Sub(most, count)
    box_pads = Concat<axis = 0>(four_zeros, room, i0)  pads = Concat<axis = 0>(three_zeros, room)
    box_row = Unsqueeze(box, i0)  boxes = Pad(box_row, box_pads)
    score_row = Transpose(score)  padded_scores = Pad(score_row, pads)
    class_row = Transpose(class)  padded_classes = Pad(class_row, pads) """

PADDLE = """origin = Div(im_shape, scale_factor)  sides = Tile(origin, twice)  xyxy = Gather<axis = 1>(sides, yx)
    fractions = Div(box, size)  in_origin = Mul(fractions, xyxy)
    a = Concat<axis = 1>(class, score, in_origin)  b = Cast<to = 6>(count)"""

# The inputs beside the picture, the outputs, and the operators. The outputs' names say nothing.
TAILS = {
    "deepstream apart": (
        "",
        "float[B,?,1] a, float[B,?,4] b, float[B,?,1] c",
        "a = Identity(best_class)  b = Identity(centres)  c = Identity(best_score)",
    ),
    "deepstream joined": ("", "float[B,?,6] a", "a = Concat<axis = 2>(corners, best_score, best_class)"),
    "end2end yolov7": ("", "float[?,7] a", NMS + "a = Concat<axis = 1>(index, box, class, score)"),
    "end2end yolo-nas": ("", "float[?,7] a", NMS + "a = Concat<axis = 1>(index, box, score, class)"),
    "end2end tensorrt": (
        "",
        "int32[1,1] a, float[1,100,4] b, float[1,100] c, int32[1,100] d",
        NMS
        + PADDED
        + """counts = Unsqueeze(count, i0)  a = Cast<to = 6>(counts)  b = Identity(boxes)
        c = Identity(padded_scores)  d = Cast<to = 6>(padded_classes)""",
    ),
    "tensorflow": (
        "",
        "float[1,100] a, float[1] b, float[1,100,4] c, float[1,100] d",
        NMS
        + PADDED
        + """a = Identity(padded_classes)  b = Cast<to = 1>(count)  d = Identity(padded_scores)
        fractions = Div(boxes, size)  c = Gather<axis = 2>(fractions, yx)""",
    ),
    "mmdeploy": (
        "",
        "int64[1,?] a, float[1,?,5] b",
        NMS + "dets = Concat<axis = 1>(box, score)  a = Transpose(whole_class)  b = Unsqueeze(dets, i0)",
    ),
    "paddle": (
        ", float[B,2] second, float[B,2] third",
        "float[?,6] a, int32[?] b",
        NMS + PADDLE.replace("im_shape", "third").replace("scale_factor", "second"),
    ),
}


def with_tail(model, name, size, path="tailed.onnx"):
    """Replaces the model's only output with those of the tail, whose name starts with the head that reads it."""
    inputs, outputs, nodes = TAILS[name]
    tail = onnx.parser.parse_graph(f"""tail (float[B,?,?] table {inputs}) => ({outputs})
        <{CONSTANTS}, int64[2] twice = {{1, 2}}, float[4] size = {{{size[0]}, {size[1]}, {size[0]}, {size[1]}}}>
        {{ {CELLS} {nodes} }}""")
    tailed = onnx.ModelProto()
    tailed.CopyFrom(model)
    graph = tailed.graph
    batch = graph.input[0].type.tensor_type.shape.dim[0]
    for value in (*tail.input, *tail.output):
        if (first := value.type.tensor_type.shape.dim[0]).dim_param == "B":
            first.CopyFrom(batch)
    graph.node.append(helper.make_node("Identity", [graph.output.pop().name], ["table"]))
    graph.node.extend(tail.node)
    graph.initializer.extend(tail.initializer)
    graph.input.extend(tail.input[1:])
    graph.output.extend(tail.output)
    onnx.save(tailed, path)
    return path
