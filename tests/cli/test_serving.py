"""/v1/predict, and the life of the server."""

import gzip
import io
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from helpers import ROOT, call, colour_model, error_of, inferry, run, save_model, video
from servers import free_port, is_listening, site_fixture, spot_model  # noqa: F401
from serving import (
    Served,
    answer_on,
    encoded,
    form,
    serve,
    serve_with_one_stuck,
    spots,
    start_serving,
    tensor_request,
)


def pixels_of(answer):
    assert answer.status == 200, answer.body
    return np.asarray(Image.open(io.BytesIO(answer.body)).convert("RGB")).astype(int)


def test_a_body_or_a_form_gets_what_run_prints(site):
    served = serve(site)
    Path("photo.png").write_bytes(spots())
    (wanted,) = run("spots.onnx", "photo.png")
    assert [found["box"] for found in wanted["detections"]] == [
        [8, 16, 24, 32],
        [40, 4, 56, 20],
        [24, 44, 40, 60],
    ]
    assert served.ask("/v1/predict/spots", *form(note="passed over", image=spots())).json() == wanted
    for body, headers in [
        (spots(), {"Content-Type": "application/x-www-form-urlencoded"}),  # As curl has it.
        (iter([spots()[:50], spots()[50:]]), {}),
        (gzip.compress(spots()), {"Content-Encoding": "gzip"}),
        (spots(kind="BMP"), {"Accept": "text/html, image/jpeg, */*"}),
    ]:
        assert served.ask("/v1/predict", body, headers).json() == wanted | {"source": "request"}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes two cores")
@pytest.mark.parametrize(
    ("flags", "widened"), [([], 1), (["--workers", 2], 0), (["--profile", "throughput"], 0)]
)
def test_a_lone_request_gets_all_cores(site, flags, widened):
    served = serve(site, "-v", "--threads", 2, *flags)
    assert served.ask("/v1/predict", spots()).labels() == ["red", "green", "blue"]
    assert served.log().count("for 1 x 2 threads") == widened
    assert served.log().count("a lone request gets 2 threads") == widened


def test_keys_hold_for_one_request(site):
    served = serve(site, "--conf", 0.5)
    for query, labels in {
        "conf=0.7": ["red"],
        "conf=0.1": ["red", "green", "blue"],
        "conf=0.1&classes=blue&classes=0": ["red", "blue"],
        "max-detections=1&agnostic": ["red"],
        "": ["red", "green"],
    }.items():
        assert served.ask(f"/v1/predict?{query}", spots()).labels() == labels
    assert served.ask("/v1/predict", *form(image=spots(), conf=0.7)).labels() == ["red"]
    assert served.ask("/v1/predict?task=raw", spots()).json()["outputs"]["y"]["shape"] == [1, 3, 6]


def test_the_annotated_picture_is_what_run_saves(site):
    served = serve(site)
    Path("photo.png").write_bytes(spots())
    run("spots.onnx", "photo.png", "-o", "boxes.png")
    wanted = np.asarray(Image.open("boxes.png").convert("RGB"))
    assert np.array_equal(pixels_of(served.ask("/v1/predict?format=png", spots())), wanted)
    answer = served.ask("/v1/predict", spots(), {"Accept": "image/jpeg"})
    assert (answer.headers["Content-Type"], answer.body[:2]) == ("image/jpeg", b"\xff\xd8")
    assert np.abs(pixels_of(answer) - wanted).mean() < 12


@pytest.mark.parametrize("where", ["flag", "source"])
def test_no_key_or_model_gets_a_picture_past_blur(site, where):
    pixels = np.zeros((256, 256, 3), np.uint8)
    pixels[96:224, 96:224, 0] = 230
    pixels[96:224:2, 96:224, 2] = 60  # The detail that must go.
    Path("run.toml").write_text(
        f'[[model]]\npath = "{colour_model()}"\n[[model]]\npath = "{spot_model()}"\nclasses = ["green"]\n'
        + '[[source]]\npath = "absent.mp4"\nblur = ["red"]\n' * (where == "source")
    )
    served = serve(site, "--config", "run.toml", *["--blur", "red"] * (where == "flag"))
    for path in ("spots?", "spots?conf=0.99&", "spots?classes=green&", "spots?task=raw&", "model?"):
        shown = pixels_of(served.ask(f"/v1/predict/{path}format=png", encoded(pixels)))
        assert np.abs(np.diff(shown[130:220, 110:210, 2], axis=0)).mean() < 3, path
        assert shown[160, 160, 0] > 200


