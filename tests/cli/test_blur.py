"""--blur, by the pixels of each way out."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import call, colour_model, error_of, ffmpeg, inferry, lines_of, run, save_model
from map_models import doubler
from media import encode, played, save
from mjpeg import camera_fixture  # noqa: F401
from servers import free_port, site_fixture, spot_model, wait_for  # noqa: F401
from test_plugins import build

SIDE = 256
# Squares of four pixels, placed so that a model of 64x64 sees only their mean.
SIGNS = np.where(np.add.outer(*[(np.arange(SIDE) + 2) // 4] * 2) % 2 == 0, 1, -1)
PERSON, ELSEWHERE = (64, 64, 128, 128), (192, 192, 256, 256)
H264 = "-c:v libx264 -crf 8 -g 10 -bf 0 -pix_fmt yuv420p"


def scene(*spots):
    """A fine pattern all over, under boxes that are each a channel, a score and corners."""
    pixels = np.repeat(20 + 20 * SIGNS[..., None], 3, axis=2)
    for channel, score, (x1, y1, x2, y2) in spots:
        pixels[y1:y2, x1:x2, channel] += round(255 * score) - 20
    return np.uint8(pixels)


def finder(labels=("person", "dog", "cat"), name="finder"):
    spot_model(labels)
    shutil.move("spots.toml", f"{name}.toml")
    return shutil.move("spots.onnx", f"{name}.onnx")


def state_of(picture, box):
    """Whether the pattern is there. What is drawn over it hardly counts."""
    if isinstance(picture, str | Path | io.BytesIO):
        picture = Image.open(picture).convert("RGB")
    x1, y1, x2, y2 = box
    grey = np.float32(picture).reshape(SIDE, SIDE, -1).mean(2)[y1:y2, x1:x2]
    strength = abs(((grey - grey.mean()) * SIGNS[y1:y2, x1:x2]).mean())
    return "hidden" if strength < 1.5 else "bare" if strength > 9 else strength


def assert_hides_person(picture):
    assert (state_of(picture, PERSON), state_of(picture, ELSEWHERE)) == ("hidden", "bare")


def clip(frames, path="clip.mp4"):
    return encode({path: H264}, frames)[0]


PLANE_SINK = r"""
#include <stdio.h>
static int show(const inferry_host* host, void* state, const inferry_result* result) {
  FILE* file = fopen("plane.bin", "wb");
  (void)host, (void)state;
  for (int y = 0; y < 256; ++y) fwrite(result->picture.planes[0] + y * result->picture.strides[0], 1, 256, file);
  return fclose(file);
}
static const inferry_sink sink = {sizeof(inferry_sink), "show", NULL, show, NULL};
INFERRY_PLUGIN("show", "1", {INFERRY_SINK, &sink})
"""


def test_videos_and_snapshots():
    source = clip([scene((0, 0.9, PERSON))] * 4)
    run(finder(), source, "-o", "bare.mp4")
    assert state_of(played("bare.mp4")[0], PERSON) == "bare"

    run("finder.onnx", source, "--blur", "person", "-o", "out.mp4")
    run("finder.onnx", source, "--blur", "0", "--events", "--appear-after", 0, "-o", "events/")
    (snapshot,) = Path("events").rglob("*.jpg")
    for picture in (*played("out.mp4"), snapshot):
        assert_hides_person(picture)


def test_a_plugins_sink_and_a_plugins_detections():
    task = r"""
        static int decode(const inferry_host* host, void* state, const inferry_input* input,
                          const inferry_tensor* outputs, size_t count) {
          const inferry_detection person = {NULL, 0, 0.3f, 16, 16, 32, 32}, dog = {NULL, 1, 0.9f, 1, 1, 4, 4};
          (void)state, (void)input, (void)outputs, (void)count;
          host->add_detection(host, &person);
          host->add_detection(host, &dog);
          return INFERRY_OK;
        }
        static const inferry_task task = {sizeof(inferry_task), "find", NULL, NULL, decode, NULL};
        INFERRY_PLUGIN("find", "1", {INFERRY_TASK, &task})"""
    plugins = "-p", build(task, "find.so"), "-p", build(PLANE_SINK, "show.so")
    inferry("run", "-m", finder(), clip([scene()]), *plugins, "--blur", "person", "--conf", 0.5)
    assert_hides_person(np.fromfile("plane.bin", np.uint8))


@pytest.mark.parametrize(
    ("score", "flags"),
    [
        (0.15, []),
        (0.8, ["--classes", "dog"]),
        (0.8, ["--conf", 0.85]),
        (0.8, ["--thresholds", "person=0.85"]),
        (0.8, ["--max-detections", 1]),
        (0.8, ["--roi", "0.6,0,1,0.5"]),
        (0.8, ["--classes", "dog", "--tile", "256x128"]),
    ],
)
def test_what_the_results_leave_out_is_hidden_and_stays_out(score, flags):
    still = save("still.png", scene((0, score, PERSON), (1, 0.9, (192, 32, 240, 64))))
    (result,) = run(finder(), still, "--blur", "person", *flags, "-o", "out.png", "-o", "-")
    assert [found["label"] for found in result["detections"]] == ["dog"]
    assert [result] == run("finder.onnx", still, *flags)
    assert state_of("out.png", PERSON) == "hidden"
    assert state_of("out.png", ELSEWHERE) == "bare" or "--tile" in flags


def test_nothing_is_left_to_sharpen():
    """Two different faces with the same colours give the very same picture."""
    first = scene((0, 0.2, PERSON))
    second = first.copy()
    second[72:120, 72:120] = first[76:124, 72:120]
    for name, pixels in {"first": first, "second": second}.items():
        run(finder(), save(f"{name}.png", pixels), "--blur", "person", "-o", f"{name}-out.png")
    first, second = (np.int16(Image.open(f"{name}-out.png")) for name in ("first", "second"))
    assert len(np.unique(first[64:128, 64:128].reshape(-1, 3), axis=0)) <= 36
    assert abs(first - second).max() <= 8


def test_an_object_stays_hidden_on_its_way_while_the_model_misses_it():
    boxes = [(16 + 8 * frame, 64, 64 + 8 * frame, 112) for frame in range(18)]
    frames = [scene(*[(0, 0.9, box)] * (not 8 <= frame < 15)) for frame, box in enumerate(boxes)]
    run(finder(), clip(frames + [scene()] * 28), "--blur", "person", "--classes", "dog", "-o", "out.mp4")
    shown = played("out.mp4")
    assert [state_of(*pair) for pair in zip(shown, boxes, strict=False)] == ["hidden"] * 18
    assert {state_of(picture, ELSEWHERE) for picture in shown} == {"bare"}
    assert state_of(shown[-1], boxes[-1]) == "bare"


def test_an_object_stays_hidden_for_ten_seconds_while_it_is_taken_for_another_class():
    boxes = [(16 + 8 * min(frame, 12), 64, 80 + 8 * min(frame, 12), 128) for frame in range(36)]
    frames = [scene((int(frame > 2), 0.9, box), (2, 0.9, ELSEWHERE)) for frame, box in enumerate(boxes)]
    source = ffmpeg("-r", 3, "-i", clip(frames), *H264.split(), "slow.mp4")
    run(finder(), source, "--blur", "person", "-o", "coco:out.json")
    shown = sorted(Path("out-frames").iterdir())
    states = [state_of(*pair) for pair in zip(shown, boxes, strict=True)]
    assert (states[:32], states[-2:]) == (["hidden"] * 32, ["bare"] * 2)
    assert {state_of(picture, ELSEWHERE) for picture in shown} == {"bare"}


@pytest.mark.parametrize(
    ("leader", "follower", "source", "body"),
    [
        ("", "", "", "bare"),
        ("classes = ['cat']", "classes = ['ear']\nconf = 0.99", "", "bare"),
        ("conf = 0.95", "", "", "bare"),
        ("", "", "roi = [0.8, 0, 1, 1]", "bare"),
        ("", "min_size = 200", "", "hidden"),
    ],
)
def test_what_a_cascade_finds_is_hidden(leader, follower, source, body):
    face = (96, 80, 144, 144)
    chin, arm = (96, 112, 144, 144), (40, 88, 80, 152)  # No label is drawn on these.
    save("still.png", scene((0, 0.9, (32, 32, 160, 160)), (1, 0.6, face)))
    Path("run.toml").write_text(
        f"[[model]]\npath = '{finder()}'\n{leader}\n"
        f"[[model.then]]\npath = '{finder(('skin', 'face', 'ear'), 'faces')}'\non = ['person']\n{follower}\n"
        f"[[source]]\npath = 'still.png'\n{source}\n"
    )
    blurred = inferry("run", "--config", "run.toml", "--blur", "face", "-o", "out.png", "-o", "-").stdout
    assert blurred == inferry("run", "--config", "run.toml").stdout
    assert (state_of("out.png", chin), state_of("out.png", arm)) == ("hidden", body)


def side_by_side(*models):
    Path("run.toml").write_text("".join(f"[[model]]\npath = '{model}'\n" for model in models))
    return "--config", "run.toml"


def enlarger():
    Path("double.toml").write_text("task = 'image'\nresize = 'stretch'\nmean = 0\nstd = 255\n")
    return doubler(sides="256,256", doubled="512,512")


def test_a_second_models_pictures_and_maps():
    still = save("still.png", scene((0, 0.9, PERSON)))
    inferry(
        "run", *side_by_side(enlarger(), finder(), colour_model()), still, "--blur", "person", "-o", "out/"
    )
    pictures = list(Path("out").rglob("*.png")) + list(Path("out").rglob("*.jpg"))
    assert len(pictures) == 3
    for path in pictures:
        assert_hides_person(Image.open(path).resize((SIDE, SIDE), Image.Resampling.BOX))


def test_the_map_of_a_crop():
    still = save("still.png", scene((0, 0.9, PERSON), (1, 0.9, ELSEWHERE)))
    run(finder(), still, "--then", enlarger(), "--blur", "person", "-o", "out.png")
    assert_hides_person("out.png")


def test_what_the_model_did_not_see_is_hidden():
    still = save("still.png", scene())
    for flags, unseen in (
        (["--roi", "0,0,0.5,1", "--crop-to-roi"], (128, 0, 256, 256)),
        (["--resize", "crop", "--crop", 0.5], (0, 0, 256, 64)),
    ):
        run(finder(), still, "--blur", "person", "--conf", 0.5, *flags, "-o", "out.png")
        assert state_of("out.png", unseen) == "hidden"
        assert state_of("out.png", PERSON) == "bare" or "--crop" in flags


def test_a_frame_on_which_the_detector_fails_is_all_hidden_in_another_models_picture():
    broken = save_model(
        """g (float[1,3,64,64] x) => (float[1,1,6] y) <float[1,1,6] row = {0, 0, 2, 2, 0.1, 0}, float most = {0.8}> {
            peak = ReduceMax<keepdims = 0>(x)  room = Sub(most, peak)  root = Sqrt(room)
            zero = Sub(root, root)  y = Add(row, zero) }""",
        "broken.onnx",
    )
    Path("broken.toml").write_text("head = 'end2end'\nlabels = ['person']\n")
    still = save("still.png", scene((0, 0.9, PERSON)))
    inferry("run", *side_by_side(colour_model(), broken), still, "--blur", "person", "-o", "out/", status=1)
    (path,) = (path for path in Path("out").rglob("*") if path.is_file())
    assert state_of(path, (0, 0, SIDE, SIDE)) == "hidden"


def test_still_frames_keep_objects_hidden_and_hide_the_motion_masks():
    frames = [scene((0, 0.9, PERSON))] * 2 + [scene((0, 0.9, PERSON), (0, 0.9, (200, 16, 240, 56)))] * 2
    flags = "--motion", "--motion-mask", "0.75,0,1,0.25", "--blur", "person", "--classes", "dog"
    results = run(finder(), clip(frames), *flags, "-o", "out.mp4", "-o", "-")
    assert [result.get("still") for result in results] == [None, True, True, True]
    for picture in played("out.mp4")[1:]:
        assert_hides_person(picture)
        assert state_of(picture, (200, 16, 240, 56)) == "hidden"


def test_an_object_that_the_model_misses_stays_hidden_through_a_reload(site, camera):
    def looks():
        return [len(line["detections"]) for line in watcher.lines() if "still" not in line]

    keys = f"source = '{camera.url}'\nblur = 'person'\nmotion = true\nmotion_recheck = 0\n"
    Path("site.toml").write_text(keys)
    camera.show(scene((0, 0.9, PERSON)))
    watcher = site.watch("-m", finder(), "--config", "site.toml", "--reload", "--serve", 0)
    watcher.wait_for(looks)
    camera.show(scene())
    watcher.wait_for(lambda: looks() == [1, 0])
    Path("site.toml").write_text(keys + "line.door = [0, 0.01, 0.1, 0.01]")
    watcher.wait_for(lambda: looks() == [1, 0, 0])
    assert_hides_person(io.BytesIO(watcher.get("pictures/0.jpg")[1]))


def test_a_series_of_photos_that_is_counted_is_followed_too():
    photos = save("a.png", scene((0, 0.9, PERSON))), save("b.png", scene())
    for flags, state in (([], "bare"), (["--line", "door=0,0.01,0.1,0.01"], "hidden")):
        run(finder(), *photos, "--blur", "person", *flags, "-o", "out/")
        assert state_of("out/b.png", PERSON) == state


def test_mqtt_rtsp_and_the_page(site):
    site.broker(broker := free_port())
    messages = site.subscribe(broker)
    site.rtsp_server(port := free_port())
    watcher = site.watch(
        *[
            "-m",
            finder(),
            site.camera(clip([scene((0, 0.9, PERSON))] * 10))[1],
            "--blur",
            "person",
            "--events",
        ],
        *[
            "-o",
            f"mqtt://127.0.0.1:{broker}?home_assistant",
            "-o",
            f"rtsp://127.0.0.1:{port}/out",
            "--serve",
            0,
        ],
    )
    snapshot = wait_for(lambda: [payload for _, payload in messages() if payload.startswith(b"\xff\xd8")])[0]
    assert_hides_person(io.BytesIO(snapshot))
    assert_hides_person(io.BytesIO(watcher.get("pictures/0.jpg")[1]))
    watcher.wait_for(lambda: watcher.metric("sink_up") == 2)
    reader = [
        "ffmpeg",
        "-v",
        "error",
        "-rtsp_transport",
        "tcp",
        "-skip_frame",
        "nokey",
        "-analyzeduration",
        1,
    ]
    call(*reader, "-i", f"rtsp://127.0.0.1:{port}/out", "-frames:v", 1, "seen.png")
    assert_hides_person("seen.png")


def test_wrong_classes_and_models_are_refused():
    still = save("still.png", scene())
    for arguments, message in (
        ([finder(), "--blur", "persons"], 'did you mean "person"'),
        ([finder(), "--blur", "3"], 'no model finds the class "3"'),
        ([finder(), "--blur", ""], "the classes to hide"),
        ([colour_model(), "--blur", "0"], "a model that gives boxes"),
    ):
        assert message in error_of("run", still, "-m", *arguments, status=2)


def test_a_real_detector_hides_people_whom_it_does_not_report(data):
    model, photo = data / "models/yolo11n_320.onnx", data / "images/bus.jpg"
    people = [
        found["box"] for found in run(model, photo, "--classes", "person", "--conf", 0.11)[0]["detections"]
    ]
    flags = "--classes", "toaster", "--blur", "person", "-o", "out.png", "-o", "-"
    assert lines_of(inferry("run", "-m", model, photo, *flags).stdout)[0]["detections"] == []
    assert len(people) >= 4
    for box in people:
        assert len(Image.open("out.png").crop(box).getcolors(1 << 24)) < 100
