"""What a follower gets of an oriented box or a face, against OpenCV's warp and NumPy's least squares."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from helpers import PHOTOS, error_of, fixed_model, inferry, save_model, values_of

TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
SIDE = 256
PLAIN = 'mean = 0\nstd = 1\nresize = "stretch"\n'


@pytest.fixture
def photo():
    image = Image.open(PHOTOS / "astronaut.png").convert("RGB").crop((100, 0, 100 + SIDE, SIDE))
    image.save("photo.png")
    return np.asarray(image)


def turning(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def mirror_model(width, height, path="mirror.onnx"):
    """Gives back what it gets."""
    shape = f"float[1,3,{height},{width}]"
    save_model(f"g ({shape} x) => ({shape} y) {{ y = Identity(x) }}", path)
    return f'[[model.then]]\npath = "{path}"\ntask = "raw"\n{PLAIN}'


def pixels_in(crop):
    return values_of(crop)[0].transpose(1, 2, 0)


def cascade(text):
    Path("run.toml").write_text(f'source = "photo.png"\n{text}')
    done = inferry("run", "--config", "run.toml")
    return json.loads(done.stdout)["detections"], done.stderr


def face_finder(*faces):
    rows = [[60, 60, 160, 180, 0.9, 0, *np.c_[face, np.ones(5)].ravel()] for face in faces]
    fixed_model({"y": np.float32([rows])}, (SIDE, SIDE), path="faces.onnx")
    return '[[model]]\npath = "faces.onnx"\nhead = "end2end"\nkeypoints = "5x3"\ntask = "pose"\n'


def face_at(centre, degrees=0, scale=1):
    wobble = np.random.default_rng(degrees % 360).normal(0, 2, (5, 2))
    return (TEMPLATE + wobble - TEMPLATE.mean(0)) @ turning(degrees).T * scale + centre


def similarity(points, targets):
    (x, y), ones, zeros = np.transpose(points), np.ones(5), np.zeros(5)
    rows = np.r_[np.c_[x, -y, ones, zeros], np.c_[y, x, zeros, ones]]
    a, b, right, down = np.linalg.lstsq(rows, targets.T.ravel(), rcond=None)[0]
    return np.array([[a, -b, right], [b, a, down]])


def assert_same_pixels(found, wanted):
    difference = np.abs(found - wanted)
    assert difference.mean() < 0.2
    assert difference.max() <= 5  # Some releases of OpenCV place a sample to a 32nd of a pixel.


@pytest.mark.parametrize(
    ("size", "keys", "template"),
    [
        ((112, 112), "", TEMPLATE),
        ((160, 160), "", TEMPLATE * 160 / 112),
        ((96, 112), "", TEMPLATE - [8, 0]),
        ((168, 168), "margin = 0.25", TEMPLATE + 28),
    ],
)
def test_a_face_is_aligned_as_opencv_and_least_squares_align_it(photo, size, keys, template):
    faces = [face_at((125, 120), 25, 1.3), face_at((40, 215), -140, 0.9)]
    found, _ = cascade(face_finder(*faces) + mirror_model(*size) + f"align_faces = true\n{keys}")
    for one, face in zip(found, faces, strict=True):
        assert_same_pixels(pixels_in(one["then"][0]), cv2.warpAffine(photo, similarity(face, template), size))


@pytest.mark.usefixtures("photo")
def test_only_faces_are_aligned_only_for_an_embedder_and_that_is_told_once():
    save_model("g (float[1,3,28,28] x) => (float[1,2352] y) { y = Flatten(x) }", "flat.onnx")
    leader = face_finder(
        face_at((125, 120), 25), face_at((125, 120), 60), face_at((125, 120))[[2, 0, 1, 3, 4]]
    )

    def vectors(keys):
        found, log = cascade(f'{leader}[[model.then]]\npath = "flat.onnx"\n{PLAIN}{keys}')
        crops = [one["then"][0] for one in found]
        rows = np.array([crop.get("embedding") or crop["outputs"]["y"]["data"] for crop in crops])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True), log.count("align_faces")

    boxes, told = vectors('task = "raw"')
    assert told == 0
    aligned, told = vectors('task = "raw"\nalign_faces = true')
    assert told == 0
    assert (np.abs(aligned - boxes).max(1) > 0.01).tolist() == [True, True, False]
    assert vectors('task = "embed"') == (pytest.approx(aligned, abs=1e-6), 1)
    assert vectors('task = "embed"\nalign_faces = false') == (pytest.approx(boxes, abs=1e-6), 0)


@pytest.mark.usefixtures("photo")
def test_aligning_needs_a_leader_with_keypoints():
    fixed_model({"y": np.float32([[[4, 4, 36, 28, 0.9, 0]]])}, path="boxes.onnx")
    leader = '[[model]]\npath = "boxes.onnx"\nhead = "end2end"\n'
    Path("run.toml").write_text(f"{leader}{mirror_model(8, 8)}align_faces = true")
    assert "boxes.onnx gives no keypoints" in error_of("run", "--config", "run.toml", "photo.png", status=2)


def oriented_finder(x, y, width, height, degrees):
    cells = sum((SIDE // stride) ** 2 for stride in (8, 16, 32))
    table = np.tile(np.float32([[20], [20], [8], [8], [0.001], [0.1]]), cells)
    table[:, 500] = x, y, width, height, 0.9, np.radians(degrees)
    metadata = {"author": "Ultralytics", "task": "obb", "names": "{0: 'line'}"}
    fixed_model({"y": table[None]}, (SIDE, SIDE), metadata, "oriented.onnx")
    return '[[model]]\npath = "oriented.onnx"\n'


def upright(photo, corners, size):
    """OpenCV has pixels' centres at whole numbers."""
    wanted = np.float32([[0, 0], [size[0], 0], size])
    matrix = cv2.getAffineTransform(np.float32(corners[:3]) - 0.5, wanted - 0.5)
    return cv2.warpAffine(photo, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def corners_of(x, y, width, height, degrees):
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] @ turning(degrees).T + [
        x,
        y,
    ]


