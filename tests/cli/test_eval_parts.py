"""Masks, keypoints and subsets in `eval`, against pycocotools on the same results."""

import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from helpers import colour_model, error_of, fixed_model, inferry, picture, run

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

PREFIXES = {"bbox": "", "segm": "mask_", "keypoints": "keypoint_"}
AS_EVAL = ["--conf", 0.001, "--iou", 0.7]
SIZES = [(97, 61), (64, 64), (50, 120), (33, 40), (200, 150), (80, 81)]


def evaluate(model, *arguments):
    done = inferry("eval", "-m", model, *arguments, "--json")
    return json.loads(done.stdout) | {"log": done.stderr}


def peer(labels, results, kind, sigmas=None, **subset):
    """The two means, and each class's mAP by its name."""
    truth = COCO(labels)
    truth.dataset.setdefault("info", {})
    images = {image["file_name"]: image["id"] for image in truth.dataset["images"]}
    categories = {category["name"]: number for number, category in truth.cats.items()}
    part = {
        "bbox": lambda one: {"bbox": [*one["box"][:2], *np.subtract(one["box"][2:], one["box"][:2])]},
        "segm": lambda one: {"segmentation": one["mask"]},
        "keypoints": lambda one: {"keypoints": np.ravel(one["keypoints"]).tolist()},
    }[kind]
    found = [
        {
            "image_id": images[Path(result["source"]).name],
            "category_id": categories[one["label"]],
            "score": one["score"],
        }
        | part(one)
        for result in results
        for one in result["detections"]
    ]
    evaluation = COCOeval(truth, truth.loadRes(found), kind)
    vars(evaluation.params).update(subset)
    if sigmas is not None:
        evaluation.params.kpt_oks_sigmas = np.array(sigmas)
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :, 0, -1]
    scored = precision[0, 0] >= 0
    names = np.array([truth.cats[number]["name"] for number in evaluation.params.catIds])
    precision = precision[:, :, scored]
    return [precision.mean(), precision[0].mean()], dict(
        zip(names[scored], precision.mean(axis=(0, 1)), strict=True)
    )


def assert_as_peer(ours, labels, results, kind, within=1e-9, **options):
    means, by_class = peer(labels, results, kind, **options)
    key = PREFIXES[kind] + "map50_95"
    figures = [ours[key], ours[PREFIXES[kind] + "map50"]]
    own = {one["label"]: one[key] for one in ours["classes"] if key in one}
    print(kind, figures, np.subtract(figures, means), max(abs(own[name] - by_class[name]) for name in own))
    assert 0.02 < means[0] < 0.98
    assert figures == pytest.approx(means, abs=within)
    assert own == pytest.approx(by_class, abs=within)


