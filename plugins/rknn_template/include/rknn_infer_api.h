// What a plugin for RknnInferTemplate includes. Names, order and layout are that interface's, and cannot
// change.
#pragma once

#include <rknn_api.h>
#include <rknn_matmul_api.h>

// Plugins rely on these coming along.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>

#define plugin_init __attribute__((constructor))
#define plugin_exit __attribute__((destructor))

struct PluginStruct;

enum ThreadType { THREAD_TYPE_INPUT, THREAD_TYPE_OUTPUT };

struct ThreadData {
  uint32_t thread_id;  // From 0, for each type.
  ThreadType thread_type;
  void* plugin_private_data;  // The thread's own, from init to uninit.
  void* plugin_sync_data;     // Travels from rknn_input to the same frame's rknn_output.
  PluginStruct* plugin;
};

struct InputUnit {
  rknn_input* inputs;
  uint32_t n_inputs;
};

struct OutputUnit {
  rknn_output* outputs;
  uint32_t n_outputs;
};

struct PluginConfigGet {
  uint32_t input_thread_nums = 1;
  uint32_t output_thread_nums = 1;
  uint32_t task_queue_limit = 100;
  bool output_want_float = true;
};

struct PluginConfigSet {
  rknn_sdk_version sdk_version;
  rknn_input_output_num io_num;
  rknn_tensor_attr* input_attr;
  rknn_tensor_attr* output_attr;
};

// Callbacks return 0 for success. All but get_config are required.
struct PluginStruct {
  const char* plugin_name;
  int plugin_version;
  int (*get_config)(PluginConfigGet*);
  int (*set_config)(PluginConfigSet*);
  int (*init)(ThreadData*);
  int (*uninit)(ThreadData*);
  int (*rknn_input)(ThreadData*, InputUnit*);
  int (*rknn_input_release)(ThreadData*, InputUnit*);
  int (*rknn_output)(ThreadData*, OutputUnit*);
};

__attribute__((visibility("default"))) void plugin_register(PluginStruct* plugin);
__attribute__((visibility("default"))) void plugin_unregister(PluginStruct* plugin);
