#include "uploader.h"

#include <algorithm>

#include "core/data/frame.h"

namespace inferry::tensorrt {

Frame UploadedPixels::download() const { return copy_frame(staged); }

std::shared_ptr<UploadedPixels::Memory> Uploader::idle_memory() {
  for (const auto& memory : pool_) {
    if (memory.use_count() > 1) continue;
    memory->arrival.wait();  // Its last picture may never have been read.
    return memory;
  }
  return pool_.emplace_back(std::make_shared<UploadedPixels::Memory>());
}

Frame Uploader::upload(const Frame& picture, std::int64_t& copied_bytes) {
  const auto formats = plane_formats(picture.format);
  const auto row_size = [&](const PlaneFormat& plane) {
    return std::ptrdiff_t{plane.width(picture.size)} * plane.channels;
  };
  std::ptrdiff_t size = 0;
  for (const PlaneFormat& plane : formats) size += row_size(plane) * plane.height(picture.size);

  const auto pixels = std::make_shared<UploadedPixels>();
  pixels->gpu = gpu_;
  pixels->memory = idle_memory();
  auto* const staging = reinterpret_cast<std::uint8_t*>(pixels->memory->staging.reserve(size));
  std::byte* const device = pixels->memory->device.reserve(size);
  pixels->staged = {.format = picture.format, .size = picture.size};
  std::ptrdiff_t offset = 0;
  for (std::size_t i = 0; i < formats.size() && formats[i].channels > 0; ++i) {
    const std::ptrdiff_t row = row_size(formats[i]);
    pixels->staged.planes[i] = {staging + offset, row};
    pixels->planes[i] = {cuda::address_of(device + offset), row};
    for (int y = 0; y < formats[i].height(picture.size); ++y, offset += row)
      std::copy_n(picture.planes[i].data + y * picture.planes[i].stride, row, staging + offset);
  }
  copied_bytes += size;
  try {
    cuda::copy(device, staging, size, stream_.get());
    pixels->memory->arrival.record(stream_.get());
  } catch (...) {
    stream_.drain();  // No event stands for this copy.
    throw;
  }

  Frame uploaded = picture;
  uploaded.planes = {};
  uploaded.owner.reset();
  uploaded.memory = MemoryKind::cuda;
  uploaded.device = pixels;
  return uploaded;
}

}  // namespace inferry::tensorrt
