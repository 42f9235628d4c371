"""What the peers do in the comparison. It runs in their own environment."""

import json
import statistics
import sys
import time
from pathlib import Path


def predict(model: str, source: str) -> None:
    """One line for each frame, as inferry gives."""
    from ultralytics import YOLO

    for result in YOLO(model, task="detect").predict(source, stream=True, verbose=False):
        print(json.dumps(result.boxes.data.tolist()), flush=True)


def export(model: str, family: str, height: str, width: str) -> None:
    """Puts the ONNX file's weights back into its PyTorch model, and exports that at another size, both ways."""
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
    for kind in ("onnx", "openvino"):
        print(Path(network.export(format=kind, imgsz=(int(height), int(width)), verbose=False)).resolve())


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
