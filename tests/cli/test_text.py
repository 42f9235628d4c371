"""Finding and reading text: PP-OCR's real models on drawn pages, and other forms on planted outputs."""

import json
import math
import string
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw

from helpers import (
    ROOT,
    call,
    capped,
    each_runtime,
    error_of,
    fixed_model,
    inferry,
    lines_of,
    picture,
    run,
)
from pages import edit_distance, page, random_page

LINES = [
    ("Ticket 2048", (90, 22), 20, 0),
    ("Market", (250, 20), 16, 0),
    ("Harbour Street", (150, 75), 24, 9),
    ("Total: 17.50", (160, 135), 18, -14),
]


@pytest.fixture
def ppocr(data):
    return {name: data / f"models/families/ppocr_{name}.onnx" for name in ("det", "cls", "rec")}


def texts_of(result):
    return [line["then"][-1]["text"] for line in result["detections"]]


def unspaced(texts):
    """These weights leave out many spaces."""
    return [text.replace(" ", "") for text in texts]


def line_picture(text, path="line.png", degrees=0):
    size = (15 * len(text) + 20, 36)
    return page(path, size, [(text, (size[0] / 2, 18), 24, degrees)], "DejaVuSansMono")


def changed(source, path, size=None, keeps_metadata=True):
    model = onnx.load(source)
    if not keeps_metadata:
        del model.metadata_props[:]
    if size:
        for axis, length in zip(model.graph.input[0].type.tensor_type.shape.dim, (1, 3, *size), strict=True):
            axis.dim_value = length
    onnx.save(model, path)
    return path


@each_runtime
def test_a_page_is_read_in_order_with_no_flags(ppocr, runtime):
    (result,) = run(ppocr["det"], "--then", ppocr["rec"], page("page.png", (320, 170), LINES), "-r", runtime)
    assert unspaced(texts_of(result)) == unspaced(line[0] for line in LINES)
    for found, (_, centre, _, degrees) in zip(result["detections"], LINES, strict=True):
        assert found["label"] == "text"
        assert math.degrees(found["angle"]) == pytest.approx(degrees, abs=2)
        assert np.mean(found["corners"], axis=0) == pytest.approx(centre, abs=4)
        assert found["then"][0]["score"] > 0.9


def test_a_classifier_before_the_recogniser_turns_lines_over(ppocr):
    lines = [("Wednesday", (130, 25), 22, 0), ("Northbound", (130, 75), 22, 180)]
    arguments = ["--then", ppocr["cls"], "--then", ppocr["rec"], page("page.png", (260, 100), lines)]
    (result,) = run(ppocr["det"], *arguments)
    assert [line["then"][0]["classes"][0]["label"] for line in result["detections"]] == ["0", "180"]
    assert unspaced(texts_of(result)) == unspaced(line[0] for line in lines)


def test_the_direction_classifier_sees_the_whole_line_at_its_full_height(ppocr):
    texts = ["Berlin", "the yellow ticket for the morning train"]
    paths = [line_picture(text, f"{len(text)}-{turn}.png", turn) for text in texts for turn in (0, 180)]
    done = inferry("run", "-m", ppocr["cls"], *paths)
    assert [result["classes"][0]["label"] for result in lines_of(done.stdout)] == ["0", "180"] * 2
    assert "BGR from -1 to 1" in done.stderr


def test_any_box_detector_can_lead_the_recogniser(ppocr):
    rows = np.zeros((1, 10, 6), np.float32)
    rows[0, 0] = [40, 100, 200, 140, 0.9, 0]
    plates = fixed_model({"y": rows}, (256, 256))
    car = page("car.png", (256, 256), [("KA 4721", (120, 120), 32, 0), ("Taxi", (120, 40), 32, 0)])
    (result,) = run(plates, "--head", "end2end", "--then", ppocr["rec"], car)
    assert unspaced(texts_of(result)) == ["KA4721"]


@pytest.mark.slow
def test_a_dictionary_stands_in_for_metadata_and_survives_an_engine_file(ppocr):
    characters = {entry.key: entry.value for entry in onnx.load(ppocr["rec"]).metadata_props}["character"]
    Path("keys.txt").write_text(characters, encoding="utf-8")
    bare = changed(ppocr["rec"], "bare.onnx", keeps_metadata=False)
    text = 'Order #47, "North Bridge": 365 tickets for the morning train to Berlin'
    line = line_picture(text)
    refusal = error_of("run", "-m", bare, line)
    assert "bare.onnx: it reads text, but does not tell its characters" in refusal
    inferry("build", "-m", bare, "--labels", "keys.txt", "-o", "rec.ferry")
    (stored,), (original,) = run("rec.ferry", line), run(ppocr["rec"], line)
    assert stored["text"] == original["text"]
    assert stored["score"] == pytest.approx(original["score"], abs=1e-3)
    assert original["text"].replace(" ", "") == text.replace(" ", "")


