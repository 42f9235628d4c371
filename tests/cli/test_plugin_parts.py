"""The keypoints and masks of a plugin's task, and the projects that `new-plugin` starts."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from helpers import INFERRY, ROOT, call, colour_model, error_of, fixed_model, inferry, lines_of, picture, run
from test_plugins import build

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

# The model's output is a grid of 16x16. `--set fault=N` chooses a mistake.
TASK = """
#include <math.h>
#include <stdlib.h>
static int decode(const inferry_host* host, void* state, const inferry_input* input, const inferry_tensor* outputs, size_t count) {
  const int fault = atoi(host->option(host, "fault"));
  const inferry_detection weak = {NULL, 0, 0.25F, 8, 16, 40, 48}, strong = {NULL, 1, 0.5F, 16, 24, 48, 40};
  static const uint8_t left_half[] = {255, 0};
  const inferry_mask over_box = {sizeof(over_box), INFERRY_UINT8, left_half, 2, 1, 8, 16, 40, 48, 0};
  inferry_mask grid = {sizeof(grid), INFERRY_FLOAT32, outputs[0].data, 16, 16, 0, 0, 64, 64, 0.5F};
  inferry_keypoint points[] = {{32, 32, 1}, {16, 8, 0.25F}};
  (void)state, (void)input, (void)count;
  if (!INFERRY_HAS(inferry_host, host, add_mask)) return host->fail(host, "too old");
  if (fault == 1) host->add_keypoints(host, points, 2);
  host->add_detection(host, &weak);
  host->add_mask(host, &over_box);
  if (fault != 2) host->add_detection(host, &strong);
  if (fault == 3) points[1].x = NAN;
  if (fault == 4) points[0].score = 3;
  if (fault == 5) grid.threshold = NAN;
  if (fault == 6) grid.x2 = 0;
  if (fault == 7) grid.height = -1;
  if (fault == 8) grid.type = INFERRY_INT64;
  if (fault == 9) grid.struct_size = 0;
  if (fault == 10) host->add_keypoints(host, points, 2);
  host->add_keypoints(host, points, fault == 11 ? 0 : 2);
  host->add_mask(host, fault == 12 ? NULL : &grid);
  return INFERRY_OK;
}
static const inferry_task task = {sizeof(inferry_task), "parts", NULL, NULL, decode, NULL};
static const inferry_option option = {"fault", "0", NULL};
static const inferry_config config = {sizeof(config), &option, 1, NULL, NULL};
INFERRY_PLUGIN("parts", "1", {INFERRY_TASK, &task}, {INFERRY_CONFIG, &config})
"""
GRID = np.float32(np.random.default_rng(0).uniform(0, 1, (16, 16)))


def with_task():
    """The picture is letterboxed at half its size, under 16 rows of padding."""
    model = fixed_model({"y": GRID[None]})
    return [model, picture(size=(128, 64)), "-p", build(TASK), "--resize", "letterbox", "--labels", "a,b"]


def test_keypoints_and_masks_are_mapped_to_the_picture():
    (result,) = run(*with_task())
    strong, weak = result["detections"]
    assert strong["keypoints"] == [[64, 32, 1], [32, 0, 0.25]]
    enlarged = np.array(Image.fromarray(GRID).resize((128, 128), Image.Resampling.BILINEAR))[32:96]
    wanted = np.zeros((2, 64, 128), bool)
    wanted[0, 16:48, 32:96] = enlarged[16:48, 32:96] > 0.5
    wanted[1, :, 16:48] = True
    assert "keypoints" not in weak
    assert np.array_equal([coco_mask.decode(found["mask"]) for found in (strong, weak)], wanted)


def test_they_are_drawn_and_follow_a_crop():
    model, path, *flags = with_task()
    inferry("run", "-m", model, path, *flags, "-o", "drawn.png")
    drawn = Image.open("drawn.png")
    assert drawn.getpixel((24, 56)) != drawn.getpixel((72, 56)) == (200, 100, 50)

    leader = fixed_model({"y": np.float32([[[32, 0, 64, 32, 0.9, 0]]])}, path="leader.onnx")
    Path("run.toml").write_text(
        f'[[model]]\npath = "{leader}"\n[[model.then]]\npath = "{model}"\nplugin = "./plugin.so"\nresize = "stretch"'
    )
    (result,) = lines_of(inferry("run", "--config", "run.toml", picture("large.png", size=(128, 128))).stdout)
    strong, weak = result["detections"][0]["then"][0]["detections"]
    assert strong["keypoints"] == [[96, 32, 1], [80, 8, 0.25]]
    assert (weak["mask"]["size"], coco_mask.toBbox(weak["mask"]).tolist()) == ([128, 128], [72, 16, 16, 32])


def test_eval_scores_them():
    model, path, *flags = with_task()
    common = {"image_id": 1, "bbox": [16, 0, 64, 64], "area": 100}
    coco = {
        "images": [{"id": 1, "file_name": path}],
        "categories": [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}],
        "annotations": [
            common | {"category_id": 0, "segmentation": [[16, 0, 56, 0, 56, 64, 16, 64]]},
            common
            | {"category_id": 1, "segmentation": [[0, 0, 9, 0, 9, 9]], "keypoints": [64, 32, 2, 0, 0, 0]},
        ],
    }
    Path("coco.json").write_text(json.dumps(coco))
    figures = json.loads(inferry("eval", "-m", model, ".", "--coco", "coco.json", "--json", *flags).stdout)
    # The first mask's IoU is 32 / 40, which just reaches the seventh threshold.
    assert [one["mask_map50_95"] for one in figures["classes"]] == pytest.approx([0.7, 0])
    assert [one.get("keypoint_map50_95") for one in figures["classes"]] == [None, pytest.approx(1)]


def test_bad_keypoints_and_masks_fail_the_input():
    arguments = with_task()
    for fault, expected in enumerate(
        [
            "add a detection before",
            "two masks",
            "keypoint 1 lies at nan, 8",
            "keypoint 0 has the score 3",
            "not a number",
            "a mask covers 0, 0 to 0, 64",
            "their width and height",
            "use INFERRY_FLOAT32 or INFERRY_UINT8",
            "struct_size",
            "keypoints twice",
            "it added 0 keypoints",
            "not as null",
        ],
        start=1,
    ):
        error = error_of("run", "-m", *arguments, "--set", f"fault={fault}")
        assert "plugin parts: decode failed: " in error
        assert expected in error


def test_a_plugin_tells_the_first_releases_host():
    check = (
        "#include <inferry/plugin.h>\n"
        "int has(const inferry_host* host) { return INFERRY_HAS(inferry_host, host, add_keypoints)"
        " + 2 * INFERRY_HAS(inferry_host, host, set_json); }"
    )
    host = "#include <inferry/plugin.h>\nint has(void*);\nint main(void) { return has(&(inferry_host){sizeof(inferry_host)}); }"
    Path("check.c").write_text(check)
    Path("host.c").write_text(host)
    call("cc", "-c", f"-I{ROOT}/include", "check.c")
    for headers, status in (("tests/fixtures/abi1", 2), ("include", 3)):
        call("cc", f"-I{ROOT / headers}", "host.c", "check.o", "-o", "host")
        call("./host", status=status)


@pytest.fixture
def started(monkeypatch):
    """Starts a project, and follows its README. Returns what the last command printed."""
    monkeypatch.setenv("PATH", str(INFERRY.parent), prepend=":")
    monkeypatch.setenv("CMAKE_GENERATOR", "Ninja")

    def start(name, kind, edit=lambda source: source):
        said = inferry("new-plugin", name, "--kind", kind).stdout
        monkeypatch.chdir(name)
        Path("plugin.cpp").write_text(edit(Path("plugin.cpp").read_text()))
        commands = re.findall(r"^    (.+)", Path("README.md").read_text(), re.MULTILINE)
        assert said.splitlines()[-1].strip().replace(f"{name}/", "") == commands[-1]
        script = " >&2 && ".join(commands).replace("MODEL", colour_model()).replace("PICTURE", picture())
        return call("sh", "-c", script).stdout

    return start


def test_a_new_task_runs_and_so_do_its_hints(started):
    (result,) = lines_of(started("hands", "task", lambda source: source.replace("// host.", "host.")))
    assert result["result"] == {"largest_at": 0}
    model = fixed_model({"y": np.int8([[1, 5, 3]])})
    (result,) = run(model, picture(), "-p", "build/hands.so", "--resize", "stretch")
    (found,) = result["detections"]
    assert result["result"] == {"largest_at": 1}
    assert found["keypoints"] == [[12, 12, 1], [20, 12, 0.5]]
    assert coco_mask.toBbox(found["mask"]).tolist() == [8, 8, 8, 16]


def test_a_new_op_passes_its_check(started):
    verdicts = started("my-op", "op").splitlines()
    assert any("kernel" in line and "agrees" in line for line in verdicts)
    assert any("lowering" in line and "agrees" in line for line in verdicts)


def test_a_new_sink_gets_the_results(started):
    assert started("printer", "sink").startswith("picture.png, frame 0\n  0 ")


def test_an_unknown_kind_starts_nothing():
    assert "source, task, op, sink" in error_of("new-plugin", "x", "--kind", "filter", status=2)
    assert not Path("x").exists()
