#include "io/plugins/plugin_host.h"

#include <utility>

#include "core/data/frame.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace inferry {

static_assert(INFERRY_BOOL == static_cast<int>(DataType::boolean) &&
              INFERRY_NHWC == static_cast<int>(Layout::nhwc) &&
              INFERRY_I444 == static_cast<int>(PixelFormat::i444) &&
              INFERRY_BT2020 == static_cast<int>(ColorMatrix::bt2020) &&
              INFERRY_LOG_ERROR == static_cast<int>(LogLevel::error));

PluginHost::PluginHost(std::shared_ptr<const Plugin> owner, ModelView model, unsigned instance,
                       const std::atomic<bool>* stop)
    : inferry_host{},
      owner_(std::move(owner)),
      model_(std::move(model)),
      stop_(stop),
      inputs_(to_c<TensorInfo>(model_.inputs)),
      outputs_(to_c<TensorInfo>(model_.outputs)) {
  struct_size = sizeof(inferry_host);
  index = instance;
  plugin = owner_->entry();
  runtime = model_.runtime.c_str();
  inputs = inputs_.data();
  input_count = inputs_.size();
  outputs = outputs_.data();
  output_count = outputs_.size();

  log = [](const inferry_host* host, int level, const char* text) {
    const auto known = static_cast<LogLevel>(std::clamp<int>(level, INFERRY_LOG_DEBUG, INFERRY_LOG_ERROR));
    if (text != nullptr) log::write(known, host->plugin->name, text);
  };
  option = [](const inferry_host* host, const char* name) {
    return name == nullptr ? nullptr : of(host).owner_->option(name);
  };
  fail = [](const inferry_host* host, const char* message) -> int {
    of(host).message_ = message == nullptr ? "" : message;
    return INFERRY_FAILED;
  };
  stopping = [](const inferry_host* host) { return of(host).stop_ != nullptr && *of(host).stop_ ? 1 : 0; };

  static constexpr const char* misuse =
      "only a task's preprocess may ask for buffers, and only its decode add results";
  input_buffer = [](const inferry_host* host, std::size_t, const std::int64_t*,
                    std::size_t) -> const inferry_tensor* {
    of(host).reject(misuse);
    return nullptr;
  };
  add_detection = [](const inferry_host* host, const inferry_detection*) { of(host).reject(misuse); };
  add_class = [](const inferry_host* host, const inferry_class*) { of(host).reject(misuse); };
  set_json = [](const inferry_host* host, const char*) { of(host).reject(misuse); };
  add_keypoints = [](const inferry_host* host, const inferry_keypoint*, std::size_t) {
    of(host).reject(misuse);
  };
  add_mask = [](const inferry_host* host, const inferry_mask*) { of(host).reject(misuse); };
}

void PluginHost::reject(std::string reason) const {
  if (rejection_.empty()) rejection_ = std::move(reason);
}

void PluginHost::check(int status, std::string_view callback) {
  std::string reason = std::exchange(message_, {});
  if (status == INFERRY_OK && rejection_.empty()) return;
  if (!rejection_.empty()) reason = std::exchange(rejection_, {});
  if (reason.empty()) reason = fmt::format("it returned {} and gave no reason", status);
  inferry::fail("plugin {}: {} failed: {}", owner_->name(), callback, one_line(reason));
}

inferry_tensor to_c(const TensorInfo& info) {
  return {.name = info.name.c_str(),
          .type = static_cast<int>(info.type),
          .layout = static_cast<int>(info.layout),
          .rank = info.shape.size(),
          .shape = info.shape.data(),
          .data = nullptr,
          .size = 0,
          .scale = info.quantization ? info.quantization->scale : 0,
          .zero_point = info.quantization ? info.quantization->zero_point : 0};
}

inferry_tensor to_c(const Tensor& dense) {
  inferry_tensor tensor = to_c(static_cast<const TensorInfo&>(dense));
  tensor.data = dense.data;
  tensor.size = dense.byte_size();
  return tensor;
}

Tensor from_c(const inferry_tensor& tensor) {
  constexpr std::size_t most_axes = 32;
  if (tensor.type < INFERRY_FLOAT32 || tensor.type > INFERRY_BOOL)
    fail("a tensor has the unknown type {}", tensor.type);
  if (tensor.rank > most_axes || (tensor.rank > 0 && tensor.shape == nullptr) || tensor.data == nullptr) {
    fail("a tensor needs its rank, shape, data and size");
  }
  Tensor wrapped = Tensor::wrap(tensor.data, tensor.size, static_cast<DataType>(tensor.type),
                                {tensor.shape, tensor.shape + tensor.rank});
  if (tensor.name != nullptr) wrapped.name = tensor.name;
  if (tensor.scale > 0) wrapped.quantization = {tensor.scale, tensor.zero_point};
  return wrapped;
}

inferry_picture to_c(const Frame& frame) {
  inferry_picture picture{static_cast<int>(frame.format),
                          frame.size.width,
                          frame.size.height,
                          static_cast<int>(frame.orientation),
                          static_cast<int>(frame.matrix),
                          frame.range == ColorRange::full ? 1 : 0,
                          {},
                          {},
                          frame.pixel_aspect};
  const std::array planes = frame.to_host().planes;  // A frame keeps what it has downloaded.
  for (std::size_t i = 0; i < planes.size(); ++i) {
    picture.planes[i] = planes[i].data;
    picture.strides[i] = planes[i].stride;
  }
  return picture;
}

Frame from_c(const inferry_picture& picture) {
  if (picture.planes[0] == nullptr) return {};
  if (picture.matrix < INFERRY_BT601 || picture.matrix > INFERRY_BT2020)
    fail("{} is not a colour matrix", picture.matrix);
  const bool has_own_planes = picture.planes[1] != nullptr;
  Frame frame = Frame::wrap(static_cast<PixelFormat>(picture.format), picture.planes[0], picture.width,
                            picture.height, has_own_planes ? 0 : picture.strides[0]);
  for (std::size_t i = 0; has_own_planes && i < frame.planes.size(); ++i) {
    frame.planes[i] = {picture.planes[i],
                       picture.strides[i] != 0 ? picture.strides[i] : frame.planes[i].stride};
  }
  if (picture.orientation != 0) frame.orientation = static_cast<Orientation>(picture.orientation);
  if (picture.pixel_aspect != 0) frame.pixel_aspect = picture.pixel_aspect;
  frame.matrix = static_cast<ColorMatrix>(picture.matrix);
  frame.range = picture.full_range != 0 ? ColorRange::full : ColorRange::limited;
  check_frame(frame);
  return frame;
}

void* attached_by(const inferry_plugin* plugin, const std::shared_ptr<void>& attachment) {
  const auto* release = std::get_deleter<PluginRelease>(attachment);
  return release != nullptr && release->plugin == plugin ? attachment.get() : nullptr;
}

}  // namespace inferry
