import json
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import (
    INFERRY,
    ROOT,
    RUNTIMES,
    colour_model,
    each_runtime,
    error_of,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)


def weighted(last=1.0, path="model.onnx", **saving):
    """The weight is large enough to be held apart from the graph. The model gives its sum, through a custom op."""
    model = onnx.load(
        save_model("g (float[1,1000] x) => (float[1,1] y) { a = MatMul(x, w)  y = LeakyReLU(a) }", path)
    )
    model.graph.initializer.append(numpy_helper.from_array(np.float32([[0]] * 999 + [[last]]), "w"))
    Path(f"{path}.data").unlink(missing_ok=True)
    onnx.save(model, path, location=f"{path}.data", **saving)
    np.save("x.npy", np.ones((1, 1000), np.float32))
    return path


def answer_and_log(model, *arguments):
    done = inferry("run", "-v", "-m", model, "x.npy", *arguments)
    return values_of(lines_of(done.stdout)[0]).item(), done.stderr


def edit_engine(change, path="net.ferry"):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["manifest.json"])
    change(manifest, files)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**files, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


def first_form(manifest):
    return manifest["models"][0]["compiled"][0]


def entries():
    return sorted(Path("cache/compiled").glob("*"))


def test_an_engine_is_a_plain_zip_that_loads_without_compiling(monkeypatch):
    Path("net.rknn").write_bytes(b"RKNN made-up")
    inferry("build", "-m", weighted(3), "-m", "net.rknn", "-r", ",".join(RUNTIMES), "-o", "net.ferry")
    with zipfile.ZipFile("net.ferry") as archive:
        assert {entry.compress_type for entry in archive.infolist()} == {zipfile.ZIP_STORED}
        onnx_model, rknn_model = json.loads(archive.read("manifest.json"))["models"]
        assert archive.read(rknn_model["file"]) == b"RKNN made-up"
    assert [form["runtime"] for form in onnx_model["compiled"]] == [f"{runtime}:cpu" for runtime in RUNTIMES]
    assert onnx_model["compiled"][0]["ops"][0]["attributes"] == {"alpha": 0.01}
    monkeypatch.setenv("INFERRY_CACHE_MB", "0")
    for runtime in RUNTIMES:
        answer, log = answer_and_log("net.ferry", "-r", runtime)
        assert answer == 3
        assert "loaded the engine" in log
        assert "inferry: compiled" not in log


@each_runtime
def test_an_engine_keeps_its_runtime_recipe_and_labels(runtime):
    arguments = ["-r", runtime, "--labels", "r,g,b", "--color", "bgr"]
    inferry("build", "-m", colour_model(), *arguments, "-o", "net.ferry", "--no-portable")
    assert run("net.ferry", picture()) == run("model.onnx", picture(), *arguments)
    assert 'color = "bgr"' in inferry("inspect", "net.ferry").stdout


MISMATCHES = {
    "version": (lambda m, _: first_form(m).update(runtime_version="0.1"), "cpu 0.1, and this is"),
    "device": (lambda m, _: first_form(m).update(device="abacus"), '"abacus"'),
    "op": (lambda m, _: first_form(m)["ops"][0].update(version=7), "version 7 of the op LeakyReLU"),
    "bytes": (
        lambda m, files: files.update({first_form(m)["file"]: b"junk"}),
        "cannot load its compiled form",
    ),
}


@each_runtime
@pytest.mark.parametrize("kind", MISMATCHES)
def test_a_mismatch_recompiles_and_says_so_or_is_explained(runtime, kind):
    change, expected = MISMATCHES[kind]
    inferry("build", "-m", weighted(3), "-r", runtime, "-o", "net.ferry")
    edit_engine(change)
    answer, log = answer_and_log("net.ferry")
    assert answer == 3
    assert expected in log
    assert "so its portable model is compiled" in log

    inferry("build", "-m", "model.onnx", "-r", runtime, "-o", "net.ferry", "--no-portable")
    edit_engine(change)
    error = error_of("run", "-m", "net.ferry", "x.npy")
    assert expected in error
    assert "no portable model" in error


def test_damage_and_later_formats_are_told():
    inferry("build", "-m", weighted(), "-o", "net.ferry")
    whole = Path("net.ferry").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged in (whole[:-30], flipped):
        Path("bad.ferry").write_bytes(damaged)
        assert "bad.ferry: the archive is truncated or damaged" in error_of("run", "-m", "bad.ferry", "x.npy")
    edit_engine(lambda manifest, _: manifest.update(ferry=2))
    assert "upgrade inferry" in error_of("run", "-m", "net.ferry", "x.npy")


def test_an_interrupted_build_leaves_the_old_file_whole(monkeypatch):
    inferry("build", "-m", weighted(1), "-o", "net.ferry")
    monkeypatch.setenv("INFERRY_CACHE_MB", "0")
    command = [INFERRY, "build", "-m", weighted(2), "-o", "net.ferry"]
    assert (
        subprocess.run(
            command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000))
        ).returncode
        != 0
    )
    assert answer_and_log("net.ferry")[0] == 1


@each_runtime
def test_the_version_1_file_still_opens(runtime):
    (result,) = run(ROOT / "tests/fixtures/version1.ferry", picture(), "-r", runtime)
    assert [(one["label"], round(one["score"], 3)) for one in result["classes"]] == [
        ("blue", 0.604),
        ("green", 0.222),
        ("red", 0.173),
    ]


@each_runtime
@pytest.mark.parametrize("saving", [{}, {"save_as_external_data": True}], ids=["inside", "in a side file"])
def test_models_that_differ_in_one_weight_never_share_an_entry(runtime, saving):
    for last, known in ((1, False), (2, False), (1, True), (2, True)):
        answer, log = answer_and_log(weighted(last, **saving), "-r", runtime)
        assert (answer, "took from the cache" in log) == (last, known)
    assert len(entries()) == 2


def test_a_damaged_entry_is_replaced():
    answer_and_log(weighted(5))
    (entry,) = entries()
    entry.write_bytes(entry.read_bytes().replace(np.float32(5).tobytes(), np.float32(6).tobytes()))
    assert answer_and_log("model.onnx")[0] == 5
    assert "took from the cache" in answer_and_log("model.onnx")[1]


def test_the_cache_drops_what_was_used_least_recently(monkeypatch):
    answer_and_log(weighted(1))
    monkeypatch.setenv("INFERRY_CACHE_MB", str(2.5 * entries()[0].stat().st_size / 1e6))
    for last in (2, 1, 3):
        for entry in entries():
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        answer_and_log(weighted(last))
    assert len(entries()) == 2
    assert "took from the cache" in answer_and_log(weighted(1))[1]


def test_a_cache_that_cannot_be_written_is_harmless(monkeypatch):
    monkeypatch.setenv("INFERRY_CACHE_DIR", "/proc/nowhere")
    done = inferry("run", "-m", weighted(4), "x.npy")
    assert (values_of(lines_of(done.stdout)[0]).item(), done.stderr) == (4, "")


def test_processes_share_the_cache():
    command = [INFERRY, "run", "-m", weighted(4), "x.npy"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(6)]
    assert [values_of(json.loads(process.communicate()[0])).item() for process in processes] == [4] * 6
    assert len(entries()) == 1


def test_an_engine_without_its_model_is_not_rebuilt_in_place():
    inferry("build", "-m", weighted(), "-o", "net.ferry", "--no-portable")
    assert "overwritten" in error_of("build", "-m", "net.ferry", "-o", "net.ferry", status=2)
