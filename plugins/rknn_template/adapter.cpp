#include "adapter.h"

#include <fmt/format.h>

#include "inferry/plugin.hpp"
#include "tensors.h"

namespace inferry::rknn_template {
namespace {

static_assert(sizeof(PluginStruct) == 72 && sizeof(ThreadData) == 32 && sizeof(PluginConfigGet) == 16 &&
              sizeof(PluginConfigSet) == 536 && sizeof(rknn_tensor_attr) == 376 && sizeof(rknn_input) == 32 &&
              sizeof(rknn_output) == 24);

int configure(const inferry_host* host, inferry_needs* needs) {
  return plugin::detail::guarded(host, [&] {
    Adapter& adapter = Adapter::of(host);
    PluginConfigGet& wishes = adapter.wishes = {};
    if (adapter.legacy.get_config != nullptr && adapter.legacy.get_config(&wishes) != 0)
      throw std::runtime_error("get_config failed");
    if (wishes.input_thread_nums == 0 || wishes.output_thread_nums == 0) {
      throw std::runtime_error("get_config must ask for at least one input thread and one output thread");
    }
    needs->inputs = wishes.input_thread_nums;
    needs->workers = wishes.output_thread_nums;
    // A longer queue would only add lag, and could not be drained in the time that a stop allows.
    needs->queue = wishes.task_queue_limit == 1 ? 1 : 2;
    needs->outputs = wishes.output_want_float ? INFERRY_OUTPUTS_FLOAT32 : INFERRY_OUTPUTS_INT8;
  });
}

int model_ready(const inferry_host* host) {
  return plugin::detail::guarded(host, [&] {
    Adapter& adapter = Adapter::of(host);
    adapter.input_attributes.clear();
    adapter.output_attributes.clear();
    for (std::size_t i = 0; i < host->input_count; ++i)
      adapter.input_attributes.push_back(input_attribute(host->inputs[i], i));
    for (std::size_t i = 0; i < host->output_count; ++i)
      adapter.output_attributes.push_back(output_attribute(host->outputs[i], i));
    PluginConfigSet model{
        {},
        {static_cast<std::uint32_t>(host->input_count), static_cast<std::uint32_t>(host->output_count)},
        adapter.input_attributes.data(),
        adapter.output_attributes.data()};
    std::string_view("inferry " INFERRY_VERSION)
        .copy(model.sdk_version.api_version, sizeof(model.sdk_version.api_version) - 1);
    std::string_view(host->runtime)
        .copy(model.sdk_version.drv_version, sizeof(model.sdk_version.drv_version) - 1);
    if (adapter.legacy.set_config(&model) != 0)
      throw std::runtime_error("set_config refused the model; check that it is the plugin's");
  });
}

constexpr inferry_option options[] = {
    {"input_failures", "10", "an input thread ends after rknn_input has failed this many times in a row"}};
constexpr inferry_config config{sizeof(inferry_config), options, std::size(options), configure, model_ready};

}  // namespace

Adapter::Adapter(PluginStruct& adapted)
    : inferry_plugin{},
      legacy(adapted),
      version_text(std::to_string(adapted.plugin_version)),
      source(source_table(adapted.plugin_name)),
      task(task_table(adapted.plugin_name)),
      tables{{{INFERRY_CONFIG, &config}, {INFERRY_SOURCE, &source}, {INFERRY_TASK, &task}}} {
  if (legacy.plugin_name == nullptr || *legacy.plugin_name == '\0')
    throw std::runtime_error("its plugin_name is empty; give it one");
  const auto require = [](bool present, const char* callback) {
    if (!present)
      throw std::runtime_error(fmt::format("its PluginStruct lacks the callback `{}`; add it", callback));
  };
  require(legacy.set_config != nullptr, "set_config");
  require(legacy.init != nullptr, "init");
  require(legacy.uninit != nullptr, "uninit");
  require(legacy.rknn_input != nullptr, "rknn_input");
  require(legacy.rknn_input_release != nullptr, "rknn_input_release");
  require(legacy.rknn_output != nullptr, "rknn_output");
  *static_cast<inferry_plugin*>(this) = {INFERRY_ABI_VERSION,  sizeof(inferry_plugin), legacy.plugin_name,
                                         version_text.c_str(), tables.data(),          tables.size()};
}

}  // namespace inferry::rknn_template