def test_exports_of_a_fixed_size_read_too(ppocr):
    detector = changed(ppocr["det"], "det.onnx", (480, 480))
    recogniser = changed(ppocr["rec"], "rec.onnx", (48, 320))
    lines = [*LINES, ("Seven tickets to the North Market", (190, 200), 20, 0)]
    (result,) = run(detector, "--then", recogniser, page("page.png", (380, 230), lines))
    assert unspaced(texts_of(result)) == unspaced(line[0] for line in lines)


@pytest.mark.parametrize("size", ["320x160", "480x256"])
def test_the_detector_is_recognised_at_a_stated_size(ppocr, size):
    (result,) = run(ppocr["det"], "--size", size, page("page.png", (320, 170), LINES))
    assert len(result["detections"]) == len(LINES)


def scores_of(columns, count):
    scores = np.full((len(columns), count), 0.2 / (count - 1), np.float32)
    scores[np.arange(len(columns)), columns] = 0.8
    return scores


ENGLISH = string.digits + string.punctuation + string.ascii_letters + " "


@pytest.mark.parametrize(
    ("form", "dictionary", "alphabet"),
    [
        ("1TC", ENGLISH, "\0" + ENGLISH + " "),
        ("1TC", ENGLISH[:-1], "\0" + ENGLISH),
        ("T1C logits", ENGLISH, "\0" + ENGLISH),
        ("1CT logits", ENGLISH + "-", ENGLISH + "\0"),
        ("1TC", ENGLISH, ENGLISH + "\0"),
    ],
    ids=["PP-OCR's English", "a space is added", "CRNN", "LPRNet", "Keras"],
)
def test_each_form_of_a_recogniser(form, dictionary, alphabet):
    Path("dict.txt").write_text("\n".join(dictionary) + "\n")
    scores = scores_of([alphabet.index(one) for one in '\0\0##1\0\x001,, "\0a:\0\0\0\0\0'], len(alphabet))
    scores = np.log(scores) + 3 if "logits" in form else scores
    scores = {"1TC": scores[None], "T1C": scores[:, None], "1CT": scores.T[None]}[form[:3]]
    model = fixed_model({"y": np.ascontiguousarray(scores)}, (96, 24))
    (result,) = run(model, picture(), "--labels", "dict.txt")
    assert (result["text"], result["score"]) == ('#11, "a:', pytest.approx(0.8, abs=1e-3))
    assert run(model, "picture.png", "--labels", "dict.txt", "--conf", 0.9)[0]["text"] == ""


def test_a_recogniser_is_refused_with_the_true_cause():
    model = fixed_model({"y": scores_of([0, 0, 1, 0, 2, 0, 0, 0, 0], 12)[None]}, (96, 24))
    assert "does not tell its characters" in error_of("run", "-m", model, picture())
    assert "12 columns, which 3 characters" in error_of(
        "run", "-m", model, "picture.png", "--labels", "a,b,c"
    )
    model = fixed_model({"y": scores_of([3, 4, 5, 3, 4, 5, 3, 4, 5], 12)[None]}, (96, 24))
    arguments = [model, "picture.png", "--labels", ",".join("abcdefghijk")]
    assert "--task text" in error_of("run", "-m", *arguments)
    assert run(*arguments, "--task", "text")[0]["text"] == "cde" * 3


def test_a_follower_gets_its_dictionary_in_the_way_that_the_error_names():
    finder = fixed_model({"y": np.float32([[[0, 0, 40, 20, 0.9, 0]]])}, path="finder.onnx")
    reader = fixed_model({"y": scores_of([0, 0, 1, 0, 2, 0, 0, 0, 0], 4)[None]}, (96, 24), path="rec.onnx")
    Path("dict.txt").write_bytes(b'a\r\n,\r\n"\r\n')
    arguments = [finder, "--head", "end2end", "--then", reader, picture()]
    refusal = error_of("run", "-m", *arguments, "--labels", "dict.txt")
    assert "rec.onnx: it reads text" in refusal
    assert 'labels = "FILE" in a .toml' in refusal
    Path("rec.toml").write_text('labels = "dict.txt"')
    assert texts_of(run(*arguments)[0]) == ["a,"]


def rectangle(centre, width, height, degrees):
    turn = np.exp(1j * math.radians(degrees))
    points = (
        complex(*centre)
        + turn * (np.array([-1, 1, 1, -1]) * width + 1j * np.array([-1, -1, 1, 1]) * height) / 2
    )
    return np.stack([points.real, points.imag], axis=1)


