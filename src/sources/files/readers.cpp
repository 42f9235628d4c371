#include "sources/files/readers.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "core/unicode.h"
#include "media/content.h"
#include "media/module/media.h"
#include "media/npy.h"
#include "media/pictures/image.h"
#include "sources/files/listing.h"

namespace inferry::pipeline {
namespace {

using media::Content;

Input load_still(ByteStream stream) {
  const Content content = media::sniff_content(stream);
  if (content == Content::tensors ||
      (content != Content::image && media::has_tensor_extension(stream.name())))
    return {.tensors = media::read_tensors(std::move(stream))};
  return {.picture = media::read_image(std::move(stream))};
}

class SingleSource : public Source {
 public:
  explicit SingleSource(Input input) : item_(make_item({.input = std::move(input), .still = true})) {}
  ItemPtr read() override { return std::move(item_); }
  std::int64_t expected() const override { return 1; }

 private:
  ItemPtr item_;
};

class VideoSource : public Source {
 public:
  VideoSource(ByteStream stream, const SourceContext& context)
      : is_file_(stream.size().has_value()),
        reader_(media::codecs().read_video(std::move(stream), context.decoding)) {}

  ItemPtr read() override {
    std::optional<Frame> frame = reader_->next();
    return frame ? item_of_frame(std::move(*frame), count_++) : nullptr;
  }
  std::int64_t expected() const override { return reader_->expected_frames(); }
  bool is_recording() const override { return is_file_; }

 private:
  bool is_file_;
  std::unique_ptr<media::VideoReader> reader_;
  std::int64_t count_ = 0;
};

/// Each window ends with a hop of new samples, whose start is its time. Silence fills the first and the last.
class AudioSource : public Source {
 public:
  AudioSource(ByteStream stream, const AudioWindows& windows, const SourceContext& context)
      : is_file_(stream.size().has_value()),
        windows_(windows),
        reader_(media::codecs().read_audio(std::move(stream), windows.sample_rate, context.decoding)),
        overlap_(std::max(windows.window - windows.hop, 0)),
        samples_(overlap_) {}

  ItemPtr read() override {
    const std::size_t span = overlap_ + windows_.hop;
    while (more_ && samples_.size() < span) more_ = reader_->read(samples_);
    if (samples_.size() <= overlap_) return nullptr;
    samples_.resize(std::max(samples_.size(), span));
    const Tensor window = Tensor::allocate({.shape = {windows_.window}});
    std::copy_n(samples_.begin(), windows_.window, window.values<float>().begin());
    samples_.erase(samples_.begin(), samples_.begin() + windows_.hop);
    const double time = static_cast<double>(count_) * windows_.hop / windows_.sample_rate;
    return make_item({.input = {.tensors = {window}, .time = time}, .frame = count_++});
  }
  std::int64_t expected() const override {
    return std::llround(reader_->expected_seconds() * windows_.sample_rate / windows_.hop);
  }
  bool is_recording() const override { return is_file_; }

 private:
  bool is_file_;
  AudioWindows windows_;
  std::unique_ptr<media::AudioReader> reader_;
  std::size_t overlap_;
  std::vector<float> samples_;
  bool more_ = true;
  std::int64_t count_ = 0;
};

/// Lines are passed on as they come and as they are, but for UTF-16, which is read whole and converted.
class Lines {
 public:
  explicit Lines(ByteStream stream) : stream_(std::move(stream)) {
    const std::string_view head = stream_.peek();
    if (is_utf16(head)) {
      whole_ = about(name(), [&] { return to_text(stream_.read_all()); });
    } else if (stream_.size() && head.find('\n') == std::string_view::npos &&
               head.find('\r') != std::string_view::npos) {
      whole_ = with_unix_line_ends(stream_.read_all());
    }
  }

  /// Blank lines are skipped, but counted.
  std::optional<std::string> next() {
    while (std::optional<std::string> line = next_raw()) {
      ++number_;
      if (!trim(without_utf8_mark(*line)).empty()) return line;
    }
    return std::nullopt;
  }
  std::int64_t number() const { return number_; }
  const std::string& name() const { return stream_.name(); }

 private:
  std::optional<std::string> next_raw() {
    if (!whole_) return stream_.read_line();
    if (position_ >= whole_->size()) return std::nullopt;
    const std::size_t end = std::min(whole_->find('\n', position_), whole_->size());
    const std::size_t start = std::exchange(position_, end + 1);
    return whole_->substr(start, end - start);
  }