@pytest.mark.parametrize(("box", "margin"), [((128, 120, 200, 40, 30), 0), ((200, 60, 100, 20, 55), 0.25)])
def test_an_oriented_box_is_cut_out_upright(photo, box, margin):
    x, y, width, height, degrees = box
    size = round(width * (1 + 2 * margin)), round(height * (1 + 2 * margin))
    (found,), _ = cascade(oriented_finder(*box) + mirror_model(*size) + f"margin = {margin}")
    assert_same_pixels(pixels_in(found["then"][0]), upright(photo, corners_of(x, y, *size, degrees), size))


@pytest.mark.usefixtures("photo")
def test_the_least_size_is_that_of_an_oriented_boxes_own_sides():
    text = oriented_finder(128, 120, 200, 40, 45) + mirror_model(8, 8)
    assert "then" in cascade(text + "min_size = 39")[0][0]
    assert "then" not in cascade(text + "min_size = 41")[0][0]


def test_what_is_found_in_a_turned_crop_is_in_the_whole_picture_and_is_followed_there(photo):
    row = [20, 8, 80, 32, 0.7, 0, 30, 10, 1]
    fixed_model({"y": np.float32([[row]])}, (200, 40), path="inner.onnx")
    inner = '[[model.then]]\npath = "inner.onnx"\nhead = "end2end"\ntask = "pose"\nkeypoints = "1x3"\n'
    deeper = mirror_model(120, 48).replace("[[model.then]]", "[[model.then.then]]") + "margin = 0.5"
    (outer,), _ = cascade(oriented_finder(128, 120, 200, 40, 30) + inner + deeper)
    (found,) = outer["then"][0]["detections"]

    def in_picture(*point):
        return turning(30) @ np.subtract(point, (100, 20)) + (128, 120)

    corners = corners_of(*in_picture(50, 20), 60, 24, 30)
    assert found["corners"] == pytest.approx(corners, abs=0.02)
    assert found["box"] == pytest.approx([*corners.min(0), *corners.max(0)], abs=0.02)
    assert found["angle"] == pytest.approx(np.radians(30), abs=1e-4)
    assert found["keypoints"][0][:2] == pytest.approx(in_picture(30, 10), abs=0.02)
    # Its margin reaches beyond the first crop.
    wanted = upright(photo, corners_of(*in_picture(50, 20), 120, 48, 30), (120, 48))
    assert_same_pixels(pixels_in(found["then"][0]), wanted)


def brightness_model(width, height):
    graph = f"""g (float[1,3,{height},{width}] x) => (float[1,1,{height},{width}] y) {{
        y = ReduceMean<axes = [1]>(x) }}"""
    save_model(graph, "bright.onnx")
    return '[[model.then]]\npath = "bright.onnx"\nmean = 0\nstd = 255\n'


