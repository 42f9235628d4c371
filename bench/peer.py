"""What the peers do in the comparison. It runs in their own environment."""

import json
import shutil
import statistics
import subprocess
import sys
import time


def predict(model: str, task: str, source: str) -> None:
    """One line for each frame, as inferry gives. Masks go as the outlines that its own JSON has."""
    from ultralytics import YOLO

    for result in YOLO(model, task=task).predict(source, stream=True, verbose=False):
        line = {"boxes": result.boxes.data.tolist()}
        if result.masks is not None:
            line["masks"] = [outline.tolist() for outline in result.masks.xy]
        if result.keypoints is not None:
            line["keypoints"] = result.keypoints.data.tolist()
        print(json.dumps(line), flush=True)


def export(model: str, family: str, height: str, width: str, kind: str) -> None:
    """Puts the ONNX file's weights back into its PyTorch model, and exports that at another size."""
    import onnx
    import torch
    from ultralytics import YOLO

    network = YOLO(f"{family}.yaml")
    network.model.eval().fuse()
    wanted = network.model.state_dict()
    # YOLO26 has two heads of one shape, and Ultralytics' versions differ in which they keep.
    weights = {
        name: torch.tensor(onnx.numpy_helper.to_array(weight))
        for weight in onnx.load(model).graph.initializer
        for name in (weight.name, weight.name.replace("one2one_", ""))
        if name in wanted
    }
    missing = [
        name
        for name in network.model.load_state_dict(weights, strict=False).missing_keys
        if "dfl" not in name
    ]
    if missing:
        raise SystemExit(f"{model} lacks {len(missing)} weights of {family}, such as {missing[0]}")
    network.export(format=kind, imgsz=(int(height), int(width)), verbose=False)


def to_ncnn(model: str, shape: str) -> None:
    """Writes model.ncnn.param and model.ncnn.bin, in float32."""
    import pnnx

    shutil.copy(model, "model.onnx")
    subprocess.run([pnnx.EXEC_PATH, "model.onnx", f"inputshape={shape}", "fp16=0"], check=True)


def time_ncnn(folder: str, shape: str, seconds: str) -> None:
    """Prints the median milliseconds of an execution on one thread, in float32."""
    import ncnn
    import numpy as np

    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in ("bf16_storage", "fp16_packed", "fp16_storage", "fp16_arithmetic", "vulkan_compute"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(f"{folder}/model.ncnn.param") or net.load_model(f"{folder}/model.ncnn.bin"):
        raise SystemExit(f"ncnn cannot load {folder}")
    picture = np.zeros(json.loads(shape)[1:], np.float32)
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < float(seconds):
        start = time.perf_counter()
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], ncnn.Mat(picture))
            if any(extractor.extract(name)[0] for name in net.output_names()):
                raise SystemExit(f"ncnn cannot run {folder}")
        times.append(time.perf_counter() - start)
    print(1e3 * statistics.median(times[1:]))


def preprocess(video: str) -> None:
    """Prints the median milliseconds from an I420 frame to a letterboxed 640x640 float tensor, on one thread."""
    import cv2

    cv2.setNumThreads(1)
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    times = []
    while (frame := capture.read()[1]) is not None:
        planes = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
        start = time.perf_counter()
        small = cv2.resize(cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_I420), (640, 360))
        cv2.dnn.blobFromImage(
            cv2.copyMakeBorder(small, 140, 140, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3), 1 / 255
        )
        times.append(1e3 * (time.perf_counter() - start))
    print(statistics.median(times))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
