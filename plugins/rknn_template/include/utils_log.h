// The log macros of RknnInferTemplate's plugins. The host provides the functions, and the lines join its log.
#pragma once

// Plugins rely on these coming along.
#include <unistd.h>

#include <cstdint>
#include <string>

enum LOG_LEVEL { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_FATAL };

__attribute__((visibility("default"))) void* log_module_init(const char* name);
__attribute__((visibility("default"))) void log(void* module, LOG_LEVEL level, const char* format, ...);

// Each ends in a semicolon, because plugins often leave theirs out.
#define d_rknn_plugin_debug(...) ::log(nullptr, LOG_LEVEL_DEBUG, __VA_ARGS__);
#define d_rknn_plugin_info(...) ::log(nullptr, LOG_LEVEL_INFO, __VA_ARGS__);
#define d_rknn_plugin_warn(...) ::log(nullptr, LOG_LEVEL_WARN, __VA_ARGS__);
#define d_rknn_plugin_error(...) ::log(nullptr, LOG_LEVEL_ERROR, __VA_ARGS__);
#define d_mpp_module_debug(...) d_rknn_plugin_debug(__VA_ARGS__)
#define d_mpp_module_info(...) d_rknn_plugin_info(__VA_ARGS__)
#define d_mpp_module_warn(...) d_rknn_plugin_warn(__VA_ARGS__)
#define d_mpp_module_error(...) d_rknn_plugin_error(__VA_ARGS__)

// Runs the statements if the condition holds. They may log, and return.
#define CHECK_VAL(condition, ...) \
  if (condition) {                \
    __VA_ARGS__;                  \
  }