@pytest.mark.parametrize("degrees", [None, 30])
def test_a_crops_segments_are_of_the_whole_picture_and_its_map_is_of_the_crop(degrees):
    y, x = np.mgrid[:SIDE, :SIDE] + 0.5
    disc = np.hypot(x - 150, y - 130) < 40
    Image.fromarray(np.uint8(disc) * 255).save("photo.png")
    fixed_model({"y": np.float32([[[48, 100, 208, 140, 0.9, 0]]])}, (SIDE, SIDE), path="boxes.onnx")
    plain = '[[model]]\npath = "boxes.onnx"\nhead = "end2end"\n'
    leader = oriented_finder(128, 120, 160, 40, degrees) if degrees else plain
    follower = brightness_model(160, 40)
    (found,), _ = cascade(f'{leader}{follower}task = "semantic"\n{follower}name = "far"\ntask = "depth"')

    along, across = np.moveaxis(np.dstack([x - 128, y - 120]) @ turning(degrees or 0), 2, 0)
    crop = (np.abs(along) < 80) & (np.abs(across) < 20)
    masks = {one["class"]: coco_mask.decode(one["mask"]) for one in found["then"][0]["segments"]}
    assert np.array_equal(masks[0] + masks[1], crop)
    assert np.sum(masks[1] != (crop & disc)) < (30 if degrees else 1)
    depth = found["then"][1]["map"]
    assert depth.pop("corners") == pytest.approx(corners_of(128, 120, 160, 40, degrees or 0), abs=0.02)
    assert depth == pytest.approx({"width": 160, "height": 40, "min": 0, "max": 1}, abs=1e-3)


@pytest.mark.parametrize("kind", ["box", "centre of a box", "oriented", "face"])
def test_a_followers_picture_is_drawn_where_its_crop_lies(photo, kind):
    fixed_model({"y": np.float32([[[60, 100, 180, 160, 0.9, 0]]])}, (SIDE, SIDE), path="boxes.onnx")
    boxes = '[[model]]\npath = "boxes.onnx"\nhead = "end2end"\n'
    leader, keys, corners = {
        "box": (boxes, "margin = 0.25", corners_of(120, 130, 180, 90, 0)),
        "centre of a box": (boxes, 'resize = "crop"\ncrop = 1', corners_of(120, 130, 60, 60, 0)),
        "oriented": (oriented_finder(200, 120, 160, 80, 30), "", None),
        "face": (face_finder(face_at((125, 120), 25, 1.3)), "align_faces = true", None),
    }[kind]
    shape = "float[1,3,160,160]"
    save_model(f"g ({shape} x) => ({shape} y) <float one = {{1}}> {{ y = Sub(one, x) }}", "negative.onnx")
    follower = '[[model.then]]\npath = "negative.onnx"\ntask = "image"\nmean = 0\nstd = 255\n'
    Path("plain.toml").write_text(leader)
    inferry("run", "--config", "plain.toml", "photo.png", "-o", "plain.png")
    (found,), _ = cascade(f'sink = "drawn.png"\n{leader}{follower}{keys}')
    place = np.float32(found["then"][0]["map"]["corners"])
    assert corners is None or place == pytest.approx(corners, abs=0.01)

    plain, drawn = (np.asarray(Image.open(name), float) for name in ("plain.png", "drawn.png"))
    depth = np.array(
        [[cv2.pointPolygonTest(place, (x + 0.5, y + 0.5), True) for x in range(SIDE)] for y in range(SIDE)]
    )
    assert (drawn == plain)[depth < -0.1].all()
    inside = (depth > 0.1) & (plain == photo).all(2)  # Where no outline or label is.
    assert inside.sum() > 2500
    assert np.abs(drawn - (255 - photo))[inside].mean() < 3


@pytest.mark.parametrize(
    ("degrees", "score_of_180", "order"), [(180, 0.97, 1), (180, 0.97, -1), (0, 0.8, 1), (0, 0.03, 1)]
)
def test_a_line_is_turned_for_its_reader_if_it_is_surely_upside_down(data, degrees, score_of_180, order):
    page = np.full((SIDE, SIDE, 3), 255, np.uint8)
    cv2.putText(page, "Harbour", (50, 140), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2, cv2.LINE_AA)
    Image.fromarray(page).rotate(degrees).save("photo.png")
    fixed_model({"y": np.float32([[[40, 104, 216, 152, 0.9, 0]]])}, (SIDE, SIDE), path="boxes.onnx")
    fixed_model({"y": np.float32([[1 - score_of_180, score_of_180]])}, path="direction.onnx")
    followers = [
        '[[model.then]]\npath = "direction.onnx"\ntask = "classify"\nlabels = ["0", "180"]\n',
        f'[[model.then]]\npath = "{data}/models/families/ppocr_rec.onnx"\nsize = "320x48"\n',
    ]
    (line,), _ = cascade('[[model]]\npath = "boxes.onnx"\nhead = "end2end"\n' + "".join(followers[::order]))
    direction, reading = line["then"][::order]
    assert (direction["model"], reading["text"]) == ("direction", "Harbour")