def test_no_picture_leaves_of_which_blur_has_seen_only_the_middle(site):
    served = serve(site, "-m", spot_model(), "--blur", "red", "--resize", "crop")
    assert "only the middle" in served.ask("/v1/predict?format=png", spots()).refusal(403)
    assert "detections" in served.ask("/v1/predict", spots()).json()


def test_several_models_and_a_cascade_go_by_their_names(site):
    Path("run.toml").write_text(
        f'[[model]]\npath = "{colour_model()}"\n'
        f'[[model]]\nname = "my spots"\npath = "{spot_model()}"\nthen = ["model.onnx"]\n'
    )
    served = serve(site, "--config", "run.toml")
    assert served.ask("/status").json()["models"] == ["model", "my spots"]
    assert served.ask("/healthz").json()["status"] == "ok"
    green = encoded(np.full((8, 8, 3), (0, 255, 0), np.uint8))
    assert [each["class"] for each in served.ask("/v1/predict?top_k=1", green).json()["classes"]] == [1]
    found = served.ask("/v1/predict/my%20spots", spots()).json()["detections"]
    assert [each["then"][0]["classes"][0]["class"] for each in found] == [0, 1, 2]
    assert len(served.ask("/v1/vision/detection", *form(image=spots())).json()["predictions"]) == 3
    assert "my spots" in served.ask("/v1/predict/spot", spots()).refusal(404)
    assert "finds no objects" in served.ask("/v1/vision/custom/model", *form(image=spots())).refusal(400)


def test_a_reload_changes_what_requests_get_and_a_wrong_file_nothing(site):
    Path("run.toml").write_text(
        text := f'[[source]]\npath = "absent.mp4"\n[[model]]\npath = "{spot_model()}"\n'
    )
    served = serve(site, "--config", "run.toml", "--reload")
    assert served.ask("/v1/predict/spots", spots()).labels() == ["red", "green", "blue"]
    Path("run.toml").write_text(text + "conf = 0.7\n")
    served.wait_for(lambda: "reloaded" in served.log())
    assert served.ask("/v1/predict/spots", spots()).labels() == ["red"]
    assert served.ask("/v1/predict?conf=0.5", spots()).labels() == ["red", "green"]
    Path("run.toml").write_text(text + "conf = 7\n")
    served.wait_for(lambda: "nothing was changed" in served.log())
    assert served.ask("/v1/predict", spots()).labels() == ["red"]
    assert "restart" not in served.log()
    assert served.stop()["sources"] == []


def test_each_stem_is_a_model(site):
    served = serve(site, "-m", spot_model(), "-m", colour_model())
    assert served.ask("/v1/predict/model", spots()).json()["model"] == "model"
    assert served.ask("/v1/predict/spots", spots()).labels() == ["red", "green", "blue"]
    assert "--name" in error_of("serve", "-m", "spots.onnx", "-m", "model.onnx", "--name", "x", status=2)


