// A plugin for RknnInferTemplate, in that project's manner, compiled against the headers that we install.
// It reads picture.rgb, which has the model's size, and prints the best cell of YOLOv5's three int8 heads.
#include <rknn_infer_api.h>
#include <utils_log.h>

#include <cmath>
#include <cstdio>
#include <fstream>

namespace {

PluginConfigSet model;

int get_config(PluginConfigGet* config) {
  config->output_want_float = false;
  return 0;
}

int set_config(PluginConfigSet* config) {
  model = *config;
  d_rknn_plugin_info("%s %s, %u outputs", get_type_string(model.input_attr[0].type),
                     get_format_string(model.input_attr[0].fmt), model.io_num.n_output);
  return 0;
}

int nothing(ThreadData* /*thread*/) { return 0; }

int read_picture(ThreadData* thread, InputUnit* unit) {
  if (thread->plugin_private_data != nullptr) return -1;
  thread->plugin_private_data = thread;
  const uint32_t size = model.input_attr[0].dims[1] * model.input_attr[0].dims[2] * 3;
  unit->n_inputs = 1;
  unit->inputs = new rknn_input{0, new char[size], size, 0, RKNN_TENSOR_UINT8, RKNN_TENSOR_NHWC};
  std::ifstream("picture.rgb", std::ios::binary).read(static_cast<char*>(unit->inputs->buf), size);
  return 0;
}

int release_picture(ThreadData* /*thread*/, InputUnit* unit) {
  delete[] static_cast<char*>(unit->inputs->buf);
  delete unit->inputs;
  return 0;
}

int print_best(ThreadData* /*thread*/, OutputUnit* unit) {
  double best = 0;
  double x = 0;
  for (uint32_t head = 0; head < unit->n_outputs; ++head) {
    const rknn_tensor_attr& attribute = model.output_attr[head];
    const uint32_t cells = attribute.dims[2] * attribute.dims[3];
    const auto* values = static_cast<const int8_t*>(unit->outputs[head].buf);
    for (uint32_t i = 0; i < 3 * cells; ++i) {
      const auto at = [&](uint32_t channel) {
        const int stored = values[(i / cells * 85 + channel) * cells + i % cells] - attribute.zp;
        return 1 / (1 + std::exp(-1.0 * stored * attribute.scale));
      };
      if (at(4) * at(5) <= best) continue;
      best = at(4) * at(5);
      x = (at(0) * 2 - 0.5 + i % attribute.dims[3]) * model.input_attr[0].dims[2] / attribute.dims[3];
    }
  }
  std::printf("%f %f\n", best, x);
  return 0;
}

PluginStruct plugin = {.plugin_name = "yolov5",
                       .plugin_version = 1,
                       .get_config = get_config,
                       .set_config = set_config,
                       .init = nothing,
                       .uninit = nothing,
                       .rknn_input = read_picture,
                       .rknn_input_release = release_picture,
                       .rknn_output = print_best};

plugin_init void on_load() { plugin_register(&plugin); }
plugin_exit void on_unload() { plugin_unregister(&plugin); }

}  // namespace
