"""Who is let in, the limits, and callers who are wrong, slow or gone."""

import gzip
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from faults import FAULTY
from helpers import RUNTIMES, error_of, save_model
from servers import certificate, site_fixture, spot_model  # noqa: F401
from serving import answer_on, encoded, form, serve, serve_with_one_stuck, spots, tensor_request

ALL = ["red", "green", "blue"]


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_only_loopback_needs_no_token(site):
    assert "INFERRY_TOKEN" in error_of("serve", "-m", spot_model(), "--host", "0.0.0.0", status=2)
    served = serve(site)
    assert served.url().startswith("http://127.0.0.1:")
    rebound = {"Host": "rebound.example", "Origin": "http://rebound.example"}
    assert "localhost" in served.ask("/v1/predict", spots(), rebound).refusal(403)


def test_the_token_guards_all_but_the_probes(site):
    served = serve(site, INFERRY_TOKEN="s3+cret")
    for path in (
        "/v1/predict",
        "/v1/predict?api_key=s3%2Bcret",
        "/v2/models/spots/infer",
        "/v1/predict?token=s3",
    ):
        assert "token" in served.ask(path, spots()).refusal(401)
    for path in ("/v2", "/v2/models/spots", "/v2/models/absent/ready", "/openapi.json", "/metrics"):
        assert served.ask(path).status == 401
    assert served.ask("/v2/health/ready").status == served.ask("/v2/health/live").status == 200
    assert served.ask("/v2/health/live", b"it would take memory", method="GET").status == 401
    assert served.ask("/v1/predict?token=s3+cret", spots()).labels() == ALL
    assert served.ask("/v1/predict", spots(), {"Authorization": "Bearer s3+cret"}).labels() == ALL
    for fields, status in [
        ({"api_key": "s3+cret", "image": spots()}, 200),
        ({"image": spots(), "api_key": "s3+cret"}, 200),
        ({"api_key": "s3+cret2", "image": spots()}, 401),
        ({"api_key": "", "image": spots()}, 401),
        ({"image": spots()}, 401),
    ]:
        answer = served.ask("/v1/vision/detection", *form(**fields))
        assert (answer.status, answer.json()["success"]) == (status, status == 200)
    assert served.ask("/v1/vision/custom/list", b"").status == 401
    assert "cret" not in served.log()


def test_the_token_becomes_a_cookie_that_no_other_origin_can_use(site):
    served = serve(site, INFERRY_TOKEN="s3cret")
    answer = served.ask("/?token=s3cret", headers={"Accept": "text/html"})
    assert (answer.status, answer.headers["Location"]) == (303, "./")
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes)
    assert "s3cret" not in cookie
    assert served.ask("/", headers={"Cookie": f"other=1; {cookie}"}).status == 200
    assert served.ask("/", headers={"Cookie": cookie[:-1]}).status == 401
    assert served.ask("/?token=wrong", headers={"Accept": "text/html"}).headers["Set-Cookie"] is None
    own = f"http://127.0.0.1:{served.port}"
    for headers, status in [
        ({"Origin": own}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": own + ".example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ]:
        answer = served.ask("/v1/predict", spots(), {"Cookie": cookie} | headers)
        assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (status, None)


def test_bad_input_gets_its_cause_and_costs_no_other_request(site):
    served = serve(site)
    Path("photo.png").write_bytes(spots())
    Path("names.txt").write_text("a\nb\nc\n")
    whole, multipart = form(image=spots())
    cases = [
        ("/v1/predict", b"", {}, 400, "no picture"),
        ("/v1/predict", b"photo.png", {}, 400, "picture"),
        ("/v1/predict", b"ffconcat version 1.0\nfile photo.png\n", {}, 400, "picture"),
        ("/v1/predict", spots()[:60], {}, 400, "truncated or damaged"),
        ("/v1/predict", *form(image=str(Path("photo.png").resolve())), 400, "picture"),
        ("/v1/predict", *form(image=spots(), file=spots()), 400, "several files"),
        ("/v1/predict", whole[:-30], multipart, 400, "form"),
        ("/v1/predict", whole, {"Content-Type": 'multipart/form-data; boundary="'}, 400, "boundary"),
        ("/v1/predict", whole, {"Content-Type": "multipart/form-data"}, 400, "boundary"),
        ("/v1/predict", spots(), {"Content-Encoding": "gzip"}, 400, "compressed"),
        ("/v1/predict", spots(), {"Content-Encoding": "br"}, 415, "br"),
        ("/v1/predict?conf=2", spots(), {}, 400, "conf"),
        ("/v1/predict?conf=nan", spots(), {}, 400, "conf"),
        ("/v1/predict?max_detections=1001", spots(), {}, 400, "1000 at most"),
        ("/v1/vision/detection?max_detections=1001", whole, multipart, 400, "1000 at most"),
        ("/v1/predict?classes=purple", spots(), {}, 400, "purple"),
        ("/v1/predict?labels=names.txt", spots(), {}, 400, "no such key"),
        ("/v1/predict?recipe_file=spots.toml", spots(), {}, 400, "no such key"),
        ("/v1/predict?format=gif", spots(), {}, 400, "gif"),
        ("/v1/predict/spots.onnx", spots(), {}, 404, "no model"),
        ("/v1/predict/%ff%22", spots(), {}, 404, "no model"),
        ("/v1/vision/face", whole, multipart, 404, "no such path"),
        ("/metrics", spots(), {}, 405, "GET"),
    ]

    def try_one(case):
        *request, status, cause = case
        assert cause in served.ask(*request).refusal(status), request[0]
        assert served.ask("/v1/predict", spots()).labels() == ALL

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(try_one, cases))
    assert served.ask("/v1/predict").headers["Allow"] == "POST"
    assert (
        served.sample("requests_total") == 2 * len(cases) == 2 * served.sample("requests_total", status=200)
    )
    served.stop()


