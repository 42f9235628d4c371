#include "pipeline/outputs/result_bytes.h"

namespace inferry::pipeline {
namespace {

std::size_t bytes_of_runs(const Mask& mask) { return sizeof(std::uint32_t) * mask.runs.size(); }

/// For a result, or for a crop of a cascade, like the next.
template <class Findings>
std::size_t bytes_within(const Findings& found) {
  std::size_t bytes =
      found.custom.size() + sizeof(float) * found.embedding.size() + (found.text ? found.text->size() : 0);
  if (found.map && found.map->values.data != nullptr) bytes += found.map->values.byte_size();
  for (const Tensor& tensor : found.outputs) bytes += tensor.byte_size();
  for (const Segment& segment : found.segments) bytes += sizeof(segment) + bytes_of_runs(segment.mask);
  for (const Detection& object : found.detections) {
    bytes += sizeof(object) + (object.mask ? bytes_of_runs(*object.mask) : 0);
    for (const Detection::Crop& crop : object.then) bytes += sizeof(crop) + bytes_within(crop);
  }
  return bytes;
}

template <class Findings>
void drop_pixels_within(Findings& found) {
  if (found.map) {
    found.map->values.data = nullptr;
    found.map->values.owner.reset();
  }
  for (Detection& object : found.detections) {
    for (Detection::Crop& crop : object.then) drop_pixels_within(crop);
  }
}

}  // namespace

std::size_t bytes_of_findings(const Result& result) { return bytes_within(result); }

void drop_map_pixels(Result& result) { drop_pixels_within(result); }

}  // namespace inferry::pipeline
