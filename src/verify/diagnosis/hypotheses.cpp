#include "verify/diagnosis/hypotheses.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "config/recipe_keys.h"
#include "core/text.h"
#include "families/recognition/family.h"
#include "inferry/task.h"

namespace inferry::verification {
namespace {

using Triple = std::array<float, 3>;
using Hypotheses = std::vector<Hypothesis>;

/// Each key as it is typed on the command line.
std::string as_flags(const Recipe& keys) {
  std::vector<std::string> flags;
  for (std::string line : split(keys.to_toml(), "\n")) {
    std::erase_if(line, [](char c) { return c == '"' || c == '[' || c == ']' || c == ' '; });
    std::ranges::replace(line, '=', ' ');
    flags.push_back("--" + line);
  }
  return join(flags, " ");
}

/// A pixel becomes (pixel - mean) / deviation.
struct Normalisation {
  Triple mean;
  Triple deviation;

  static Normalisation of(const Recipe& recipe) { return {recipe.mean.value(), recipe.std.value()}; }
  Recipe keys() const { return {.mean = mean, .std = deviation}; }
  bool operator==(const Normalisation&) const = default;

  /// This, and `next` applied to its result.
  Normalisation then(const Normalisation& next) const {
    Normalisation both{};
    for (std::size_t i = 0; i < 3; ++i) {
      both.mean[i] = mean[i] + next.mean[i] * deviation[i];
      both.deviation[i] = deviation[i] * next.deviation[i];
    }
    return both;
  }

