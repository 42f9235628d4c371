// An input is a run file. It is only read, so what it names is never opened.
#include "inferry/run_file.h"

#include "fuzz/target.h"

namespace inferry::fuzz {
namespace {

std::vector<std::string> seeds() {
  return {
      "model = 'a.onnx'\nsources = ['a.mp4', 'list:-', 'me:pw@cam']\nsink = '-'\nworkers = 2\n"
      "batch_wait = '5ms'\nstats = 's.json'\nserve = ':80'\ntoken = 'x'\nrecipe_file = 'recipe.toml'\n",
      R"([[model]]
path = ['a.dlc', 'a.onnx']
name = 'a'
runtime = 'snpe:dsp,onnxruntime'
strict = 'yes'
precision = 'float16'
plugins = ['csv', './x.so']
set = { rknn.core = 1, a = 'b' }
ops = { HSwish = 'kernel' }
size = [640, 384]
[[model.then]]
path = 'b.onnx'
on = ['car']
margin = 0.1
)",
      R"([[source]]
url = 'rtsp://me:pw@cam/live'
models = 'a'
conf = 0.5
roi = [[0, 0], [1, 0], [1, 1]]
thresholds = { cat = 0.2 }
decoder = 'software'
max_age = 0.2
track = true
[[sink]]
url = 'mqtt://broker/topic'
ca_file = 'ca.pem'
home_assistant = true
)"};
}

void run(std::string_view input) {
  const ScratchFile recipe("recipe.toml", "conf = 0.5\n");
  const RunFile read = RunFile::read(ScratchFile("run.toml", input).path);
  require(!read.models.empty() && !read.sources.empty(), "there are entries for a model and a source");
}

const bool added = add_target("run_file", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
