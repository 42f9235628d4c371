"""What a plugin's sink gets of keypoints and masks."""

import numpy as np
from pycocotools import mask as coco_mask

from helpers import run
from test_plugin_parts import with_task
from test_plugins import build

SINK = r"""
#include <stdio.h>
static int show(const inferry_host* host, void* state, const inferry_result* result) {
  (void)state;
  if (!INFERRY_HAS(inferry_result, result, parts)) return host->fail(host, "too old");
  for (size_t i = 0; i < result->detection_count; ++i) {
    const inferry_parts* parts = result->parts[i];
    printf("{\"size\": [%d, %d], \"counts\": [", parts->mask_height, parts->mask_width);
    for (size_t j = 0; j < parts->mask_run_count; ++j) printf("%s%u", j > 0 ? ", " : "", parts->mask_runs[j]);
    printf("], \"keypoints\": [");
    for (size_t j = 0; j < parts->keypoint_count; ++j)
      printf("%s%g, %g, %g", j > 0 ? ", " : "", parts->keypoints[j].x, parts->keypoints[j].y, parts->keypoints[j].score);
    printf("]}\n");
  }
  return INFERRY_OK;
}
static const inferry_sink sink = {sizeof(inferry_sink), "show", NULL, show, NULL};
INFERRY_PLUGIN("show", "1", {INFERRY_SINK, &sink})
"""


def test_a_sink_gets_each_detections_parts():
    (result,) = run(*with_task())
    shown = run(*with_task(), "-p", build(SINK, "show.so"))
    assert len(shown) == 2
    for ours, wanted in zip(shown, result["detections"], strict=True):
        assert ours["keypoints"] == np.ravel(wanted.get("keypoints", [])).tolist()
        assert coco_mask.frPyObjects(ours, *ours["size"])["counts"].decode() == wanted["mask"]["counts"]
