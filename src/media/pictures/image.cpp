#include "media/pictures/image.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/error.h"
#include "io/bytes.h"
#include "media/module/media.h"
#include "media/notice.h"
#include "media/pictures/jpeg.h"
#include "media/pictures/jpeg_tiff.h"
#include "media/pictures/picture_format.h"
#include "media/pictures/picture_tags.h"
#include "media/pictures/tiff.h"

namespace inferry::media {
namespace {

constexpr std::size_t max_file_bytes = 2'000'000'000;  // FFmpeg counts them in an int.

/// The others are containers, or have no mark to be known by.
bool is_one_packet(std::optional<PictureFormat> format, const fs::path& name) {
  return format ? format != PictureFormat::gif && format != PictureFormat::heif
                : extension_of(name) == ".tga";
}

std::string read_whole(ByteStream& stream) {
  if (stream.is_longer_than(max_file_bytes))
    fail("it is over {} MB, the limit for a picture's file; scale it down or tile it",
         max_file_bytes / 1'000'000);
  return stream.read_all();
}

bool has_further_pages(std::string_view file) {
  const std::optional<PictureFormat> format = picture_format_of(file);
  if (format == PictureFormat::tiff) return TiffTags(file).has_further_pages();
  return format == PictureFormat::png &&
         number_at(find_part(png_chunks(file), "acTL").value_or(""), 0, 4, ByteOrder::big) > 1;
}

void announce_further_pages(std::string_view source, std::string_view file) {
  static Notice notice(LogLevel::warning);
  if (notice.is_due() && has_further_pages(file))
    notice.announce(source, "only the first of its pictures is read; save each as a file of its own");
}

Frame read_file_of_one_packet(ByteStream& stream, std::optional<PictureFormat> format) {
  std::string file = read_whole(stream);
  std::optional<Frame> frame;
  if (format == PictureFormat::jpeg) frame = decode_jpeg(file);
  if (format == PictureFormat::tiff) frame = decode_jpeg_tiff(file);
  if (!frame) frame = codecs().decode_image(file, format, stream.name());
  announce_further_pages(stream.name(), file);
  frame->orientation = tagged_orientation(file).value_or(Orientation::upright);
  return *frame;
}

Frame read_container(ByteStream stream, std::optional<PictureFormat> format) {
  constexpr std::size_t most_description_bytes = std::size_t{4} << 20U;
  if (format == PictureFormat::heif) stream.peek_further(most_description_bytes);
  check_picture_kind(stream.peek());
  const std::optional<Orientation> orientation = tagged_orientation(stream.peek());
  const std::unique_ptr<VideoReader> reader = codecs().read_video(std::move(stream), {});
  std::optional<Frame> frame = reader->next();
  if (!frame) fail("it holds no picture; copy it again");
  if (format != PictureFormat::gif && reader->next())
    fail("it is a video, not a picture; give it to a run, under a name such as .mp4");
  frame->orientation = orientation.value_or(frame->orientation);
  return *frame;
}

}  // namespace

Frame read_image(ByteStream stream) {
  if (stream.peek().size() < magic_size) stream.peek_further(magic_size);
  const std::optional<PictureFormat> format = picture_format_of(stream.peek());
  try {
    return is_one_packet(format, stream.name()) ? read_file_of_one_packet(stream, format)
                                                : read_container(std::move(stream), format);
  } catch (const std::bad_alloc&) {
    fail("there is not enough memory to decode it; scale it down or tile it");
  }
}

Frame read_picture(std::string_view file) {
  const int descriptor = memfd_create("picture", MFD_CLOEXEC);
  if (descriptor < 0) fail("there is no room for it: {}", std::generic_category().message(errno));
  const std::unique_ptr<const int, void (*)(const int*)> owner(&descriptor,
                                                               [](const int* each) { close(*each); });
  File(descriptor, "its copy in memory").write(file);
  return read_image(ByteStream(fmt::format("/proc/self/fd/{}", descriptor)));
}

bool can_write_image(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

std::string encode_image(const fs::path& name, const Frame& rgb) {
  if (!can_write_image(name)) fail_usage("pictures are saved as .jpg or .png; use one of those names");
  return extension_of(name) == ".png" ? codecs().encode_png(rgb) : encode_jpeg(rgb);
}

void write_image(const fs::path& path, const Frame& rgb) {
  about(path.string(), [&] { write_file(path, encode_image(path, rgb)); });
}

}  // namespace inferry::media

namespace inferry {

Frame Frame::read(const std::filesystem::path& file) {
  return about(file.string(), [&] { return media::read_image(ByteStream(file)); });
}

}  // namespace inferry
