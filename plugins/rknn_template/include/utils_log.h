// The log macros of RknnInferTemplate's plugins. The host provides the functions, and the lines join its log.
#pragma once

enum LOG_LEVEL { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_FATAL };

__attribute__((visibility("default"))) void* log_module_init(const char* name);
__attribute__((visibility("default"))) void log(void* module, LOG_LEVEL level, const char* format, ...);

// Each ends in a semicolon, because plugins often leave theirs out.
#define d_rknn_plugin_debug(...) ::log(nullptr, LOG_LEVEL_DEBUG, __VA_ARGS__);
#define d_rknn_plugin_info(...) ::log(nullptr, LOG_LEVEL_INFO, __VA_ARGS__);
#define d_rknn_plugin_warn(...) ::log(nullptr, LOG_LEVEL_WARN, __VA_ARGS__);
#define d_rknn_plugin_error(...) ::log(nullptr, LOG_LEVEL_ERROR, __VA_ARGS__);
