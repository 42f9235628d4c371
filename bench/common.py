from pathlib import Path

import onnx
import onnx.parser

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def save_model(path: Path, graph: str) -> Path:
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), path)
    return path
