// The creators, and the two ways to a plugin through them.
#include <dlfcn.h>

#include "plugins.h"

namespace inferry::simulator::trt {
namespace {

class Registry final : public nv::IPluginRegistry {
 public:
  bool registerCreator(nv::IPluginCreatorInterface& creator, const char* name_space) override {
    auto& one = static_cast<nv::IPluginCreatorV3One&>(creator);
    require(std::string_view(name_space) == one.getPluginNamespace(), "a creator tells its own namespace");
    if (enter(__func__) || find(one.getPluginName(), one.getPluginVersion(), name_space) != nullptr)
      return false;
    creators_.push_back(&creator);
    return true;
  }

  nv::IPluginCreatorInterface* const* getAllCreators(std::int32_t* count) override {
    *count = static_cast<std::int32_t>(creators_.size());
    return creators_.data();
  }

  void* loadLibrary(const char* path) override {
    void* library = enter(__func__) ? nullptr : dlopen(path, RTLD_NOW);
    if (library == nullptr || dlsym(library, "setLoggerFinder") == nullptr) return nullptr;
    using List = nv::IPluginCreatorInterface* const* (*)(std::int32_t&);
    std::int32_t count = 0;
    nv::IPluginCreatorInterface* const* listed = reinterpret_cast<List>(dlsym(library, "getCreators"))(count);
    creators_.insert(creators_.end(), listed, listed + count);
    return library;
  }

  nv::IPluginCreatorV3One* find(std::string_view name, std::string_view its_version,
                                std::string_view name_space) const {
    for (nv::IPluginCreatorInterface* any : creators_) {
      auto* one = static_cast<nv::IPluginCreatorV3One*>(any);
      if (one->getPluginName() == name && one->getPluginVersion() == its_version &&
          one->getPluginNamespace() == name_space)
        return one;
    }
    return nullptr;
  }

 private:
  std::vector<nv::IPluginCreatorInterface*> creators_;
};

Registry& registry = *new Registry;

struct Field {
  std::string name;
  std::string bytes;
};

/// The fields are only lent, and the first object is not the one that is kept.
Plugin create(nv::IPluginCreatorV3One& creator, const Node& node, std::vector<Field> lent,
              nv::TensorRTPhase phase) {
  const auto type =
      phase == nv::TensorRTPhase::kBUILD ? nv::PluginFieldType::kCHAR : nv::PluginFieldType::kUNKNOWN;
  std::vector<nv::PluginField> fields;
  for (const Field& field : lent)
    fields.push_back(
        {field.name.c_str(), field.bytes.data(), type, static_cast<std::int32_t>(field.bytes.size())});
  const nv::PluginFieldCollection collection{static_cast<std::int32_t>(fields.size()), fields.data()};
  const Plugin made(creator.createPlugin(node.name().c_str(), &collection, phase));
  for (Field& field : lent) std::ranges::fill(field.bytes, '?');
  Plugin kept(made ? made->clone() : nullptr);
  if (!kept) fail("the plugin {} could not be made", node.op_type());
  return kept;
}

}  // namespace

Plugin parse_plugin(const Node& node) {
  nv::IPluginCreatorV3One* creator =
      registry.find(node.op_type(), "1", version() >= 101000 ? node.domain() : "");
  if (creator == nullptr) return nullptr;
  std::vector<Field> fields;
  const nv::PluginFieldCollection& listed = *creator->getFieldNames();
  for (const nv::PluginField& field : std::span(listed.fields, listed.nbFields)) {
    if (const auto* attribute = attribute_of(node, field.name))
      fields.push_back({field.name, attribute->s() + '\0'});
  }
  return create(*creator, node, std::move(fields), nv::TensorRTPhase::kBUILD);
}

Plugin load_plugin(const Node& node) {
  const auto& identity = attribute_of(node, "identity")->strings();
  nv::IPluginCreatorV3One* creator = registry.find(identity[0], identity[1], identity[2]);
  if (creator == nullptr) fail("the plugin {} is not registered", identity[0]);
  std::vector<Field> fields;
  const auto& stored = attribute_of(node, "fields")->strings();
  for (int i = 0; i < stored.size(); i += 2) fields.push_back({stored[i], stored[i + 1]});
  return create(*creator, node, std::move(fields), nv::TensorRTPhase::kRUNTIME);
}

SIMULATED nv::IPluginRegistry* getPluginRegistry() { return enter(__func__) ? nullptr : &registry; }
SIMULATED bool initLibNvInferPlugins(void* /*logger*/, const char* /*name_space*/) {
  return !enter(__func__);
}

}  // namespace inferry::simulator::trt