def planted(names, parts, metadata, more_outputs=None):
    """An Ultralytics export at 64x64 with 32 objects, each on its own spot, of classes in turn."""
    random = np.random.default_rng(1)
    table = np.zeros((4 + len(names) + len(parts), 84), np.float32)
    table[:4] = [[32], [32], [4], [4]]
    for cell in range(32):
        table[:4, cell] = [10 + cell % 6 * 9, 22 + cell // 6 * 4, *random.uniform(8, 20, 2)]
        table[4 + cell % len(names), cell] = random.uniform(0.1, 0.95)
    table[4 + len(names) :] = parts
    metadata |= {"names": str(dict(enumerate(names))), "stride": "32"}
    return fixed_model({"output0": table[None]} | (more_outputs or {}), metadata=metadata)


def segmenter():
    random = np.random.default_rng(2)
    prototypes = np.float32(random.normal(0.1, 1, (1, 32, 16, 16)))
    return planted(
        ["cat", "dog"], random.uniform(0, 1, (32, 84)), {"task": "segment"}, {"output1": prototypes}
    )


def poser(count=17):
    points = np.random.default_rng(3).uniform([[2], [2], [0]], [[62], [62], [1]], (count, 3, 84))
    # At this small size, 20 channels of 84 cells are also 84 channels of 20.
    Path("model.toml").write_text('head = "yolov8"')
    return planted(["person"], points.reshape(-1, 84), {"task": "pose", "kpt_shape": f"[{count}, 3]"})


def results_of(model):
    for number, size in enumerate(SIZES):
        picture(f"images/{number}.png", size=size)
    return run(model, "images", *AS_EVAL)


def write_coco(results, names, annotate):
    """`annotate` makes annotations of a detection. Ids run against the order of the names."""
    random = np.random.default_rng(4)
    coco = {"categories": [{"id": 3 * i + 1, "name": name} for i, name in enumerate(names)]}
    coco |= {"annotations": [], "images": [], "info": {"year": 2020}}
    for number, result in enumerate(results):
        image = {"id": 1000 - number, "file_name": Path(result["source"]).name}
        coco["images"].append(image | {"width": result["width"], "height": result["height"]})
        for one in result["detections"]:
            box = np.add(one["box"], random.normal(0, 0.4, 4))
            width, height = np.maximum(box[2:] - box[:2], 1)
            common = {"image_id": image["id"], "category_id": 3 * names.index(one["label"]) + 1, "iscrowd": 0}
            common |= {"bbox": [*box[:2], width, height], "area": 0.6 * width * height}
            for annotation in annotate(one, random):
                coco["annotations"].append({"id": len(coco["annotations"]) + 1} | common | annotation)
    Path("coco.json").write_text(json.dumps(coco))
    return "coco.json"


def outline_of(box, random):
    """A wobbling ring in the box, which may leave the picture."""
    angles = np.sort(random.uniform(0, 2 * np.pi, 14))
    centre, half = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]) / 2
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * random.uniform(1, 1.4, (14, 1))
    return np.round(centre + half * ring, 2).ravel().tolist()


def masks_near(one, random):
    """In each of COCO's forms, as a crowd, or missed."""
    form = random.integers(6)
    pixels = np.asfortranarray(np.roll(coco_mask.decode(one["mask"]), random.integers(2), random.integers(2)))
    changes = np.flatnonzero(np.diff(pixels.ravel("F"), prepend=0))
    runs = {"size": pixels.shape, "counts": np.diff([0, *changes, pixels.size]).tolist()}
    return [
        [{"segmentation": [outline_of(one["box"], random)]}],
        [{"segmentation": [outline_of(one["box"], random) for _ in range(2)]}],
        [{"segmentation": {"size": pixels.shape, "counts": coco_mask.encode(pixels)["counts"].decode()}}],
        [{"segmentation": runs}],
        [{"segmentation": runs, "iscrowd": 1}],
        [],
    ][form]


def keypoints_near(one, random):
    """Partly labelled, not labelled, as a crowd, or missed."""
    form = random.integers(8)
    points = np.array(one["keypoints"])
    spread = random.uniform(0, 0.06) * np.sqrt(np.prod(np.subtract(one["box"][2:], one["box"][:2])))
    points[:, :2] += random.normal(0, spread, (len(points), 2))
    points[:, 2] = random.integers(3, size=len(points)) * (form > 1)
    points[points[:, 2] == 0] = 0
    annotation = {"keypoints": points.ravel().tolist(), "num_keypoints": int(np.count_nonzero(points[:, 2]))}
    if form < 2:
        annotation["bbox"] = [0, 0, *(0.45 * np.max(one["keypoints"], axis=0)[:2])]
    return [] if form == 7 else [annotation | {"iscrowd": int(form == 0)}]


def test_masks_in_every_form_score_as_in_pycocotools():
    results = results_of(segmenter())
    labels = write_coco(results, ["dog", "cat"], masks_near)
    ours = evaluate("model.onnx", "--coco", labels, "images")
    assert (ours["scored"], ours["images"], ours["images_left_out"]) == ("boxes and masks", 6, 0)
    assert_as_peer(ours, labels, results, "segm")
    assert_as_peer(ours, labels, results, "bbox", within=1e-3)
    table = inferry("eval", "-m", "model.onnx", "--coco", labels, "images").stdout.splitlines()
    columns = ["map50_95", "map50", "mask_map50_95", "mask_map50"]
    assert table[0].split() == ["class", "instances", *columns]
    assert table[1].split()[2:] == [f"{ours['classes'][0][key]:.3f}" for key in columns]
    assert table[-1] == "6 pictures: " + ", ".join(f"{key} {ours[key]:.4f}" for key in columns)


