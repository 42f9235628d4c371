"""A folder of named photos labels embeddings."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import PHOTOS, colour_model, error_of, fixed_model, inferry, lines_of, picture, run

RED, ORANGE, GREEN, BLUE = (250, 10, 10), (250, 120, 10), (10, 250, 10), (10, 10, 250)
ALONE = ["run", "-m", "colour.onnx", "--gallery", "people"]


@pytest.fixture(autouse=True)
def _embedder(_isolated):
    """A picture's embedding is its mean colour."""
    colour_model("colour.onnx")
    Path("colour.toml").write_text('task = "embed"\nmean = 0\nstd = 255')


@pytest.fixture
def people():
    picture("people/Ada.png", RED)
    picture("people/Ada/2024/summer.PNG", ORANGE)
    picture("people/007.png", GREEN)
    picture('people/Zoë "Z." O\'Neil/a.png', BLUE)


def cosine(a, b):
    return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def labels_of(result):
    return [match["label"] for match in result["classes"]]


@pytest.mark.usefixtures("people")
def test_each_name_is_scored_by_its_likest_photo():
    seen = (200, 180, 20)
    done = inferry(*ALONE, picture("a.png", seen), picture("b.png", BLUE), "--workers", 2)
    first, second = sorted(lines_of(done.stdout), key=lambda result: result["source"])
    assert first["classes"] == [
        {"label": "Ada", "class": 1, "score": pytest.approx(cosine(seen, ORANGE), abs=1e-5)},
        {"label": "007", "class": 0, "score": pytest.approx(cosine(seen, GREEN), abs=1e-5)},
    ]
    assert first["embedding"] == pytest.approx(seen / np.linalg.norm(seen), abs=1e-5)
    assert second["classes"] == [{"label": 'Zoë "Z." O\'Neil', "class": 2, "score": 1}]
    assert done.stderr.count("3 names in 4 photos; a match needs a cosine of 0.4") == 1


@pytest.mark.usefixtures("people")
def test_the_threshold_and_the_count_can_be_set():
    picture("a.png", (200, 180, 20))
    assert labels_of(json.loads(inferry(*ALONE, "a.png", "--top-k", 1).stdout)) == ["Ada"]
    assert len(json.loads(inferry(*ALONE, "a.png", "--min-similarity", 0).stdout)["classes"]) == 3
    done = inferry(*ALONE, "a.png", "--min-similarity", 0.99)
    assert "classes" not in json.loads(done.stdout)
    assert "a match needs" not in done.stderr


@pytest.mark.usefixtures("people")
def test_a_bad_photo_is_named_once_and_other_files_are_passed_over():
    for name in ["Thumbs.db", "notes.txt", "._Ada.png", "Ada/.x.png", "Ada/desktop.ini", "Bob.jpg"]:
        Path("people", name).write_text("no picture")
    picture("people/.trash/Eve.png", RED)
    picture("people/Ada/@eaDir/thumbnail.png", GREEN)
    Path("people/Cy").mkdir()
    os.mkfifo("people/pipe.jpg")
    done = inferry(*ALONE, picture("a.png", RED))
    warnings = [line for line in done.stderr.splitlines() if ": warning: " in line]
    assert [line.split(": ")[2] for line in warnings] == ["people/Cy", "people/Bob.jpg"]
    assert "3 names in 4 photos" in done.stderr
    assert labels_of(json.loads(done.stdout)) == ["Ada"]


def test_a_gallery_that_cannot_work_is_one_error():
    picture("a.png")
    assert "people: cannot list it: no such file" in error_of(*ALONE, "a.png")
    Path("people").mkdir()
    Path("people/notes.txt").touch()
    assert "people: it holds no photo" in error_of(*ALONE, "a.png")
    Path("people/Ada.jpg").touch()
    assert "people: none of its photos can be used" in error_of(*ALONE, "a.png")
    assert "a.png: it is a file" in error_of("run", "-m", "colour.onnx", "--gallery", "a.png", "a.png")
    assert "none from colour.onnx" in error_of(*ALONE, "a.png", "--task", "raw", status=2)
    assert "needs a folder" in error_of(
        "run", "-m", "colour.onnx", "--min-similarity", 0.5, "a.png", status=2
    )


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize("output", ["people/Ada.png", "people/", "people/Ada/2024/"])
def test_outputs_keep_clear_of_the_photos(output):
    before = {file: file.read_bytes() for file in Path("people").rglob("*") if file.is_file()}
    error = error_of(*ALONE, picture("Ada.png"), "-o", output, "--overwrite", status=2)
    assert "of this run" in error
    assert {file: file.read_bytes() for file in Path("people").rglob("*") if file.is_file()} == before


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize(
    "output", ["people/out/", "people/Ada/new/deep/", "people/Eve.jpg", "link/out/", "people/Cy/out/", "./"]
)
def test_no_output_becomes_a_photo_of_the_gallery(output):
    Path("link").symlink_to("people")
    picture("elsewhere/cy.png", RED)
    Path("people/Cy").symlink_to("../elsewhere")
    picture("in/people/a.png")  # Its place under ./ is in the gallery.
    before = {*Path("people").rglob("*"), *Path("elsewhere").rglob("*")}
    status = 1 if output == "./" else 2
    assert "it lies in the gallery" in error_of(*ALONE, "in", "--recursive", "-o", output, status=status)
    assert {*Path("people").rglob("*"), *Path("elsewhere").rglob("*")} == before


