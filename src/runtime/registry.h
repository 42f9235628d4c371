#pragma once

#include <string>
#include <vector>

#include "runtime/backend.h"

namespace inferry::runtime {

/// What must be known of a runtime before, or without, loading its module.
struct RuntimeFacts {
  enum class Kind {
    cpu,
    accelerator,      ///< `auto` tries it for ONNX where its libraries are.
    only_when_named,  ///< It takes no ONNX, or computes in less precision than the model has.
  };

  const char* name = "";
  Kind kind = Kind::cpu;
  const char* when_missing = "its backend is gone; install inferry again";
  const char* converted_as = nullptr;  ///< The word for `convert --to`, if it reads only what that makes.
  const char* usual_devices = "";      ///< If its bare name stands for several, those in order.
  bool is_last_resort = false;         ///< Its device "cpu" follows whatever was asked for.
  bool has_own_plugins = false;        ///< `-p` may name libraries that were written for it.
};

RuntimeFacts facts_of(const std::string& runtime);

/// Every runtime that inferry knows or finds a module for, in the order that "auto" tries them.
std::vector<std::string> runtime_names();

/// Whether "auto" tries the runtime for a model in that format.
bool is_automatic_for(const std::string& runtime, Format format);

/// Loads the runtime's module on first use. Throws, each time, with the reason why it cannot be used.
Backend& backend_for(const std::string& runtime);

/// Those of the form "runtime.key", as "key".
Settings settings_of(const std::string& runtime, const Settings& all);

/// What is left for the plugins.
Settings without_runtime_settings(Settings all);

}  // namespace inferry::runtime
