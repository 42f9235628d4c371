#include "pipeline/requests/admission.h"

#include <algorithm>
#include <utility>

#include "core/data/frame.h"
#include "core/error.h"
#include "media/pictures/image.h"
#include "pipeline/requests/picture_size.h"
#include "predict/asked.h"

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
  if (!input.picture.empty()) check_pixels(pixels_in(input.picture), options.max_pixels);
  if (!request.encoded.empty()) check_header(request.encoded, options.max_pixels);
  take_memory(input);
  if (request.encoded.empty()) {
    item.input = std::move(input);
    return;
  }
  item.load = [file = std::move(request.encoded), rest = std::move(input), most = options.max_pixels] {
    Input whole = rest;
    whole.picture = decode_for_request(file);
    check_pixels(pixels_in(whole.picture), most);  // A container's header need not tell the truth.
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