def test_what_is_too_large_is_refused_without_waiting_for_it_or_for_a_worker(site):
    served, _ = serve_with_one_stuck(site, "--max-body", "100kB", "--max-pixels", 10_000)
    assert "--max-body" in answer_on(served.begin(b"", length=10**12)).refusal(413)
    assert served.ask("/v1/predict", bytes(20_000_000)).refusal(413)  # It reads only after it has sent all.
    assert served.ask("/v1/predict", gzip.compress(bytes(50_000_000)), {"Content-Encoding": "gzip"}).refusal(
        413
    )
    head = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert answer_on(served.send(head + (b"10000\r\n" + bytes(0x10000) + b"\r\n") * 2)).refusal(413)
    assert "pixels" in served.ask("/v1/predict", encoded(np.zeros((100, 101), np.uint8))).refusal(413)
    assert served.sample("requests_total", status=413) == 5


def test_a_picture_that_a_model_takes_at_its_own_size_is_bound_as_a_tensor_is(site):
    own = save_model("g (float[1,3,H,W] x) => (float[1,3,1,1] y) { y = GlobalMaxPool(x) }", "own.onnx")
    Path("own.toml").write_text('task = "raw"')
    served = serve(site, "-m", own, "-m", spot_model(), "--max-body", "120kB")
    fitting, larger = (encoded(np.zeros((100, width), np.uint8)) for width in (100, 101))
    assert (
        served.ask("/v1/predict/own", fitting).status == served.ask("/v1/predict/spots", larger).status == 200
    )
    assert "10000 pixels, not 10100" in served.ask("/v1/predict/own", larger).refusal(413)


@pytest.mark.skipif(len(RUNTIMES) < 2, reason="it takes two runtimes")
def test_tensors_that_one_runtime_refuses_go_to_the_next_and_move_nobody_else(site):
    model = save_model("g (int64[1] x) => (int64[1] y) { y = Neg(x) }")
    served = serve(site, "-m", model, "-r", "openvino,onnxruntime")
    for value in (2**40, 5, 2**41):
        answer = served.ask("/v2/models/model/infer", *tensor_request("x", np.int64([value]), "INT64"))
        assert answer.body.endswith(np.int64(-value).tobytes())
    assert "the others stay on openvino" in served.log()
    assert "falling back" not in served.log()


def test_requests_that_take_too_long_fail_alone_and_do_not_end_the_server(site):
    served = serve(site, *FAULTY, "--workers", 1, "--worker-timeout", 1)
    Path("hang_task").touch()
    for _ in range(4):
        assert "--worker-timeout" in served.ask("/v1/predict", spots()).refusal(500)
    Path("hang_task").unlink()
    assert served.ask("/v1/predict", spots()).labels() == ["red"]


