"""What `inferry.ray` asks of Ray for its actors. No cluster is started."""

import os
import warnings
from pathlib import Path

import pytest

import inferry
from helpers import ROOT, colour_model, picture

pytestmark = pytest.mark.slow


@pytest.fixture
def asked(monkeypatch):
    """The arguments of the last `Dataset.map`, whose one actor is made in this process."""
    pytest.importorskip("ray", reason="Ray is absent; `scripts/setup.sh ray` installs it")
    import ray.data.dataset

    import inferry.ray  # noqa: F401

    arguments = {}

    class Dataset:
        def map(self, actor, **given):
            ray.data.dataset._warn_on_ray_remote_args({"max_task_retries": given["max_task_retries"]})
            arguments.update(given)
            actor(*given["fn_constructor_args"])
            return self

        def iter_rows(self):
            return []

    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2, "GPU": 2})
    monkeypatch.setattr(ray.data, "from_items", lambda *_, **__: Dataset())
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    return arguments


def test_an_actor_has_one_task_at_a_time_and_a_limit_on_retries(asked):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        inferry.ray.run(colour_model(), picture(), "rows")
    assert not [warning for warning in heard if "ray_remote_args" in str(warning.message)]
    assert (asked["compute"].max_tasks_in_flight_per_actor, asked["max_task_retries"]) == (1, 8)


@pytest.mark.usefixtures("asked")
@pytest.mark.parametrize(
    ("model", "options", "visible"),
    [
        ("model.onnx", {}, ""),
        ("model.onnx", {"runtime": "auto"}, ""),
        ("model.onnx", {"gpus_per_actor": 0.5}, "0,1"),
        ("model.onnx", {"runtime": ["tensorrt", "openvino"]}, "0,1"),
        ("model.onnx", {"decoder": "nvdec"}, "0,1"),
        ("model.engine", {}, "0,1"),
    ],
)
def test_auto_keeps_off_gpus_that_are_not_reserved(model, options, visible):
    Path(model).touch()  # Only the actors would open it.
    inferry.ray.run(model, picture(), "rows", **options)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible


@pytest.mark.usefixtures("asked")
def test_a_ray_that_would_retry_for_ever_is_refused(monkeypatch):
    assert '"ray[data]>=2.61,<2.64"' in (ROOT / "pyproject.toml").read_text()
    monkeypatch.setattr("ray.__version__", "2.64.0")
    with pytest.raises(inferry.Error, match="for ever"):
        inferry.ray.run(colour_model(), picture(), "rows")
