"""What Ultralytics, torchvision and OpenCV make of the same files. It runs in their own environment."""

import ast
import functools
import sys
from pathlib import Path

import numpy as np


def ultralytics(model, task, saved, *pictures):
    from ultralytics import YOLO

    network, arrays = YOLO(model, task=task), {}
    for i, picture in enumerate(pictures):
        (result,) = network.predict(picture, retina_masks=True, verbose=False)
        arrays[f"boxes{i}"] = result.boxes.data.numpy()
        parts = result.masks if task == "segment" else result.keypoints
        arrays[f"parts{i}"] = np.zeros(0) if parts is None else parts.data.numpy()
    np.savez_compressed(saved, **arrays)


def oriented(configuration, nms, saved, *pictures):
    """Exports oriented.onnx with random weights, since no trained ones are at hand, and runs that file."""
    import cv2
    import torch
    from ultralytics import YOLO
    from ultralytics.data.augment import LetterBox

    torch.manual_seed(0)
    network = YOLO(configuration)
    model, head = network.model, network.model.model[-1]
    # Untrained, its maps fade to nothing. Statistics of the pictures keep them alive.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            module.weight.data.fill_(0.3)

    def spread(mean, layer, _, output):
        scale = 1 / output.std((0, 2, 3))
        layer.weight.data *= scale[:, None, None, None]
        layer.bias.data = (layer.bias.data - output.mean((0, 2, 3))) * scale + mean

    means = {"cv2": 2.5, "cv3": -5.5, "cv4": 0.3}  # Of boxes, scores and angles.
    hooks = [
        branch[-1].register_forward_hook(functools.partial(spread, means[name[-3:]]))
        for name, branches in head.named_children()
        if name[-3:] in means
        for branch in branches
    ]
    batch = np.stack(
        [LetterBox((256, 256))(image=cv2.imread(picture, cv2.IMREAD_COLOR_RGB)) for picture in pictures]
    )
    with torch.no_grad():
        model.train()(torch.from_numpy(batch).permute(0, 3, 1, 2) / 255)
    for hook in hooks:
        hook.remove()
    model.eval()
    exported = network.export(format="onnx", imgsz=256, verbose=False, nms=ast.literal_eval(nms))
    Path(exported).rename("oriented.onnx")

    network, arrays = YOLO("oriented.onnx", task="obb"), {}
    for i, picture in enumerate(pictures):
        (result,) = network.predict(picture, verbose=False)
        arrays[f"boxes{i}"], arrays[f"corners{i}"] = result.obb.data.numpy(), result.obb.xyxyxyxy.numpy()
    np.savez_compressed(saved, **arrays)


def torchvision(saved, *pictures):
    from PIL import Image
    from torchvision.transforms import CenterCrop, Compose, PILToTensor, Resize

    usual = Compose([Resize(256), CenterCrop(224), PILToTensor()])
    np.save(saved, [usual(Image.open(picture)).numpy() for picture in pictures])


def opencv(saved, *pictures):
    import cv2

    np.save(saved, [cv2.resize(cv2.imread(picture, cv2.IMREAD_COLOR_RGB), (96, 64)) for picture in pictures])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
