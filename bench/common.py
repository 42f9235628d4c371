from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"


def save_model(path: Path, graph: str) -> Path:
    # Not before it is needed, since a child's peak memory starts from that of its parent.
    import onnx.parser

    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), path)
    return path
