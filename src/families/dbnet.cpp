// Text detectors of the DB kind, such as PP-OCR's, which give the probability that a pixel is in a line's
// core.
#include <cmath>

#include "config/recipe_keys.h"
#include "families/text/line_boxes.h"
#include "families/text/writing.h"

namespace inferry::families {
namespace {

/// Two transposed convolutions in a row bring DB's map to the input's size.
bool has_dbnet_head(const ModelFacts& facts) {
  const graph::Operation* last = facts.operation_of(facts.outputs[0]);
  return last != nullptr && std::ranges::any_of(last->tail(), [](const graph::Operation* one) {
           return one->op == "ConvTranspose" && one->input(0).ends_with("ConvTranspose");
         });
}

/// Two lines of writing, and under them a smooth blob such as a mask or a depth map would answer to.
struct DbnetPage {
  explicit DbnetPage(Size size)
      : width(static_cast<float>(size.width)),
        height(static_cast<float>(size.height)),
        letter(std::clamp(height / 16, 8.0F, 20.0F)),
        first{0.1F * width, 0.9F * width, 0.1F * height, letter},
        second{first.left, first.right, first.top + 3 * letter, letter} {}

  float operator()(float x, float y) const {
    const float from_blob = std::hypot(x / width - 0.5F, y / height - 0.75F);
    return std::max({first(x, y), second(x, y), std::clamp(2 - 10 * from_blob, 0.0F, 1.0F)});
  }

  /// Whether the map fills the lines, also between their strokes, and nothing else.
  bool is_marked_in(const text::ProbabilityMap& map) const {
    const auto share = [&](float top, float bottom) {
      int marked = 0;
      int all = 0;
      for (int y = static_cast<int>(top); y < std::min(static_cast<int>(bottom), map.size.height); ++y) {
        for (int x = map.size.width / 4; x < map.size.width * 3 / 4; ++x, ++all)
          marked += map.at(x, y) > 0.3F ? 1 : 0;
      }
      return static_cast<float>(marked) / static_cast<float>(std::max(all, 1));
    };
    const auto fills = [&](const text::Line& line) {
      float most = 0;
      for (int row = 0; row < static_cast<int>(letter); ++row) {
        const float y = line.top + static_cast<float>(row);
        most = std::max(most, share(y, y + 1));
      }
      return most > 0.9F;
    };
    return fills(first) && fills(second) &&
           share(first.top + 1.7F * letter, second.top - 0.7F * letter) < 0.1F &&
           share(second.top + 2 * letter, height) < 0.05F;
  }

  float width;
  float height;
  float letter;
  text::Line first;
  text::Line second;
};

/// The picture's aspect in multiples of 32. Small print gains from enlarging, but large letters fall apart.
Size dbnet_size_for(Size picture) {
  constexpr double least_side = 736;
  constexpr double greatest_side = 2016;
  constexpr double most_enlarged = 2;
  const auto [shorter, longer] = std::minmax(picture.width, picture.height);
  const double scale = std::min(std::clamp(least_side / shorter, 1.0, most_enlarged), greatest_side / longer);
  const auto side = [&](int pixels) {
    return 32 * std::max(1, static_cast<int>(std::lround(pixels * scale / 32)));
  };
  return {side(picture.width), side(picture.height)};
}

bool dbnet_gives_logits(const text::ProbabilityMap& map) {
  for (std::int64_t cell = 0; cell < map.values.cells; ++cell) {
    if (const float value = map.values.at(cell, 0); value < -0.1F || value > 1.1F) return true;
  }
  return false;
}

bool confirm_dbnet(const ModelFacts& facts, const Recipe& stated, Match& match) {
  const bool is_named = stated.head == Head::dbnet || stated.task == TaskKind::obb;
  std::optional<Activation> activation = stated.activation;
  if (!activation && facts.comes_from(facts.outputs[0], "Sigmoid")) activation = Activation::none;
  match.defaults.activation = activation;
  if (is_named && activation) return true;

  const Size size = text::size_where_open(facts, {320, 320});
  const DbnetPage page(size);
  const std::optional<Tensor> answer = text::answer_to(page, size, facts, stated);
  std::optional<text::ProbabilityMap> map = answer ? text::map_in(*answer, size, false) : std::nullopt;
  if (!activation) {
    activation = map && dbnet_gives_logits(*map) ? Activation::sigmoid : Activation::none;
    if (activation == Activation::sigmoid)
      match.output_assumptions.emplace_back(
          "gives no probabilities, so its map gets a sigmoid; --activation changes that");
  }
  match.defaults.activation = activation;
  if (map) map->has_logits = activation == Activation::sigmoid;
  if (is_named || (map && page.is_marked_in(*map))) return true;
  match.clue = Clue::shape;
  match.doubt = "it does not mark the writing on a test picture";
  return has_dbnet_head(facts);
}

}  // namespace

std::vector<Match> match_dbnet(const ModelFacts& facts, const Recipe& stated) {
  if (facts.outputs.size() != 1 || !text::map_in(facts.outputs[0], facts.size, false)) return {};
  // A head that marks writing and nothing else says as much as any exporter could.
  const bool is_certain = stated.head == Head::dbnet || stated.task == TaskKind::obb || has_dbnet_head(facts);
  Match match{is_certain ? Clue::metadata : Clue::grid,
              {.resize = Resize::stretch,
               .antialias = false,
               .task = TaskKind::obb,
               .head = Head::dbnet,
               .labels = {"text"},
               .conf = 0.5F,
               .max_detections = text::usual_line_limit},
              1};
  fill_from(match.defaults, text::paddle_range());
  text::assume_range("a text detector", stated, match);
  if (text::size_where_open(facts, {}) == Size{}) match.input_size = dbnet_size_for;
  match.confirm = [&facts, stated](Match& it) { return confirm_dbnet(facts, stated, it); };
  match.make = text::line_boxes;
  return {match};
}

}  // namespace inferry::families
