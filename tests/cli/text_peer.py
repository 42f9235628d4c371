"""What RapidOCR reads on pages with the given models, as JSON. It runs in the peers' environment."""

import json
import sys

from rapidocr_onnxruntime import RapidOCR

detector, classifier, recogniser, *pages = sys.argv[1:]
reader = RapidOCR(det_model_path=detector, cls_model_path=classifier, rec_model_path=recogniser)
found = [reader(page, use_cls=False)[0] or [] for page in pages]
print(json.dumps([[{"corners": corners, "text": text} for corners, text, _ in lines] for lines in found]))
