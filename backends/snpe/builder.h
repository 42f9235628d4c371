#pragma once

#include "api.h"
#include "support/options.h"

namespace inferry::snpe {

struct Device {
  const char* name;
  Processor processor;
  const char* description;
};

inline constexpr std::array<Device, 5> devices{{
    {"dsp", Processor::dsp, "Hexagon DSP or HTP"},
    {"aip", Processor::aip, "AI processor"},
    {"gpu", Processor::gpu, "Adreno GPU, float32 with float16 storage"},
    {"gpu-fp16", Processor::gpu_fp16, "Adreno GPU, float16"},
    {"cpu", Processor::cpu, "CPU"},
}};

/// SNPE takes the wanted outputs by the names of tensors or of layers, never both.
struct Outputs {
  enum class Kind { tensors, layers } kind = Kind::tensors;
  std::vector<std::string> names{};  ///< None stands for every tensor that no layer reads.
};

/// An open container, and all that is needed to build a network from it. SNPE cannot copy one.
class Builder {
 public:
  Builder(const Api& api, const runtime::CompileRequest& request, const backends::Options& options);

  /// Whether a DSP comes first, for which quantized buffers and the init cache are made.
  bool is_for_dsp() const { return order_[0] == Processor::dsp || order_[0] == Processor::aip; }

  /// Any thread may call it.
  Owned build(const Outputs& outputs) const;

  /// The container with the init cache of the last build; empty if there is none.
  std::string save() const;

  std::map<std::string, Shape> shapes;  ///< Of the inputs that are to change.

 private:
  void configure(Handle builder, const Outputs& outputs, std::vector<Owned>& kept) const;

  const Api& api_;
  std::vector<Processor> order_;
  int profile_;
  bool caches_;
  std::optional<std::string> platform_;
  std::string bytes_;  // SNPE does not promise to copy them.
  Owned container_;
};

}  // namespace inferry::snpe