@pytest.mark.parametrize(("count", "stated"), [(17, None), (5, None), (5, [0.02, 0.04, 0.06, 0.08, 0.1])])
def test_keypoints_score_as_in_pycocotools(count, stated):
    results = results_of(poser(count))
    assert max(len(result["detections"]) for result in results) > 20
    labels = write_coco(results, ["person"], keypoints_near)
    flags = ["--sigmas", ",".join(map(str, stated))] if stated else []
    ours = evaluate("model.onnx", "--coco", labels, "images", *flags)
    assert ours["scored"] == "boxes and keypoints"
    assert ours["classes"][0]["keypoint_instances"] < ours["classes"][0]["instances"]
    assumed = None if count == 17 or stated else [1 / count] * count
    assert_as_peer(ours, labels, results, "keypoints", within=1e-3, sigmas=stated or assumed)
    assert ("each of these has 1/5" in ours["log"]) == bool(assumed)


def test_what_keeps_keypoints_from_being_scored_is_said():
    labels = write_coco(results_of(poser(5)), ["person"], keypoints_near)
    arguments = ["eval", "-m", "model.onnx", "--coco", labels, "images"]
    assert "there are 2, and the labels have 5" in error_of(*arguments, "--sigmas", "0.1,0.1", status=2)
    assert 'not "0"' in error_of(*arguments, "--sigmas", "0.1,0", status=2)
    ours = evaluate(poser(17), *arguments[3:])
    assert (ours["scored"], "keypoint_map50" in ours) == ("boxes", False)
    assert "It gives 17 for an object, and the labels have 5." in ours["log"]


def test_faulty_masks_are_named_and_missing_ones_counted():
    results = results_of(segmenter())
    arguments = ["eval", "-m", "model.onnx", "--coco", "coco.json", "images"]
    for mask, expected in [
        ({"size": [4, 4], "counts": [3, 4]}, "annotation 1 has no valid mask"),
        ({"size": [4, 4], "counts": "~"}, "annotation 1 has no valid mask"),
        ([["a"]], "annotation 1 has no valid mask"),
        ({"size": [4, 4], "counts": [3, 13]}, "but a mask of its labels 4x4"),
    ]:
        write_coco(results[:1], ["cat", "dog"], lambda one, random, mask=mask: [{"segmentation": mask}])
        assert expected in error_of(*arguments)
    assert evaluate("model.onnx", *arguments[3:], "--task", "detect")["scored"] == "boxes"

    write_coco(
        results[:1],
        ["cat", "dog"],
        lambda one, random: [{"segmentation": []}, {"segmentation": [[0, 0, 9, 0, 9, 9]]}],
    )
    count = len(results[0]["detections"])
    assert f"Of the {2 * count} labelled objects, {count} have none." in inferry(*arguments).stdout
    picture("images/0.png", size=(61, 97))
    assert "is 61x97 when upright, but was labelled as 97x61" in inferry(*arguments).stdout