def test_64_callers_at_once_get_their_own_answers_beside_a_camera(site):
    watcher = site.watch("-m", spot_model(), video(frames=3000, size="16x16"), "--live", "--serve", 0)
    served = Served(site, watcher.process)

    def box_of(caller):
        picture = spots((caller % 3, 0.9, 6 * (caller % 8), 6 * (caller // 8)), kind="BMP")
        (found,) = served.ask("/v1/predict", picture).json()["detections"]
        return found["class"], found["box"][:2]

    with ThreadPoolExecutor(64) as callers:
        answers = list(callers.map(box_of, [*range(64)] * 3))
    assert answers == [(caller % 3, [6 * (caller % 8), 6 * (caller // 8)]) for caller in range(64)] * 3
    assert served.sample("requests_total", api="predict", model="spots", status=200) == 192
    assert served.sample("request_seconds_count") == served.sample("request_queue_seconds_count") == 192
    assert 0 < served.sample("request_queue_seconds_sum") < served.sample("request_seconds_sum")
    assert {line["source"] for line in watcher.wait_for(watcher.lines)} == {"clip.mp4"}


def test_readiness_waits_for_the_model_and_so_does_an_early_caller(site):
    call(
        "cc",
        "-shared",
        "-fPIC",
        "-I",
        ROOT / "include",
        ROOT / "tests/cli/plugins/slow_to_load.c",
        "-o",
        "slow.so",
    )
    Path("loading").touch()
    port = free_port()
    served = Served(site, start_serving(site, "-m", spot_model(), "-p", "./slow.so", "--port", port), port)
    served.wait_for(lambda: is_listening(port))
    early = served.begin(spots())
    paths = ["/v2/health/live", "/v2/health/ready", "/v2/models/spots/ready"]
    assert [served.ask(path).status for path in paths] == [200, 400, 400]
    Path("loading").unlink()
    assert answer_on(early).labels() == ["red", "green", "blue"]
    assert [served.ask(path).status for path in paths] == [200, 200, 200]


def test_sigterm_finishes_what_was_accepted_and_takes_no_more(site):
    served, first = serve_with_one_stuck(site)
    accepted = [first, *(served.begin(spots((0, 0.9, x, 0))) for x in range(5))]
    served.wait_for(lambda: served.sample("requests_open", state="waiting") == 5)
    served.process.send_signal(signal.SIGTERM)
    served.wait_for(lambda: served.ask("/v2/health/ready").status == 400)
    assert served.ask("/v1/predict", spots()).refusal(503)
    with pytest.raises(subprocess.TimeoutExpired):
        served.process.wait(timeout=2.5)  # Longer than a run without requests may take to end.
    Path("hang_task").unlink()
    assert [answer_on(each).json()["detections"][0]["box"][0] for each in accepted] == [8, 0, 1, 2, 3, 4]
    assert served.process.wait(timeout=60) == 0
    assert json.loads(Path("stats.json").read_text())["requests"]["processed"] == 6


def test_sigterm_waits_for_a_large_reply_to_reach_a_slow_caller(site):
    graph = "g (float[1] x) => (float[8000000] y) <int64[1] size = {8000000}> { y = Expand(x, size) }"
    served = serve(site, "-m", save_model(graph), "--workers", 1)
    connection = site.enter_context(closing(served.connection()))
    connection.request("POST", "/v2/models/model/infer", *tensor_request("x", np.float32([7])))
    reply = connection.getresponse()
    served.process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        served.process.wait(timeout=2.5)
    assert reply.read().endswith(np.full(8_000_000, 7, "f4").tobytes())
    assert served.process.wait(timeout=60) == 0


def test_the_description_names_the_routes_and_keys_that_there_are(site):
    served = serve(site)
    description = served.ask("/openapi.json").json()
    assert description["info"]["version"] == inferry("--version").stdout.split()[1]
    for path, operations in description["paths"].items():
        (method,) = operations
        status = served.ask(path.replace("{name}", "spots"), method=method.upper()).status
        assert status == (400 if "requestBody" in operations[method] else 200), path
    keys = {each["name"] for each in description["paths"]["/v1/predict"]["post"]["parameters"]}
    told = served.ask("/v1/predict?x=1", spots()).refusal(400).partition("may have ")[2]
    assert keys == set(told.replace(" and", ",").split(", "))


@pytest.mark.parametrize("example", ["deployment.yaml", "kserve.yaml"])
def test_the_examples_arguments_and_probes_work(site, example):
    spec = next(yaml.safe_load_all((ROOT / "examples/kubernetes" / example).read_text()))["spec"]
    (container,) = spec.get("template", {"spec": spec})["spec"]["containers"]
    colour_model("models/yolov8n.onnx")
    here = {"/models/yolov8n.onnx": "models/yolov8n.onnx", "/mnt/models": "models", "{{.Name}}": "yolov8n"}
    here |= {"0.0.0.0": "127.0.0.1", "8080": "0"}
    assert container["args"][0] == "serve"
    arguments = [here.get(word, word) for word in container["args"][1:]]
    served = Served(site, start_serving(site, *arguments, INFERRY_TOKEN="secret"))
    probes = [value["httpGet"]["path"] for key, value in container.items() if key.endswith("Probe")]
    assert {served.ask(path).status for path in probes} == {200}
    assert served.ask("/v2/models/yolov8n?token=secret").json()["name"] == "yolov8n"
