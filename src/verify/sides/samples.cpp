#include "verify/sides/samples.h"

#include <fcntl.h>

#include <algorithm>

#include "api/model_access.h"
#include "core/data/frame.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "pipeline/stages/model_slot.h"
#include "sources/files/listing.h"
#include "sources/files/readers.h"

namespace inferry::verification {
namespace {

/// As fractions. They differ in place, scale and proportions, and all keep the middle.
constexpr std::array<Box, enough_samples> crop_boxes{{{0, 0, 1, 1},
                                                      {0, 0, 0.8F, 0.95F},
                                                      {0.05F, 0.2F, 1, 1},
                                                      {0.2F, 0.05F, 1, 1},
                                                      {0, 0, 0.95F, 0.8F},
                                                      {0.08F, 0.08F, 0.92F, 0.92F},
                                                      {0.14F, 0, 0.86F, 1},
                                                      {0, 0.14F, 1, 0.86F}}};

std::vector<fs::path> files_of(const std::string& source, const pipeline::InputKind& input_kind) {
  if (source.starts_with("list:") && !is_file(source)) return pipeline::files_in_list(source.substr(5));
  if (source == "-" || (source.find("://") != std::string::npos && !pipeline::is_there(source)))
    fail_usage(
        "both sides must see the same inputs, which a stream does not give twice; record it, and give the "
        "file");
  return pipeline::files_named_by(source, input_kind);
}

/// A video's start and size tell it from any other, and it may be too large to read once more.
std::string id_of(const fs::path& path) {
  constexpr std::size_t most = 16 << 20;
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error))
    fail_usage("{}: it is no ordinary file, so it cannot be read twice; record it, and give the file",
               path.string());
  return digest_of(File(path, O_RDONLY).read(most) + std::to_string(fs::file_size(path, error)));
}

std::vector<fs::path> spread_over(const std::vector<fs::path>& files, int limit) {
  std::vector<fs::path> taken;
  for (std::int64_t i = 0; i < std::ssize(files); ++i) {
    if (is_picked(i, std::ssize(files), limit)) taken.push_back(files[i]);
  }
  return taken;
}

/// Renaming files, or adding some, moves the spread. Only then must all be read, to find the saved ones.
std::vector<fs::path> choose_files(std::vector<fs::path> files, int limit,
                                   const std::set<std::string>& saved) {
  const auto is_saved = [&](const fs::path& file) {
    if (!is_file(file)) return false;
    const std::string start = id_of(file) + ":";
    const auto next = saved.lower_bound(start);
    return next != saved.end() && next->starts_with(start);
  };
  std::vector<fs::path> taken = spread_over(files, limit);
  if (saved.empty() || taken.size() == files.size() || std::ranges::all_of(taken, is_saved)) return taken;
  std::erase_if(files, std::not_fn(is_saved));
  return files.empty() ? taken : spread_over(files, limit);
}

void add_file(const fs::path& path, const pipeline::InputKind& input_kind, std::int64_t limit,
              Samples& samples) {
  const std::string id = id_of(path);
  if (pipeline::is_still(path))
    return samples.push_back({path.string(), 0, id + ":0", pipeline::still_item(path)->load});

  const pipeline::SourcePtr source = pipeline::open_file(path, {input_kind});
  const std::int64_t expected = source->expected();
  for (std::int64_t index = 0, taken = 0; taken < limit; ++index) {
    const pipeline::ItemPtr item = source->read();
    if (!item) break;
    if (!is_picked(index, expected, limit)) continue;
    // A decoder has only so many frames to lend.
    Input input = item->input;
    if (!input.picture.empty()) input.picture = copy_frame(input.picture);
    samples.push_back(
        {path.string(), item->frame, fmt::format("{}:{}", id, item->frame), [input] { return input; }});
    ++taken;
  }
}

}  // namespace

std::optional<Rect> Sample::region(Size picture) const {
  if (crop == 0) return std::nullopt;
  const Box& part = crop_boxes.at(crop);
  const auto pixels = [](float fraction, int length) {
    return static_cast<int>(fraction * static_cast<float>(length));
  };
  const int x = pixels(part.x1, picture.width);
  const int y = pixels(part.y1, picture.height);
  return Rect{x, y, std::max(pixels(part.x2, picture.width) - x, 1),
              std::max(pixels(part.y2, picture.height) - y, 1)};
}

Samples read_samples(const std::vector<std::string>& sources, const Model& model, int limit,
                     const std::set<std::string>& saved) {
  const pipeline::InputKind input_kind = pipeline::ModelSlot{detail::ModelAccess::share(model)}.input_kind();
  Samples samples;
  for (const std::string& source : sources) {
    const std::vector<fs::path> files = files_of(source, input_kind);
    const std::vector<fs::path> taken = choose_files(files, limit, saved);
    if (taken.size() < files.size()) {
      log::info("taking {} of the {} files of {}{}", taken.size(), files.size(), source,
                saved.empty() ? "; --max-frames changes that" : ", as the reference was saved");
    }
    for (const fs::path& file : taken)
      add_file(file, input_kind, std::max<std::int64_t>(limit / std::ssize(files), 1), samples);
  }
  if (samples.empty()) fail_usage("there is nothing to compare on; name pictures, a folder or a video");
  return samples;
}

Samples crops_of(const Samples& whole) {
  if (whole.size() >= enough_samples) return {};
  Samples pictures = whole;
  std::erase_if(pictures,
                [](const Sample& sample) { return about(sample.source, sample.load).picture.empty(); });
  std::ranges::sort(pictures, {}, &Sample::id);  // A saved crop is then found under any names.
  Samples added;
  for (std::size_t i = 0; !pictures.empty() && whole.size() + i < enough_samples; ++i) {
    Sample& sample = added.emplace_back(pictures[i % pictures.size()]);
    sample.crop = static_cast<int>(1 + i);
    sample.id += fmt::format("/{}", sample.crop);
  }
  return added;
}

}  // namespace inferry::verification