@pytest.mark.usefixtures("people")
def test_what_is_no_photo_may_lie_in_the_gallery_and_pictures_beside_it():
    inferry(*ALONE, picture("a.png", RED), "-o", "people/seen.jsonl", "-o", "people-out/")
    assert labels_of(json.loads(Path("people/seen.jsonl").read_text())) == ["Ada"]
    assert Path("people-out/a.png").exists()


def two_objects(path, small, large):
    image = Image.open(picture(path, GREEN))
    image.paste(small, (0, 0, 10, 10))
    image.paste(large, (20, 20, 50, 50))
    image.save(path)


@pytest.mark.parametrize(
    ("top", "follower", "flags"),
    [
        ("", "", ["--gallery", "site/people"]),
        ('gallery = "people"', "", []),
        ("", 'gallery = "people"', []),
        ("", 'gallery = "gone"\nmin_similarity = 0', ["--gallery", "site/people", "--min-similarity", 0.9]),
    ],
)
def test_photos_go_through_the_cascade_which_takes_their_largest_object(top, follower, flags):
    fixed_model({"y": np.float32([[[0, 0, 10, 10, 0.9, 0], [20, 20, 50, 50, 0.8, 0]]])}, path="finder.onnx")
    two_objects("site/people/Ada.png", BLUE, RED)
    two_objects("site/people/Bob.png", RED, BLUE)
    two_objects("scene.png", RED, BLUE)
    Path("site/run.toml").write_text(
        f'{top}\n[[model]]\npath = "../finder.onnx"\nhead = "end2end"\n'
        f'[[model.then]]\npath = "../colour.onnx"\n{follower}'
    )
    done = inferry("run", "--config", "site/run.toml", "scene.png", *flags)
    assert [found["then"][0]["classes"] for found in json.loads(done.stdout)["detections"]] == [
        [{"label": name, "class": index, "score": pytest.approx(1, abs=1e-5)}]
        for index, name in enumerate(["Ada", "Bob"])
    ]
    assert done.stderr.count("Ada.png: the gallery takes the largest of its 2 objects") == 1


@pytest.fixture
def faces(data):
    """A detector, an embedder, and a gallery of two faces and a cup."""
    Path("people").mkdir()
    Image.open(PHOTOS / "astronaut.png").crop((120, 20, 330, 240)).save("people/Eileen.png")
    Image.open(data / "images/zidane.jpg").crop((800, 30, 1200, 400)).save("people/Carlo.png")
    Image.open(PHOTOS / "coffee.png").save("people/Cup.png")
    return [data / f"models/families/{name}.onnx" for name in ("scrfd_500m_kps", "mobilefacenet")]


def test_real_faces_get_their_names_and_a_stranger_none(faces, data):
    astronaut = Image.open(PHOTOS / "astronaut.png").convert("RGB")
    ImageOps.mirror(astronaut).rotate(25, Image.Resampling.BICUBIC).resize((400, 400)).save("turned.jpg")
    finder, embedder = faces
    arguments = ["--then", embedder, "--gallery", "people", "turned.jpg", data / "images/zidane.jpg"]
    done = inferry("run", "-m", finder, *arguments)
    names = [
        [[match["label"] for match in face["then"][0].get("classes", [])] for face in result["detections"]]
        for result in lines_of(done.stdout)
    ]
    assert names == [[["Eileen"]], [["Carlo"], []]]
    assert done.stderr.count("people/Cup.png: the detector finds no face in it") == 1


def test_a_face_that_fills_its_photo_is_found(faces):
    Image.open(PHOTOS / "astronaut.png").crop((180, 75, 270, 175)).resize((900, 1000)).save(
        "people/Eileen.png"
    )
    finder, embedder = faces
    close_up, whole = run(
        finder, "--then", embedder, "--gallery", "people", "people/Eileen.png", PHOTOS / "astronaut.png"
    )
    assert close_up["detections"] == []
    assert labels_of(whole["detections"][0]["then"][0]) == ["Eileen"]


def test_alignment_keeps_a_turned_face_like_itself(faces):
    astronaut = Image.open(PHOTOS / "astronaut.png")
    astronaut.rotate(30, Image.Resampling.BICUBIC, center=(225, 120)).save("turned.png")

    def similarity(aligns):
        Path("run.toml").write_text(
            f'[[model]]\npath = "{faces[0]}"\n[[model.then]]\npath = "{faces[1]}"\nalign_faces = {aligns}'
        )
        results = lines_of(
            inferry("run", "--config", "run.toml", PHOTOS / "astronaut.png", "turned.png").stdout
        )
        return cosine(*(result["detections"][0]["then"][0]["embedding"] for result in results))

    assert similarity("true") > max(0.9, similarity("false") + 0.15)


@pytest.mark.usefixtures("people")
def test_flags_change_the_gallery_of_a_run_and_leave_its_other_models_alone():
    Path("run.toml").write_text(
        '[[model]]\nname = "plain"\npath = "colour.onnx"\ntask = "raw"\n'
        '[[model]]\nname = "named"\npath = "colour.onnx"\ngallery = "people"\n'
    )
    picture("others/Bob.png", RED)
    arguments = ["run", "--config", "run.toml", picture("a.png", RED)]
    for flags, names in ((["--min-similarity", 0], 3), (["--gallery", "others"], 1)):
        plain, named = lines_of(inferry(*arguments, *flags).stdout)
        assert "classes" not in plain
        assert len(named["classes"]) == names
