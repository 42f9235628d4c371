// Presents a plugin for RknnInferTemplate through inferry's public ABI: its input threads are instances of a
// source, and its output threads instances of a task.
#pragma once

#include <rknn_infer_api.h>

#include <array>
#include <vector>

#include "inferry/plugin.h"

namespace inferry::rknn_template {

struct Adapter : inferry_plugin {
  explicit Adapter(PluginStruct& adapted);

  static Adapter& of(const inferry_host* host) {
    return *static_cast<Adapter*>(const_cast<inferry_plugin*>(host->plugin));
  }

  PluginStruct& legacy;
  PluginConfigGet wishes;

  // The plugin keeps pointers to these.
  std::vector<rknn_tensor_attr> input_attributes;
  std::vector<rknn_tensor_attr> output_attributes;

  std::string version_text;
  inferry_source source;
  inferry_task task;
  std::array<inferry_interface, 3> tables;
};

void log_warning(const char* text);

inferry_source source_table(const char* name);
inferry_task task_table(const char* name);

}  // namespace inferry::rknn_template
