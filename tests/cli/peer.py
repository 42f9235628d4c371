"""What Ultralytics, torchvision and OpenCV make of the same files. It runs in their own environment."""

import sys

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
