import os

import pytest

from helpers import ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in a folder and a cache of its own, and can reach no hub."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("HF_", "INFERRY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("INFERRY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("INFERRY_TIMING", "off")  # So that a test's second run has its first one's runtime.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real models and media in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def demo_model():
    path = ROOT / "build/demo/detr-resnet-50.onnx"
    if not path.is_file():
        pytest.skip("the demo's model is absent; `make demo` builds it")
    return path
