// An input is a recipe file.
#include "inferry/recipe.h"

#include "fuzz/target.h"

namespace inferry::fuzz {
namespace {

std::vector<std::string> seeds() {
  return {
      "size = '640x384'\nresize = 'letterbox'\nalign = 'top_left'\npad = 114\ncolor = 'BGR'\n"
      "mean = [1, 2.5, 3e2]\nstd = 255\nlayout = 'nhwc'\nantialias = true\ninterpolation = 'bicubic'\n",
      "\xEF\xBB\xBFTask = 'detect'\r\nhead = 'yolov5'\r\nanchors = [[10, 13], [16, 30]]\r\nconf = 0.25\r\n"
      "iou = '0.7'\r\nclasses = ['cat', 2]\r\nmax-detections = 300\r\nlabels = 'labels.txt'\r\n",
      "crop = 0.875\nactivation = 'softmax'\ntop_k = 5\nkeypoints = '17x3'\nlabels = [\"a\\u00e9\", '']\n"
      "outputs = 'a,b'\nplugin_task = 'embed'\nshape = { x = [1, -1, '?'] }\n",
      "sample_rate = 16000\nwindow = 512\nhop = 0x100\nfeedback = 'next=state'\n[constants]\nrate = "
      "[16e3]\n"};
}

void run(std::string_view input) {
  const ScratchFile labels("labels.txt", "cat\ndog\n");
  const std::string written = Recipe::read(ScratchFile("recipe.toml", input).path).to_toml();
  // Engine files keep their recipes so.
  const Recipe again = must_succeed([&] { return Recipe::read(ScratchFile("recipe.toml", written).path); });
  require(again.to_toml() == written, "a recipe reads back as it was written");
}

const bool added = add_target("recipe", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
