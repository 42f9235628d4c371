#include "core/error.h"
#include "network.h"

namespace inferry::rknn {
namespace {

class Backend : public runtime::Backend {
 public:
  explicit Backend(const runtime::Host& host) : api_{.log = host.log}, version_(api_.version()) {
    try {
      if (!api_.sync_memory) fail("librknnrt.so is older than 1.6");
      rga_.emplace();
    } catch (const Error& error) {
      without_rga_ = error.what();
    }
  }

  std::string version() const override { return version_.empty() ? "unknown" : version_; }
  runtime::Capabilities capabilities(const std::string& /*device*/) const override {
    return {.reads_frames_in = rga_ ? MemoryKind::dma_buf : MemoryKind::host,
            .other_transfers = {{"outputs", "float"}, {"zero_copy", "false"}}};
  }

  std::vector<std::string> device_names() const override {
    std::vector<std::string> names{"npu"};
    for (int core = 0; board_.cores() > 1 && core < board_.cores(); ++core)
      names.push_back(fmt::format("npu{}", core));
    return names;
  }

  DeviceStatus device(const std::string& name) const override {
    if (std::ranges::count(device_names(), name) == 0) return no_such_device(name);
    // A container may hide what the runtime can still reach, so only a board that shows itself is judged.
    if (board_.is_seen && !board_.driver_problem.empty())
      return {.name = name, .problem = board_.driver_problem};
    if (board_.chip.empty())
      return {.name = name,
              .description = "NPU of an unknown chip, which INFERRY_RKNN_CHIP can name",
              .usable = true};
    const std::string part = name == "npu"
                                 ? fmt::format("{} core{}", board_.cores(), board_.cores() > 1 ? "s" : "")
                                 : "core " + name.substr(3);
    const std::string rga = rga_ ? "with RGA" : fmt::format("without RGA ({})", without_rga_);
    return {
        .name = name, .description = fmt::format("{} NPU, {}, {}", board_.chip, part, rga), .usable = true};
  }

  std::unique_ptr<runtime::Executable> compile(const runtime::CompileRequest& request) override {
    return std::make_unique<Network>(api_, board_, rga_ ? &*rga_ : nullptr, request);
  }

 private:
  Api api_;
  std::string version_;
  std::optional<Rga> rga_;
  std::string without_rga_;
  Board board_ = Board::detect();
};

}  // namespace
}  // namespace inferry::rknn

INFERRY_BACKEND(rknn)