@pytest.mark.parametrize("form", ["nchw", "nhwc", "float16", "logits"])
def test_a_map_becomes_grown_oriented_boxes(form):
    cores = [((70, 20), 100, 10, 0), ((90, 75), 120, 12, 20), ((220, 100), 80, 10, 90)]
    fine = Image.new("F", (256 * 8, 160 * 8))
    for core, score in zip([*cores, ((60, 140), 60, 10, 0)], (0.7, 0.9, 0.8, 0.4), strict=True):
        ImageDraw.Draw(fine).polygon((rectangle(*core) * 8).ravel().tolist(), score)
    values = np.array(fine)[4::8, 4::8].clip(0.01, 1)
    values = np.log(values / (1 - values)) if form == "logits" else values
    values = values.reshape((1, 160, 256, 1) if form == "nhwc" else (1, 1, 160, 256))
    model = fixed_model({"y": values.astype(np.float16 if form == "float16" else np.float32)}, (256, 160))
    (result,) = run(model, picture(size=(512, 320)), "--head", "dbnet")
    assert [line["score"] for line in result["detections"]] == pytest.approx([0.7, 0.9, 0.8], abs=1e-3)
    for found, (centre, width, height, degrees) in zip(result["detections"], cores, strict=True):
        margin = 1.6 * width * height / (2 * (width + height))
        wanted = 2 * rectangle(centre, width + 2 * margin, height + 2 * margin, degrees)
        assert np.array(found["corners"]) == pytest.approx(wanted, abs=5 if degrees == 20 else 0.1)
        assert found["angle"] == pytest.approx(math.radians(degrees), abs=0.01)
        corners = np.array(found["corners"])
        assert found["box"] == pytest.approx([*corners.min(axis=0), *corners.max(axis=0)], abs=0.1)
    (best,) = run(model, "picture.png", "--head", "dbnet", "--max-detections", 1)[0]["detections"]
    assert best["score"] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("kind", ["noise", "stripes"])
def test_no_map_takes_long(kind):
    y, x = np.mgrid[:1024, :1024]
    values = np.random.default_rng(1).random(x.shape) < 0.3 if kind == "noise" else (x + y) % 8 < 5
    model = fixed_model({"y": values.astype(np.float32)[None, None]}, (1024, 1024))
    arguments = [picture(size=(1024, 1024)), "--head", "dbnet", "--activation", "none"]
    done = inferry("run", "-m", model, *arguments, preexec_fn=capped(seconds=10))
    count = len(lines_of(done.stdout)[0]["detections"])
    assert count == 1000 if kind == "noise" else 250 < count <= 256
    assert ("raise --max-detections" in done.stderr) == (kind == "noise")


@pytest.mark.slow
def test_pages_are_read_as_well_as_by_rapidocr(ppocr):
    python = ROOT / ".deps/peers/bin/python"
    if not python.exists():
        pytest.skip("the peers are absent; `scripts/setup.sh peers` installs them")
    settings = [
        ((800, 600), 16, 0, "DejaVuSans"),
        ((1000, 740), 36, 0, "DejaVuSerif"),
        ((480, 360), 12, 0, "DejaVuSans"),
        ((800, 740), 22, 5, "DejaVuSerif"),
        ((800, 740), 26, -15, "DejaVuSans"),
        ((800, 800), 24, 30, "DejaVuSans-Bold"),
    ]
    paths = [f"{seed}.png" for seed in range(len(settings))]
    drawn = [random_page(paths[seed], seed, *setting) for seed, setting in enumerate(settings)]
    peer = call("unshare", "-rn", python, Path(__file__).with_name("text_peer.py"), *ppocr.values(), *paths)
    ours = [texts_of(result) for result in run(ppocr["det"], "--then", ppocr["rec"], *paths)]
    theirs = []
    for lines, (_, _, degrees, _) in zip(json.loads(peer.stdout), settings, strict=True):
        down = [-math.sin(math.radians(degrees)), math.cos(math.radians(degrees))]  # It knows no skew.
        places = [np.mean(line["corners"], axis=0) @ down for line in lines]
        rows = np.round((np.array(places) - min(places)) / (2.2 * settings[len(theirs)][1]))
        order = np.lexsort(([line["corners"][0][0] for line in lines], rows))
        theirs.append([lines[i]["text"] for i in order])

    def error_rate(pages, ignored):
        pairs = [
            [" ".join(one).replace(ignored, "") for one in pair] for pair in zip(pages, drawn, strict=True)
        ]
        return sum(edit_distance(*pair) for pair in pairs) / sum(len(truth) for _, truth in pairs)

    print(f"{sum(map(len, drawn))} lines, {sum(len(' '.join(lines)) for lines in drawn)} characters")
    for ignored, slack in (("", 0.01), (" ", 0.003)):
        mine, peers = error_rate(ours, ignored), error_rate(theirs, ignored)
        print(f"wrong characters, ignoring {ignored!r}: {mine:.2%}, and RapidOCR's {peers:.2%}")
        assert mine <= peers + slack
    assert error_rate(ours, " ") < 0.01
