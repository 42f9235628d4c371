"""How each shared model is read, and the JSON that it gives. A change to either must be meant.

To accept one, run this file with the shared data beside the checkout, and review the difference.
"""

import json
import subprocess
import zlib

import pytest

from helpers import INFERRY, ROOT

PINS = ROOT / "tests/fixtures/readings.jsonl"
PINNED = {pin["model"]: pin for pin in map(json.loads, PINS.read_text().splitlines())}


def outcome(*arguments):
    done = subprocess.run([INFERRY, *arguments, "-r", "onnxruntime", "-q"], capture_output=True, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else {"status": done.returncode}


def observe(data, name):
    model = data / "models" / name
    inspected = outcome("inspect", model, "--json")
    recipe = inspected.get("recipe") or {}
    if "labels" in recipe:
        recipe["labels"] = f"{len(recipe['labels'])}, CRC {zlib.crc32('/'.join(recipe['labels']).encode())}"
    result = outcome("run", "-m", model, data / "images/bus.jpg")
    result.pop("source", None)
    # The last digits differ between processors, and with them the weaker results and a mask's runs.
    for field in {"detections", "classes", "segments", "embedding"} & result.keys():
        result[field] = result[field][:1]
    for found in result.get("detections", result.get("segments", [])):
        found.get("mask", {}).pop("counts", None)
    return {"model": name, "recipe": recipe, "steps": inspected.get("specialisation"), "result": result}


def assert_close(found, wanted, is_place=False):
    if isinstance(wanted, dict):
        assert list(found) == list(wanted)
        for key in wanted:
            assert_close(found[key], wanted[key], key in ("box", "corners", "keypoints"))
    elif isinstance(wanted, list):
        for one, other in zip(found, wanted, strict=True):
            assert_close(one, other, is_place)
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, abs=1.5 if is_place and not 0 <= wanted <= 1 else 0.01)
    else:
        assert found == wanted


@pytest.mark.parametrize("name", PINNED)
def test_a_model_is_read_as_before(data, name):
    found, wanted = observe(data, name), PINNED[name]
    assert (found["recipe"], found["steps"]) == (wanted["recipe"], wanted["steps"])
    if "int8" in name:  # Processors round 8-bit sums differently, so even the best object may be another.
        assert keys_of(found["result"]) == keys_of(wanted["result"])
    else:
        assert_close(found["result"], wanted["result"])


def keys_of(result):
    return [list(result), *(list(one) for one in result.get("detections", result.get("classes", [])))]


if __name__ == "__main__":
    shared = ROOT.parent / "shared/data"
    names = sorted(str(path.relative_to(shared / "models")) for path in (shared / "models").rglob("*.onnx"))
    PINS.write_text("".join(json.dumps(observe(shared, name)) + "\n" for name in names))