  ByteStream stream_;
  std::optional<std::string> whole_;
  std::size_t position_ = 0;
  std::int64_t number_ = -1;
};

class TextSource : public Source {
 public:
  explicit TextSource(ByteStream stream) : lines_(std::move(stream)) {}
  ItemPtr read() override {
    const std::optional<std::string> line = lines_.next();
    if (!line) return nullptr;
    Decoded decoded = decode_text(*line);
    // UTF-16 without its mark would pass for UTF-8, but for its zeros.
    if (decoded.is_whole && line->find('\0') == std::string::npos)
      return make_item({.input = {.text = std::move(decoded.text)}, .frame = lines_.number()});
    return make_item({.error = lines_.name() + ": " + encoding_problem(*line, lines_.number() + 1)});
  }

 private:
  Lines lines_;
};

class PipedList : public Source {
 public:
  PipedList(ByteStream stream, const SourceContext& context) : lines_(std::move(stream)), context_(context) {}

  ItemPtr read() override {
    while (true) {
      if (ItemPtr item = read_current()) return item;
      const std::optional<std::string> line = lines_.next();
      if (!line) return nullptr;
      try {
        file_ = listed_path(*line);
      } catch (const Error& error) {
        return make_item(
            {.error = fmt::format("{}:{}: {}", lines_.name(), lines_.number() + 1, error.what())});
      }
      if (is_still(file_)) return still_item(std::exchange(file_, {}));
    }
  }

 private:
  /// One bad file must not end the list.
  ItemPtr read_current() {
    if (file_.empty()) return nullptr;
    ItemPtr item;
    try {
      if (!current_) current_ = open_file(file_, context_);
      item = current_->read();
    } catch (const Error& error) {
      item = make_item({.error = error.what()});
    }
    if (item) item->file = file_;
    if (!item || !item->error.empty()) {
      current_.reset();
      file_.clear();
    }
    return item;
  }

  Lines lines_;
  SourceContext context_;
  std::string file_;
  SourcePtr current_;
};

}  // namespace

bool is_still(const fs::path& path) {
  std::error_code ignored;
  return (media::has_image_extension(path) || media::has_tensor_extension(path)) &&
         !fs::is_fifo(path, ignored);
}

ItemPtr still_item(const fs::path& path) {
  return make_item(
      {.load = [path] { return load_still(ByteStream(path)); }, .file = path.string(), .still = true});
}

SourcePtr open_text(const fs::path& path, const SourceContext& context) {
  return std::make_unique<TextSource>(ByteStream(path, context.stop));
}

SourcePtr open_piped_list(const fs::path& path, const SourceContext& context) {
  return std::make_unique<PipedList>(ByteStream(path, context.stop), context);
}

SourcePtr open_file(const fs::path& path, const SourceContext& context) {
  ByteStream stream(path, context.stop);
  const bool holds_tensors = stream.peek().starts_with("\x93NUMPY") || stream.peek().starts_with("PK\3\4");
  const bool is_media = media::has_image_extension(path) || media::has_video_extension(path) ||
                        media::has_audio_extension(path);
  if (context.input_kind.text && !holds_tensors && !is_media)
    return std::make_unique<TextSource>(std::move(stream));
  if (stream.peek().empty()) {
    fail("{}: it is empty; {}", stream.name(),
         stream.size() ? "copy or download it again" : "check what writes to it");
  }
  switch (media::sniff_content(stream)) {
    case Content::image:
    case Content::tensors: return std::make_unique<SingleSource>(load_still(std::move(stream)));
    case Content::text:
      if (path == "-") return std::make_unique<PipedList>(std::move(stream), context);
      fail("{0}: it is text, not a picture, video or sound; if its lines name files, give it as list:{0}",
           stream.name());
    case Content::stream: break;
  }
  if (context.input_kind.audio)
    return std::make_unique<AudioSource>(std::move(stream), *context.input_kind.audio, context);
  if (media::has_audio_extension(path)) {
    fail("{}: it is sound, and nothing says how the model takes that; give --sample-rate and --window",
         stream.name());
  }
  return std::make_unique<VideoSource>(std::move(stream), context);
}

}  // namespace inferry::pipeline
