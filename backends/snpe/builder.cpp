#include "builder.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "support/scratch_file.h"

namespace inferry::snpe {
namespace {

/// The library promises nothing about threads, so only networks that are built run at once.
std::mutex building;

int profile_of(const backends::Options& options, Profile general) {
  // In the order of their numbers.
  const std::vector<std::string> names{
      "balanced", "high_performance", "power_saver",      "system_settings", "sustained_high_performance",
      "burst",    "low_power_saver",  "high_power_saver", "low_balanced",    "extreme_power_saver",
      "default"};
  const std::string name = options.word("profile", names)
                               .value_or(general == Profile::power_saving ? "power_saver"
                                         : general == Profile::throughput ? "sustained_high_performance"
                                                                          : "high_performance");
  return name == "default" ? 0 : static_cast<int>(std::ranges::find(names, name) - names.begin());
}

/// A package stays registered until the process ends.
void add_op_packages(const Api& api, const std::string& list) {
  static std::set<fs::path> registered;
  for (const std::string& file : split(list, ",")) {
    const fs::path path = fs::absolute(file).lexically_normal();
    if (!is_file(path))
      fail_usage("--set snpe.udo: there is no file {}; give the package's libUdoNAMEReg.so", file);
    if (registered.contains(path)) continue;
    if (api.add_op_package(path.c_str()) == 0) api.fail_in(api.add_op_package.name());
    registered.insert(path);
  }
}

}  // namespace

Builder::Builder(const Api& api, const runtime::CompileRequest& request, const backends::Options& options)
    : api_(api),
      profile_(profile_of(options, request.profile)),
      platform_(options.text("platform")),
      bytes_(request.bytes) {
  for (const std::string& name : split(request.device, "+"))
    order_.push_back(std::ranges::find(devices, name, &Device::name)->processor);
  caches_ = options.flag("init_cache", true) && is_for_dsp();
  const std::lock_guard lock(building);
  add_op_packages(api, options.text("udo").value_or(""));
  container_ = api.own(api.delete_container, api.open_container, bytes_.data(), bytes_.size());
}

void Builder::configure(Handle builder, const Outputs& outputs, std::vector<Owned>& kept) const {
  const auto keep = [&](Owned handle) { return kept.emplace_back(std::move(handle)).get(); };
  Handle processors = keep(api_.own(api_.delete_processors, api_.create_processors));
  for (const Processor processor : order_) api_.must(api_.add_processor, processors, processor);
  api_.must(api_.set_processors, builder, processors);
  api_.must(api_.set_user_buffers, builder, 1);
  api_.must(api_.set_profile, builder, profile_);
  api_.must(api_.set_init_cache, builder, caches_ ? 1 : 0);

  if (outputs.names
          .empty()) {  // By itself, SNPE gives only the last layer, and a model would lose its other heads.
    api_.must(api_.set_unconsumed_as_outputs, builder, 1);
  } else {
    api_.must(outputs.kind == Outputs::Kind::layers ? api_.set_output_layers : api_.set_output_tensors,
              builder, keep(api_.list_of(outputs.names)));
  }
  if (!shapes.empty()) {
    Handle map = keep(api_.own(api_.delete_shapes, api_.create_shapes));
    for (const auto& [name, shape] : shapes)
      api_.must(api_.add_shape, map, name.c_str(), keep(api_.shape_of(shape)));
    api_.must(api_.set_input_shapes, builder, map);
  }
  if (platform_) {
    Handle platform = keep(api_.own(api_.delete_platform, api_.create_platform));
    if (api_.set_platform_options(platform, platform_->c_str()) == 0)
      api_.fail_in(api_.set_platform_options.name());
    api_.must(api_.set_platform, builder, platform);
  }
}

Owned Builder::build(const Outputs& outputs) const {
  const std::lock_guard lock(building);
  std::vector<Owned> kept;
  const Owned builder = api_.own(api_.delete_builder, api_.create_builder, container_.get());
  configure(builder.get(), outputs, kept);
  return api_.own(api_.delete_network, api_.build, builder.get());
}

std::string Builder::save() const {
  const backends::ScratchFile file("model.dlc");
  const std::lock_guard lock(building);
  const bool is_saved = caches_ && file.is_usable() &&
                        api_.save_container(container_.get(), file.path().c_str()) == Status::success;
  return is_saved ? file.read() : "";
}

}  // namespace inferry::snpe
