#pragma once

#include <string>
#include <vector>

#include "runtime/backend.h"

namespace inferry::runtime {

/// What must be known of a runtime before, or without, loading its module: backends/NAME/facts.inc.
struct RuntimeFacts {
  enum class Kind {
    cpu,
    accelerator,      ///< `auto` tries it for ONNX where its libraries are.
    only_when_named,  ///< It takes no ONNX, or computes in less precision than the model has.
  };

  const char* name = "";
  int rank = 0;  ///< `auto` tries the lowest first.
  Kind kind = Kind::cpu;
  bool reads_onnx = true;
  std::optional<Format> own_format{};
  const char* converted_as = nullptr;  ///< The word for `convert --to`, if it reads only what that makes.
  const char* provider = nullptr;      ///< How its name begins in the ONNX files that it has precompiled.
  const char* usual_devices = "";      ///< If its bare name stands for several, those in order.
  bool is_last_resort = false;         ///< Its device "cpu" follows whatever was asked for.
  bool is_reference = false;           ///< Its CPU defines ONNX's results, and runs what a provider leaves.
  bool is_partial = false;             ///< It lacks many ops, so `auto` passes over it without a word.
  bool is_first_guess = false;         ///< Until the CPU runtimes are timed, it leads them for convolutions.
  const char* when_missing = "its backend is gone; install inferry again";
  const char* wheel_cure = nullptr;  ///< If its module is linked to a library that a wheel of its maker has.

  bool reads(Format format) const { return format == Format::onnx ? reads_onnx : format == own_format; }
};

/// "openvino" of "openvino:cpu".
inline std::string runtime_of(const std::string& target) { return target.substr(0, target.find(':')); }

RuntimeFacts facts_of(const std::string& runtime);
std::string reference_runtime();

/// Every runtime that inferry knows or finds a module for, in the order that "auto" tries them.
std::vector<std::string> runtime_names();

/// Whether "auto" tries the runtime for a model in that format.
bool is_automatic_for(const std::string& runtime, Format format);

/// Loads the runtime's module on first use. Throws, each time, with the reason why it cannot be used.
Backend& backend_for(const std::string& runtime);

/// It changes when the runtime's module is installed anew.
std::string stamp_of(const std::string& runtime);

/// Those of the form "runtime.key", as "key".
Settings settings_of(const std::string& runtime, const Settings& all);

/// What is left for the plugins.
Settings without_runtime_settings(Settings all);

}  // namespace inferry::runtime