  std::string range() const {
    return fmt::format("{:.3g} to {:.3g}", (0 - mean[0]) / deviation[0] + 0.0F,
                       (255 - mean[0]) / deviation[0]);
  }
};

constexpr Normalisation plain{{0, 0, 0}, {1, 1, 1}};
constexpr Normalisation unit{{0, 0, 0}, {255, 255, 255}};
constexpr Normalisation times_255{{0, 0, 0}, {1 / 255.0F, 1 / 255.0F, 1 / 255.0F}};
constexpr Normalisation symmetric{{127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}};
const Normalisation imagenet = Normalisation::of(families::imagenet_range());

/// A normalisation's cause, and the same in words.
struct Fault {
  const char* cause;
  const char* words;
};

constexpr Fault missing{"missing_normalisation", "is missing"};
constexpr Fault doubled{"doubled_normalisation", "is applied twice"};
constexpr Fault wrong{"wrong_normalisation", "is not the model's"};

/// The fault of a model that gets `given` and needs `needed`, where the reference gets `right`.
Fault fault_of(const Normalisation& given, const Normalisation& needed, const Normalisation& right) {
  const float ratio = needed.deviation[0] / given.deviation[0];
  if (ratio > 20 || (given == unit && ratio > 0.05F)) return missing;
  // Where the target's recipe merely differs from the reference's, nothing was applied twice.
  return ratio < 0.05F || (needed == unit && needed != right) ? doubled : wrong;
}

void add_normalisations(const Recipe& now, const Recipe& reference, Hypotheses& all) {
  const Normalisation given = Normalisation::of(now);
  const Normalisation right = Normalisation::of(reference);
  std::vector<Normalisation> tried{given};
  for (const Normalisation& needed : {right, plain, unit, imagenet, symmetric, right.then(right),
                                      given.then(unit), given.then(times_255)}) {
    const auto is_alike = [&](const Normalisation& other) {
      return std::abs(other.deviation[0] / needed.deviation[0] - 1) < 1e-3F &&
             std::abs(other.mean[0] - needed.mean[0]) < 0.1F;
    };
    if (std::ranges::any_of(tried, is_alike)) continue;
    tried.push_back(needed);
    const float ratio = needed.deviation[0] / given.deviation[0];
    const auto [cause, fault] = fault_of(given, needed, right);
    // A picture that a model makes is read in its input's range, which hides most of even a gross fault.
    const bool is_subtle = (ratio > 0.05F && ratio < 20) || now.task == TaskKind::image;
    all.push_back(
        {{cause,
          fmt::format("The normalisation {}: the target gets values from {}, and needs them from {}.", fault,
                      given.range(), needed.range()),
          as_flags(needed.keys())},
         {.picture = needed.keys()},
         is_subtle});
  }
}

void add_colour(const Recipe& now, Hypotheses& all) {
  const bool is_rgb = now.color == ColorOrder::rgb;
  const Recipe keys{.color = is_rgb ? ColorOrder::bgr : ColorOrder::rgb};
  all.push_back({{"swapped_rgb_bgr",
                  fmt::format("Red and blue are swapped: the target gets {}, and needs {}.",
                              is_rgb ? "RGB" : "BGR", is_rgb ? "BGR" : "RGB"),
                  as_flags(keys)},
                 {.picture = keys},
                 true});
}

std::string fitting_of(const Recipe& recipe) {
  if (recipe.resize == Resize::stretch) return "stretched";
  if (recipe.resize == Resize::crop)
    return fmt::format("cropped to {:.3g} of its short side", recipe.crop.value_or(1));
  return fmt::format("in a {} letterbox of grey {}",
                     recipe.align == Alignment::top_left ? "top-left" : "centred", recipe.pad.value_or(0));
}

void add_resize(const Recipe& now, const Recipe& reference, Hypotheses& all) {
  const auto filter_of = [](const Recipe& recipe) {
    return recipe.interpolation == Interpolation::bicubic ? "bicubic"
           : recipe.antialias == true                     ? "antialiased"
                                                          : "plain bilinear";
  };
  Recipe keys{.resize = reference.resize};
  if (reference.resize == Resize::letterbox)
    keys = {.resize = reference.resize, .align = reference.align, .pad = reference.pad};
  if (reference.resize == Resize::crop) keys.crop = reference.crop;
  std::string given = fitting_of(now);
  std::string needed = fitting_of(reference);
  if (std::string_view(filter_of(now)) != filter_of(reference)) {
    keys.antialias = reference.antialias;
    keys.interpolation = reference.interpolation.value_or(Interpolation::bilinear);
    given += fmt::format(" ({})", filter_of(now));
    needed += fmt::format(" ({})", filter_of(reference));
  }
  if (given == needed) return;
  all.push_back({{"wrong_resize",
                  fmt::format("The target gets the picture {}, and the reference gets it {}.", given, needed),
                  as_flags(keys)},
                 {.picture = keys},
                 true});
}

/// Rewrites the picture's memory, seen as `blocks` of `rows` by `columns` runs of `run` elements, by columns.
void transpose(const Tensor& picture, std::size_t blocks, std::size_t rows, std::size_t columns) {
  const Tensor before = picture.clone();
  const Tensor after = picture.clone();
  const std::size_t run = before.byte_size() / (blocks * rows * columns);
  for (std::size_t i = 0; i < blocks * rows * columns; ++i) {
    const std::size_t within = i % (rows * columns);
    const std::size_t to = i - within + within % columns * rows + within / columns;
    std::memcpy(static_cast<std::byte*>(after.data) + to * run,
                static_cast<const std::byte*>(before.data) + i * run, run);
  }
  copy_values(after, picture);
}

void add_layouts(const TensorInfo& input, Size size, Hypotheses& all) {
  const bool last = input.layout == Layout::nhwc;
  const bool is_grey = input.shape[last ? 3 : 1] == 1;
  const auto width = static_cast<std::size_t>(size.width);
  const std::size_t pixels = width * size.height;
  const std::string declared = last ? "NHWC" : "NCHW";
  const std::string other = last ? "NCHW" : "NHWC";
  const auto add = [&](const std::string& explanation, const std::string& cure,
                       std::function<void(const Tensor&)> change) {
    all.push_back({{"wrong_layout", explanation, cure}, {.change_picture = std::move(change)}});
  };
  if (!is_grey) {
    add(fmt::format("The layout is wrong: the target declares {} and reads its input as {}.", declared,
                    other),
        fmt::format("export or convert it again with its input declared as {}, or with a transpose where it "
                    "has a reshape",
                    other),
        [=](const Tensor& picture) { transpose(picture, 1, last ? pixels : 3, last ? 3 : pixels); });
    add(fmt::format("The layout is wrong: the target turns its {} input from {} into {} once more.", declared,
                    other, declared),
        fmt::format("export or convert it again without that change of layout; its input is {} already",
                    declared),
        [=](const Tensor& picture) { transpose(picture, 1, last ? 3 : pixels, last ? pixels : 3); });
  }
  if (size.width != size.height) return;
  add("The layout is wrong: the target takes rows for columns.",
      "export or convert it again with the height before the width",
      [=](const Tensor& picture) { transpose(picture, last || is_grey ? 1 : 3, width, width); });
}

/// A picture that a model makes is read in the range and order of the one that it takes, so a flag changes
/// both. A converter's swap is of the input alone, and no flag undoes that.
void extend_to_output(Hypotheses& all) {
  Hypothesis input_alone = all.at(0);
  input_alone.finding.cure = "export or convert it again with the other order of its input's colours";
  for (Hypothesis& hypothesis : all) hypothesis.trial.decoding = hypothesis.trial.picture;
  all.push_back(std::move(input_alone));
}

void undo_sigmoid(Tensor& output) {
  output = as_float32(output).clone();
  const std::span values = output.values<float>();
  const std::vector<bool> squeezed = squeezed_in(output.shape, values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (squeezed[i]) values[i] = std::clamp(std::log(values[i] / (1 - values[i])), 0.0F, 1.0F);
  }
}

void add_activations(const Recipe& now, Hypotheses& all) {
  constexpr std::array softmax_heads{Head::detr, Head::ssd, Head::retinaface};
  const bool has_softmax = !finds_objects(now.task.value()) ||
                           std::count(softmax_heads.begin(), softmax_heads.end(), now.head) > 0;
  const auto add = [&](Activation needed, const char* cause, const char* explanation) {
    const Recipe keys{.activation = needed};
    if (now.activation != needed) all.push_back({{cause, explanation, as_flags(keys)}, {.decoding = keys}});
  };
  if (now.activation == Activation::softmax) {
    add(Activation::none, "wrong_activation",
        "The target's scores are probabilities already, and are given a softmax.");
  } else if (now.activation) {
    add(Activation::none, "doubled_sigmoid",
        "The target's scores are probabilities already, and are given a second sigmoid.");
  }
  add(Activation::sigmoid, "missing_sigmoid",
      "The target's scores are logits, and are not given their sigmoid.");
  if (has_softmax)
    add(Activation::softmax, "wrong_activation",
        "The target's scores are logits, and are not given their softmax.");
  all.push_back({second_sigmoid(), {.change_outputs = [](std::vector<Tensor>& outputs) {
                   std::ranges::for_each(outputs, undo_sigmoid);
                 }}});
}

void add_anchors(const Recipe& now, Reference& reference, Hypotheses& all) {
  if (now.anchors.empty() || reference.anchors().size() != now.anchors.size()) return;
  Recipe keys;
  for (const float side : reference.anchors()) keys.anchors.push_back(std::round(side * 10) / 10);
  const auto is_alike = [](float a, float b) { return std::abs(a - b) <= 0.01F * b; };
  if (std::ranges::equal(now.anchors, keys.anchors, is_alike)) return;
  all.push_back({{"wrong_anchors", "The target's boxes are decoded with other anchors than the reference's.",
                  as_flags(keys)},
                 {.decoding = keys},
                 true});
}

/// What to tell the converter so that the target normalises as the reference does.
std::string conversion_cure(runtime::Format target, const Normalisation& right, Fault fault) {
  const char* how = target == runtime::Format::rknn ? "with mean_values=[[{}]] and std_values=[[{}]]"
                                                    : "so that it subtracts a mean of {} and divides by {}";
  std::string cure = "convert it again " + fmt::format(fmt::runtime(how), fmt::join(right.mean, ", "),
                                                       fmt::join(right.deviation, ", "));
  if (std::string_view(fault.cause) == doubled.cause && right != plain)
    cure += "; if the graph that it was made from does so itself, with a mean of 0 and a deviation of 1";
  return cure;
}

}  // namespace

Hypotheses mends_for(const Side& target, Reference& reference, const Trial& so_far) {
  Recipe now = so_far.picture;
  fill_from(now, so_far.decoding);
  fill_from(now, target.recipe());

  Hypotheses all;
  const TensorInfo* input = target.picture_input();
  const Recipe& right = reference.recipe();
  if (input != nullptr && !target.is_prepared_by_plugin() && right.mean && right.std && right.resize) {
    add_colour(now, all);
    add_resize(now, right, all);
    if (is_float(input->type) || input->quantization) add_normalisations(now, right, all);
    if (now.size && !so_far.change_picture) add_layouts(*input, *now.size, all);
    if (has_field(now.task.value(), ResultField::map)) extend_to_output(all);
  }
  if (target.is_decoded() && has_scores(now)) {
    add_activations(now, all);
    add_anchors(now, reference, all);
  }
  return all;
}

Hypotheses imitations_for(const Recipe& reference, runtime::Format target) {
  if (!reference.mean || !reference.std) return {};
  const Normalisation right = Normalisation::of(reference);
  Hypotheses all;
  const auto add = [&](const char* name, Fault fault, const Normalisation& given) {
    if (given == right) return;
    const std::string explanation = fmt::format(
        "The normalisation {}: the target is wrong in the way that the reference is when it gets values from "
        "{} instead of {}.",
        fault.words, given.range(), right.range());
    all.push_back({.finding = {fault.cause, explanation, conversion_cure(target, right, fault)},
                   .trial = {.picture = given.keys(), .faint = true},
                   .name = name});
  };
  add("plain", missing, plain);
  add("twice", doubled, right.then(right));
  // A model that takes plain pixels normalises them itself.
  const Fault other = right == plain ? doubled : wrong;
  add("unit", other, unit);
  add("imagenet", other, imagenet);
  add("symmetric", other, symmetric);
  if (right.mean != plain.mean)
    add("unscaled", {missing.cause, "lacks the division by 255"}, times_255.then(right));
  return all;
}

}  // namespace inferry::verification
