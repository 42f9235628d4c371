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
    row<&Source::motion_recheck, seconds>({group, "motion_recheck", "SECONDS",
        "When the model looks in any case; default 3"}),
    row<set_motion_masks>({group, "motion_mask", "X,Y,X,Y,...",
        "Ignore movement in this rectangle or polygon, in fractions; repeatable", regions}),
    row<&Source::tile, tile_size>({group, "tile", "auto|WxH",
        "Also run the model on overlapping tiles of so many pixels"}),
    row<&Source::tile_overlap, fraction>({group, "tile_overlap", "FRACTION",
        "The least that neighbouring tiles share; default 0.2"}),
    row<&Source::crop_to_roi, flag>({group, "crop_to_roi", "",
        "Show the model only the rectangle around the regions"}),
    row<&Source::blur, hidden_classes>({privacy, "blur", "LIST",
        "Hide these classes in every picture that leaves inferry", list}),
  };
  // clang-format on
}

}  // namespace inferry::values
