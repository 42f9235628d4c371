#include "families/grids/attempt.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/text.h"

namespace inferry::families::grids {
namespace {

/// As --mean and --std take them.
std::string channel_values(const std::array<float, 3>& values) {
  if (values[0] == values[1] && values[1] == values[2]) return fmt::format("{}", values[0]);
  return fmt::format("{},{},{}", values[0], values[1], values[2]);
}

}  // namespace

Parts Attempt::probed(std::size_t slice) const {
  Parts parts;
  for (const Table& table : tables_of(blocks, facts.probe(), facts.size)) parts.push_back(table.parts[slice]);
  return parts;
}

bool Attempt::settle_sigmoid(const Parts& scores) {
  const bool are_ready = are_probabilities(scores);
  if (!are_ready && !are_logits(scores) && !(is_trusted && stated.activation)) return false;
  assume_activation(are_ready ? Activation::none : Activation::sigmoid);
  if (stated.activation == Activation::softmax)
    refuse("its head's scores take no softmax; use --activation sigmoid or none");
  return true;
}

void Attempt::assume_activation(Activation shown) {
  match.defaults.activation = stated.activation.value_or(shown);
  if (stated.activation || shown == Activation::none) return;
  match.output_assumptions.push_back(
      fmt::format("gives scores that are no probabilities, so they get a {}; --activation changes that",
                  shown == Activation::sigmoid ? "sigmoid" : "softmax"));
}

void Attempt::assume_recipe(std::string_view head, const Recipe& usual) {
  Recipe own = usual;
  fill_from(own, match.defaults);
  match.defaults = own;

  std::vector<std::string> guesses;
  std::vector<std::string> flags;
  const auto guess = [&](bool is_stated, const char* flag, const std::string& value) {
    if (is_stated) return;
    guesses.push_back(value);
    flags.emplace_back(flag);
  };
  guess(stated.resize.has_value(), "--resize", own.resize == Resize::stretch ? "stretched" : "letterboxed");
  guess(stated.color.has_value(), "--color", own.color == ColorOrder::bgr ? "as BGR" : "as RGB");
  guess(stated.mean.has_value(), "--mean", "with mean " + channel_values(own.mean.value()));
  guess(stated.std.has_value(), "--std", "with deviation " + channel_values(own.std.value()));
  if (!guesses.empty()) {
    match.assumptions.push_back(
        fmt::format("has {}, so it gets pictures {}; change that with {}", head, join(guesses), join(flags)));
  }
  if (stated.labels.empty() && own.labels.size() == 1) {
    match.assumptions.push_back(
        fmt::format("does not name its class, so it is called {}; --labels changes that", own.labels[0]));
  }
}

void Attempt::assume_anchors(std::string_view family, const std::vector<float>& usual, std::size_t count) {
  match.defaults.anchors = stated.anchors.empty() ? usual : stated.anchors;
  if (match.defaults.anchors.size() != 2 * count) {
    refuse(
        fmt::format("its head needs {} anchors; give --anchors {} numbers: a width and a height for each, "
                    "the finest grid first",
                    count, 2 * count));
  } else if (stated.anchors.empty()) {
    match.assumptions.push_back(fmt::format(
        "does not hold its anchors, so {}'s standard ones are used; if training changed them, give --anchors",
        family));
  }
}

bool Attempt::accept(std::size_t classes, const Coding& coding) {
  if (match.make) return true;
  match.classes = classes;
  match.make = [way = blocks, classes, coding](const Recipe& recipe) {
    return decoder_of(way, coding, classes, recipe);
  };
  return true;
}

bool Attempt::refuse(const std::string& cause) {
  match.make = [cause](const Recipe& /*recipe*/) -> Decoder { fail("{}", cause); };
  return true;
}

bool Attempt::doubt(const std::string& cause) {
  if (stated.head) return true;
  match.clue = Clue::shape;
  match.doubt = cause;
  return stated.task != TaskKind::pose;  // That would let it win, though the other family has that task too.
}

bool may_be(Head head, const ModelFacts& facts, const Recipe& stated) {
  return may_find_objects(facts, stated) && stated.head.value_or(head) == head;
}

bool ends_in_sigmoids(const ModelFacts& facts, std::size_t count) {
  const auto outputs_of = [&](std::string_view op) {
    return static_cast<std::size_t>(std::ranges::count_if(
        facts.outputs, [&](const Tensor& output) { return facts.comes_from(output, op); }));
  };
  return outputs_of("Sigmoid") == count && outputs_of("Conv") + count == facts.outputs.size();
}

bool joins(const ModelFacts& facts, std::initializer_list<std::string_view> ops) {
  return std::ranges::all_of(facts.outputs, [&](const Tensor& output) {
    const std::span<const std::string> origins = facts.origins(output);
    for (std::size_t i = 0; i < origins.size(); ++i) {
      if (origins[i] != std::data(ops)[i % ops.size()]) return false;
    }
    return !origins.empty() && origins.size() % ops.size() == 0;
  });
}

std::vector<Match> match_ways(const ModelFacts& facts, const Recipe& stated, const Claim& claim,
                              const std::vector<Blocks>& ways, bool (*read)(Attempt& attempt)) {
  if (ways.empty()) return {};
  Match match{stated.head ? Clue::metadata : claim.clue,
              {.task = TaskKind::detect, .head = claim.head, .max_detections = 300}};
  if (claim.landmarks > 0) {
    match.defaults.keypoints = {claim.landmarks, 2};
    if (stated.task != TaskKind::detect) match.defaults.task = TaskKind::pose;
  }
  match.confirm = [&facts, &stated, ways, read, blank = match](Match& self) {
    for (const bool is_trusted : {false, true}) {
      if (is_trusted && blank.clue < Clue::graph) break;
      for (const Blocks& way : ways) {
        Match tried = blank;
        Attempt attempt{facts, stated, tried, way, is_trusted};
        if (tables_of(way, facts.probe(), facts.size).empty() || !read(attempt)) continue;
        if (const auto own = tried.defaults.keypoints; own && stated.keypoints && own != stated.keypoints)
          attempt.refuse(fmt::format("its landmarks are {}x2; leave out --keypoints", (*own)[0]));
        // One by one, since `self` owns the function that is running.
        self.clue = tried.clue;
        self.defaults = tried.defaults;
        self.classes = tried.classes;
        self.assumptions = tried.assumptions;
        self.output_assumptions = tried.output_assumptions;
        self.make = tried.make;
        self.doubt = tried.doubt;
        return true;
      }
    }
    return false;
  };
  return {match};
}

}  // namespace inferry::families::grids
