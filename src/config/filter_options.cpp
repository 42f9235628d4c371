#include "config/option_rows.h"

namespace inferry::values {
namespace {

void set_motion_masks(const Setting& setting, SourceOptions& options) {
  SourceOptions read;
  set_regions(setting, read);
  options.motion_masks = std::move(read.more_rois);
  if (!read.roi.empty()) options.motion_masks.insert(options.motion_masks.begin(), std::move(read.roi));
}

std::optional<Size> tile_size(const Setting& setting) {
  if (setting.kind == Setting::Kind::scalar) {
    const std::string given = lower(word(setting));
    if (given == "auto" || given == "true") return Size{};
    if (given == "off" || given == "false") return std::nullopt;
  }
  if (factors(setting).empty() || factors(setting)[0] == 0)
    setting.expect("auto, off or WIDTHxHEIGHT, such as 640x640");
  return picture_size(setting);
}

/// An empty text, as an unset variable of a shell leaves, must not pass for "hide nothing".
std::vector<std::string> hidden_classes(const Setting& setting) {
  std::vector<std::string> classes = names(setting);
  if (classes.empty() && setting.kind == Setting::Kind::scalar)
    setting.expect("the classes to hide, such as person");
  return classes;
}

}  // namespace

std::vector<OptionRow> filter_options() {
  using enum Option::Type;
  using Source = SourceOptions;
  constexpr Option::Group group{Option::Level::run, "What the model sees"};
  constexpr Option::Group privacy{Option::Level::run, "Privacy"};
  // clang-format off
  return {
    row<&Source::motion, flag>({group, "motion", "", "Skip the model while nothing moves, and repeat its result"}),
    /// 0 is never. With tracks, the model looks at least twice within `gone_after`, which is every 1.35
    /// seconds by default, but never more often than every 0.5 for that reason.
    row<&Source::motion_recheck, seconds>({group, "motion_recheck", "SECONDS",
        "When the model looks in any case; default 3"}),
    /// It is written as `roi` is. In C++, `motion_masks`.
    row<set_motion_masks>({group, "motion_mask", "X,Y,X,Y,...",
        "Ignore movement in this rectangle or polygon, in fractions; repeatable", regions}),
    /// `auto` takes the model's input size, or as much more as keeps to 32 tiles. It makes none if the
    /// picture is at most a quarter larger than the input. With a size of your own, a picture that would take
    /// over 256 tiles fails. The default is `off`. In C++, a size of 0 is `auto`.
    row<&Source::tile, tile_size>({group, "tile", "auto|WxH",
        "Also run the model on overlapping tiles of so many pixels"}),
    /// From 0.05 to 0.5 of their side.
    row<&Source::tile_overlap, fraction>({group, "tile_overlap", "FRACTION",
        "The least that neighbouring tiles share; default 0.2"}),
    /// A detector then sees the regions in more detail. Results stay in pixels of the whole picture, and
    /// tiles cover the rectangle. Its edge cuts objects, so leave some room.
    row<&Source::crop_to_roi, flag>({group, "crop_to_roi", "",
        "Show the model only the rectangle around the regions"}),
    /// By name or number. A class that no model of the source has is an error. Numbers are those of the
    /// source's own models, and not of a cascade's later ones. A plugin's classes need `labels`, or their
    /// numbers.
    row<&Source::blur, hidden_classes>({privacy, "blur", "LIST",
        "Hide these classes in every picture that leaves inferry", list}),
  };
  // clang-format on
}

}  // namespace inferry::values