def test_a_full_queue_refuses_and_one_who_leaves_frees_a_place(site):
    served, first = serve_with_one_stuck(site, "--max-requests", 2, "--request-timeout", 600)
    leaving, staying = served.begin(spots()), served.begin(spots())
    served.wait_for(lambda: served.sample("requests_open", state="waiting") == 2)
    answer = served.ask("/v1/predict", spots())
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    leaving.close()
    served.wait_for(lambda: served.sample("requests_total", status=499) == 1)
    assert served.sample("requests_open", state="waiting") == 1
    Path("hang_task").unlink()
    assert answer_on(first).labels() == answer_on(staying).labels() == ["red"]
    served.wait_for(lambda: served.sample("request_memory_bytes", kind="used") == 0)
    assert served.stop()["requests"]["processed"] == 2


def test_a_request_that_waits_too_long_gets_503(site):
    served, _ = serve_with_one_stuck(site, "--request-timeout", 2)
    assert served.ask("/v1/predict", spots()).refusal(503)


def test_bodies_together_stay_within_their_memory(site):
    served = serve(site, "--max-body", "4MiB")
    hoarders = [served.begin(bytes(2**22 - 1), length=2**22) for _ in range(16)]
    served.wait_for(lambda: served.sample("request_memory_bytes", kind="used") == 2**26 - 16)
    assert "memory" in served.ask("/v1/predict", spots()).refusal(503)
    hoarders[0].close()
    served.wait_for(lambda: served.sample("requests_total", status=499) == 1)
    assert served.ask("/v1/predict", spots()).labels() == ALL


def test_slow_callers_hold_no_worker_and_give_way(site):
    served = serve(site, "--workers", 1, "--max-connections", 4)
    slow = [served.send(), served.send(b"POST /v1/pre"), served.begin(b"x", 999), served.begin(b"x", 999)]
    assert (
        served.wait_for(
            lambda: (answer := served.ask("/v1/predict", spots())).status != 503 and answer
        ).labels()
        == ALL
    )
    assert is_closed(slow[0])


def test_a_connection_beyond_the_limit_gets_503_but_a_probe_its_answer(site):
    served, first = serve_with_one_stuck(site, "--max-connections", 1)
    assert "--max-connections" in served.ask("/v1/predict", spots()).refusal(503)
    assert served.ask("/v2/health/live").status == 200
    Path("hang_task").unlink()
    assert answer_on(first).labels() == ["red"]


@pytest.mark.slow
def test_a_silent_caller_is_cut_off_and_counted_but_not_one_who_waits_for_the_model(site):
    served, first = serve_with_one_stuck(site)
    assert all(map(is_closed, [served.send(), served.begin(b"x", 999)]))
    assert is_closed(served.send(b"GET / HT"))
    assert served.sample("connections_cut_total", reason="timeout") == 3
    assert served.sample("requests_total", status=408) == 1
    Path("hang_task").unlink()
    assert answer_on(first).labels() == ["red"]


def test_tls(site):
    pem, key = certificate("server")
    served = serve(
        site,
        "--tls-cert",
        pem,
        "--tls-key",
        key,
        "--max-body",
        "5MB",
        tls=ssl.create_default_context(cafile=pem),
        INFERRY_TOKEN="s3cret",
    )
    assert served.url().startswith("https://")
    served.send()  # It never shakes hands.
    assert is_closed(served.send(b"GET /?token=s3cret HTTP/1.0\r\n\r\n"))
    assert served.ask("/?token=s3cret").headers["Set-Cookie"].endswith("; Secure")
    noise = encoded(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8), "BMP")
    assert len(served.ask("/v1/predict?token=s3cret&format=png", noise).body) > 900_000
    assert served.ask("/v1/predict?token=s3cret", bytes(8_000_000)).refusal(413)
    connection = served.connection()
    for _ in range(3):
        connection.request("POST", "/v1/predict?token=s3cret", spots())
        assert b'"green"' in connection.getresponse().read()
    served.stop()
    connection.close()


def test_a_wrong_certificate_is_told_at_the_start():
    (pem, key), (_, other) = certificate("one"), certificate("other")
    command = ["serve", "-m", spot_model(), "--port", 0]
    assert "other.key: it is not the certificate's key" in error_of(
        *command, "--tls-cert", pem, "--tls-key", other, status=2
    )
    assert "one.key: it is not a certificate" in error_of(*command, "--tls-cert", key, status=2)
    assert "--tls-cert" in error_of(*command, "--tls-key", key, status=2)
    assert "absent.pem" in error_of(*command, "--tls-cert", "absent.pem")