@pytest.mark.parametrize("kind", ["segm", "keypoints"])
def test_yolo_polygons_and_keypoints_score_as_their_coco_form(kind):
    def annotate(one, random):
        if kind == "segm":
            return [{"segmentation": [outline_of(one["box"], random)]}]
        area = np.prod(np.subtract(one["box"][2:], one["box"][:2]))
        box = {"bbox": [*one["box"][:2], *np.subtract(one["box"][2:], one["box"][:2])], "area": 0.53 * area}
        return [near | box for near in keypoints_near(one, random) if not near["iscrowd"]]

    results = results_of(segmenter() if kind == "segm" else poser())
    truth = COCO(write_coco(results, ["cat", "dog"] if kind == "segm" else ["person"], annotate))
    Path("labels").mkdir()
    for number, image in truth.imgs.items():
        size, lines = np.array([image["width"], image["height"]]), []
        for one in truth.imgToAnns[number]:
            if kind == "segm":
                numbers = (np.reshape(one["segmentation"], (-1, 2)) / size).ravel()
            else:
                corner, sides = np.reshape(one["bbox"], (2, 2)) / size
                numbers = [
                    *(corner + sides / 2),
                    *sides,
                    *(np.reshape(one["keypoints"], (-1, 3)) / [*size, 1]).ravel(),
                ]
            lines.append(" ".join(map(str, [one["category_id"] // 3, *numbers])))
        Path("labels", image["file_name"]).with_suffix(".txt").write_text("\n".join(lines))
    # The planted scores are the same in each picture, and ties go by the order of ids.
    for entry in truth.dataset["images"]:
        entry["id"] = 2000 - entry["id"]
    for entry in truth.dataset["annotations"]:
        entry["image_id"] = 2000 - entry["image_id"]
    Path("coco.json").write_text(json.dumps(truth.dataset))
    assert_as_peer(evaluate("model.onnx", "images"), "coco.json", results, kind, within=1e-3)


def test_a_subset_of_the_pictures_scores_as_pycocotools_image_ids():
    results = results_of(segmenter())
    labels = write_coco(results, ["cat", "dog"], masks_near)
    Path("some").mkdir()
    for name in ("4.png", "5.png"):
        Path("some", name).symlink_to(Path("images", name).resolve())
    Path("lists").mkdir()
    Path("lists/val.txt").write_bytes(b"\xef\xbb\xbf# Two\r\n../images/4.png\r\n\r\nimages/5.png\r\n")
    for arguments in (
        ["some"],
        ["images/4.png", "images/5.png", "./images/4.png", picture("other.png")],
        ["lists/val.txt"],
        ["list:lists/val.txt"],
        ["images", "--first", 2],
    ):
        ours = evaluate("model.onnx", "--coco", labels, *arguments, "-q")
        assert (ours["images"], ours["images_left_out"]) == (2, 4)
        assert ("lacks 4 of the 6 pictures" in ours["log"]) == ("--first" not in arguments)
        assert ("does not list 1 of the pictures" in ours["log"]) == ("other.png" in arguments)
        assert_as_peer(ours, labels, results, "segm", imgIds=[995, 996])

    command = ["eval", "-m", "model.onnx", "--coco", labels]
    assert "\n2 of 6 pictures: " in inferry(*command, "some").stdout
    assert "are both the picture 5.png" in error_of(*command, "some", "images")
    assert "nowhere: there is no such file" in error_of(*command, "nowhere")
    assert 'not "0"' in error_of(*command, "images", "--first", 0, status=2)
    Path("lists/val.txt").write_text("images/4.png\nimages/7.png")
    assert "val.txt:2: there is no such picture" in error_of(*command, "lists/val.txt")


def test_a_subset_of_the_classes_scores_as_pycocotools_category_ids():
    results = results_of(segmenter())
    labels = write_coco(
        results,
        ["bird", "dog", "cat", "fish"],
        lambda one, random: [
            *masks_near(one, random),
            {"category_id": 1, "segmentation": [[0, 0, 9, 0, 9, 9]]},
        ],
    )
    ours = evaluate("model.onnx", "--coco", labels, "images")
    assert "scoring the 2 of its classes that the model has" in ours["log"]
    assert_as_peer(ours, labels, results, "segm", catIds=[4, 7])
    for flags in (["--classes", "Dog"], ["--classes", 1], ["--classes", "dog", "--labels", "kitten,dog"]):
        assert_as_peer(
            evaluate("model.onnx", "--coco", labels, "images", *flags), labels, results, "segm", catIds=[4]
        )

    command = ["eval", "-m", "model.onnx", "--coco", labels, "images"]
    assert "choose with --classes" in error_of(*command, "--labels", "kitten,dog")
    assert 'the model has no class "bird"' in error_of(*command, "--classes", "bird", status=2)


def test_yolo_classes_beyond_the_models_are_left_out():
    Path(picture("set/a.png")).with_suffix(".txt").write_text("0 0.5 0.5 0.5 0.5\n7 0.5 0.5 0.5 0.5")
    ours = evaluate(poser(), "set/a.png")
    assert [one["label"] for one in ours["classes"]] == ["person"]
    assert "1 higher ones are not scored" in ours["log"]


def test_a_classifiers_subsets():
    red, green = (255, 0, 0), (0, 255, 0)
    for path, colour in {
        "red/a": red,
        "red/b": green,
        "green/c": green,
        "green/d": green,
        "blue/e": red,
    }.items():
        picture(f"val/{path}.png", colour)

    def figures(*arguments):
        ours = evaluate(colour_model(), *arguments, "--labels", "red,green,blue")
        return ours["images"], ours["images_left_out"], ours["top1"]

    assert figures("val", "--classes", "red") == (2, 3, 0.5)
    assert figures("val", "--first", 3) == (3, 2, pytest.approx(2 / 3))
    assert figures("val/red/b.png", "val/green/c.png") == (2, 0, 0.5)
    picture("val/yellow/f.png")
    assert figures("val") == (5, 1, 0.6)


def test_a_task_without_labels_to_score_is_refused():
    error = error_of("eval", "-m", colour_model(), picture(), "--task", "embed", status=2)
    assert "model.onnx: its task is embed, and eval scores only detectors and classifiers" in error


def test_files_that_are_not_cocos_are_refused():
    command = ["eval", "-m", poser(), "--coco", "coco.json", picture()]
    for text, expected in {
        '[{"image_id": 1}]': 'it has no list "images"',
        '{"images": [{"id": 1}]}': "file_name",
        '{"images": [': "it is not COCO's JSON",
    }.items():
        Path("coco.json").write_text(text)
        assert expected in error_of(*command)


@pytest.mark.slow
def test_a_real_segmenters_map_is_pycocotools(data):
    model, labels, images = (
        data / "models/yolov8n-seg_320.onnx",
        data / "coco/instances.json",
        data / "coco/images",
    )
    ours, results = evaluate(model, "--coco", labels, images), run(model, images, *AS_EVAL)
    for kind in ("segm", "bbox"):
        assert_as_peer(ours, labels, results, kind, within=1e-3)


@pytest.mark.slow
def test_a_real_pose_models_map_is_pycocotools(data):
    """The shared annotations have no keypoints, so those are the model's own, perturbed."""
    model, images = data / "models/yolo11n-pose_int8.onnx", sorted((data / "coco/images").iterdir())[:40]
    results = run(model, *images, *AS_EVAL)
    labels = write_coco(
        results, ["person"], lambda one, random: keypoints_near(one, random) if one["score"] > 0.05 else []
    )
    assert_as_peer(evaluate(model, "--coco", labels, *images), labels, results, "keypoints", within=1e-3)

    labels = data / "coco/instances.json"
    ours = evaluate(model, "--coco", labels, *images)
    assert "not the model's keypoints. The labels have none." in ours["log"]
    assert_as_peer(
        ours, labels, results, "bbox", within=1e-3, catIds=[1], imgIds=[int(path.stem) for path in images]
    )


def test_the_best_lines_of_a_page_count_and_not_the_first():
    values = np.full((1, 1, 352, 352), 0.01, np.float32)
    for row, column in np.ndindex(11, 11):  # COCO scores 100, and the best are in the last row.
        values[0, 0, 32 * row + 12 : 32 * row + 20, 32 * column + 8 : 32 * column + 24] = 0.6 + 0.03 * row
    model, page = fixed_model({"y": values}, (352, 352)), picture("page/a.png", size=(352, 352))
    boxes = np.array([line["box"] for line in run(model, page, "--head", "dbnet")[0]["detections"]]) / 352
    assert len(boxes) == 121
    Path("page/a.txt").write_text(
        "".join(f"0 {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n" for x1, y1, x2, y2 in boxes[-11:])
    )
    assert evaluate(model, "page", "--head", "dbnet")["map50_95"] == pytest.approx(1)
