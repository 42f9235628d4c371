// A request gets a new decoder and never a new plan, so no value that a caller sends costs a compile. Its
// worker answers it, and a supervisor thread times it out, so no sink holds up a reply.
#include "pipeline/requests/admission.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/data/frame.h"
#include "core/error.h"
#include "media/pictures/image.h"
#include "pipeline/requests/picture_size.h"
#include "predict/asked.h"
#include "predict/loaded_model.h"

namespace inferry::pipeline {
namespace {

double pixels_in(const Frame& picture) {
  return static_cast<double>(picture.size.width) * picture.size.height;
}

void check_pixels(double pixels, std::int64_t most) {
  if (pixels <= static_cast<double>(most)) return;
  throw TooLarge(
      fmt::format("the picture has {:.0f} pixels, and max_pixels is {}; scale it down", pixels, most));
}

void check_header(std::string_view file, std::int64_t most_pixels) {
  const std::optional<double> pixels = pixels_claimed_by(file);
  if (!pixels) fail_usage("it is no picture; send a JPEG, PNG, WebP, BMP, TIFF, GIF, PNM or AVIF file");
  if (*pixels == 0) fail_usage("the picture's header is truncated or damaged; save it again");
  check_pixels(*pixels, most_pixels);
}

bool keeps_own_size(const ModelSlot& slot) {
  constexpr Size vast{30'000, 30'000};
  const predict::Plan& plan = slot.model->plan();
  return predict::picture_port(plan.ports) != nullptr && !plan.task.prepares &&
         plan.size_for(vast).height > vast.height / 2;
}

/// Where a model takes each picture at its own size, its memory grows with that, many times over.
void check_input_size(const Frame& picture, const ModelSlot& slot, std::int64_t max_body) {
  constexpr double bytes_a_pixel = 3 * sizeof(float);
  const double pixels = pixels_in(picture);
  const double most = std::floor(static_cast<double>(max_body) / bytes_a_pixel);
  if (pixels <= most || !keeps_own_size(slot)) return;
  throw TooLarge(fmt::format(
      "this model takes a picture at its own size, and max_body leaves room for {:.0f} pixels, not {:.0f}; "
      "scale it down, or raise --max-body",
      most, pixels));
}

Frame decode_for_request(std::string_view file) {
  try {
    return media::read_picture(file);
  } catch (const DiskError&) {
    throw;
  } catch (const Error& error) {
    fail_usage("the picture cannot be read: {}", error.what());
  }
}

void fill_item(Item& item, Request& request, const PipelineOptions& options, const ModelForms& models) {
  item.model = models.place_of(request.model);
  if (!(request.timeout >= 0)) fail_usage("a request's timeout cannot be negative; use 0 for the pipeline's");
  predict::check_asked(request.recipe);
  OpenRequest& open = *item.request;
  open.slot = models.own(item.model);
  open.recipe = std::move(request.recipe);
  open.timeout = request.timeout > 0 ? request.timeout : options.request_timeout;
  open.deadline = Clock::now() + to_duration(open.timeout);

  Input& input = request.input;
  if (request.encoded.empty() && input.picture.empty() && input.tensors.empty() && !input.text)
    fail_usage("the request is empty; give it a picture, tensors or a text");
  if (!request.encoded.empty() && !input.picture.empty())
    fail_usage("the request has two pictures; give `encoded` or `input.picture`");
  const auto check_picture = [slot = open.slot, max_pixels = options.max_pixels,
                              max_body = options.max_body](const Frame& picture) {
    check_pixels(pixels_in(picture), max_pixels);
    check_input_size(picture, *slot, max_body);
  };
  if (!input.picture.empty()) check_picture(input.picture);
  if (!request.encoded.empty()) check_header(request.encoded, options.max_pixels);
  take_memory(input);
  if (request.encoded.empty()) {
    item.input = std::move(input);
    return;
  }
  item.load = [file = std::move(request.encoded), rest = std::move(input), check_picture] {
    Input whole = rest;
    whole.picture = decode_for_request(file);
    check_picture(whole.picture);  // A container's header need not tell the truth.
    return whole;
  };
}

}  // namespace

PipelineOptions with_request_limits(PipelineOptions options) {
  if (!(options.max_requests >= 0 && options.request_timeout >= 0 && options.max_pixels >= 0))
    fail_usage("max_requests, request_timeout and max_pixels cannot be negative");
  const PipelineOptions usual;
  if (options.max_requests == 0) options.max_requests = usual.max_requests;
  if (options.request_timeout == 0) options.request_timeout = usual.request_timeout;
  if (options.max_pixels == 0) options.max_pixels = usual.max_pixels;
  return options;
}

void take_memory(Input& input) {
  // A pointer that owns nothing may be null and still have a deleter, so the count tells.
  if (!input.picture.empty() && !input.picture.device && input.picture.owner.use_count() == 0)
    input.picture = copy_frame(input.picture);
  for (Tensor& tensor : input.tensors) {
    if (tensor.owner.use_count() == 0) tensor = tensor.clone();
  }
}

std::weak_ptr<const OpenRequest> admit(Request request, OnReply on_reply, const PipelineOptions& options,
                                       const ModelForms& models, Scheduler& scheduler) {
  ItemPtr item =
      make_item({.still = true, .request = std::make_shared<OpenRequest>(OpenRequest{std::move(on_reply)})});
  std::weak_ptr<const OpenRequest> open = item->request;
  auto fate = &RequestStats::invalid;
  try {
    fill_item(*item, request, options, models);
  } catch (const UsageError&) {
    item->failure = std::current_exception();
  } catch (const std::exception& error) {
    item->failure = std::make_exception_ptr(Error(error.what()));
    fate = &RequestStats::failed;
  }
  item->failure ? scheduler.reject(std::move(item), fate) : scheduler.submit(std::move(item));
  return open;
}

}  // namespace inferry::pipeline
