"""Ultralytics behind FastAPI, as people write it. It runs in the peers' environment: serve_peer.py MODEL PORT"""

import sys
from typing import Any

import cv2
import numpy as np
import uvicorn
from fastapi import FastAPI, Request
from ultralytics import YOLO

model = YOLO(sys.argv[1], task="detect")


async def predict(request: Request) -> Any:
    """One at a time, since a YOLO is not safe in threads. The runtime uses all cores for each."""
    picture = cv2.imdecode(np.frombuffer(await request.body(), np.uint8), cv2.IMREAD_COLOR)
    return model.predict(picture, verbose=False)[0].summary()


app = FastAPI()
app.add_api_route("/v1/predict", predict, methods=["POST"])
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
