// Semantic segmentation: a map of one subject's probability, of each class's score, or of class numbers.
#include <algorithm>

#include "config/labels.h"
#include "core/error.h"
#include "families/decoding/selection.h"
#include "families/maps/class_map.h"
#include "families/maps/ending.h"
#include "families/maps/probe.h"

namespace inferry::families {
namespace {

struct SemanticDecoder {
  std::size_t output;
  maps::MapShape shape;
  std::optional<maps::ScoreCoding> coding;  ///< None for class numbers.
  Selection selection;

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const maps::Map map(outputs[output], shape);
    result.segments.clear();
    for (auto& [class_id, mask] :
         coding ? maps::masks_of_scores(map, *coding, transform) : maps::masks_of_numbers(map, transform)) {
      if (selection.wants(1, class_id))
        result.segments.push_back({selection.label(class_id), class_id, std::move(mask)});
    }
    std::ranges::stable_sort(result.segments, std::greater{},
                             [](const Segment& each) { return each.mask.area(); });
  }
};

/// What is known of a model whose outputs have the shape of maps.
struct SemanticEvidence {
  using Kind = maps::Ending::Kind;

  bool is_integer() const { return !is_float(output.type) && !output.quantization; }

  bool holds_numbers() const {
    if (shape.channels > 1 || stated.activation || ending.kind == Kind::sigmoid ||
        ending.kind == Kind::softmax)
      return false;
    return ending.kind == Kind::argmax || is_integer() ||
           (ending.kind != Kind::linear && values.is_whole &&
            output.quantization.value_or(Quantization{}).scale == 1 && values.min >= 0);
  }

  bool holds_probabilities() const { return ending.kind == Kind::sigmoid || values.is_within_unit(); }

  // These give what speaks against the reading, or nothing.

  std::string against_numbers() const {
    if (ending.kind == Kind::argmax) return {};
    const bool are_classes = is_integer() && size_of(output.type) >= 4 && ending.kind == Kind::unknown &&
                             values.min >= 0 && values.max <= 255 && values.is_coherent > 0.8F;
    return are_classes ? "" : "no ArgMax shows that its whole numbers are classes";
  }

  std::string against_subject() const {
    if (ending.kind != Kind::sigmoid && ending.kind != Kind::softmax)
      return "no sigmoid shows that its one channel is the probability of a subject";
    if (ending.is_transposed_twice()) return "it ends as DB's detector of text does";
    if (!shape.is_as_fine_as(2, facts.size)) return "its one channel is as coarse as a heat map";
    const bool is_mask = values.is_within_unit() && values.is_sure > 0.5F && values.is_coherent > 0.3F;
    return is_mask ? "" : "its probabilities are seldom near 0 or 1, so they may be depth or a picture";
  }

  std::string against_classes() const {
    if (values.is_within_unit()) {
      return values.sums_to_one > 0.95F ? "" : "its channels do not add up to 1, so they may be heat maps";
    }
    if (ending.kind == Kind::softmax && values.max <= 0 && values.has_leader > 0)
      return {};  // Their logarithms.
    if (ending.kind != Kind::linear && ending.kind != Kind::unknown)
      return "it does not end in logits, a softmax or an ArgMax, so its channels may be features";
    if (shape.channels == 2 && takes_two_pictures() && !is_labelled())
      return "it takes two pictures, so its two channels may be optical flow";
    const bool is_enlarged = ending.is_resized && shape.is_as_fine_as(1, facts.size);
    if (!(values.is_spread > 0.5F || (is_enlarged && values.min < -0.2F && !looks_like_heat())))
      return "its channels differ too little for logits, so they may be heat maps";
    if (shape.channels == 3 && (is_picture || !(is_enlarged || is_labelled())))
      return "its three channels may be a picture";
    return is_labelled() || is_head(is_enlarged)
               ? ""
               : "nothing shows that its channels are classes, and not features";
  }

  /// A linear layer that is trained to give peaks of 1 on a ground of 0 misses both a little.
  bool looks_like_heat() const {
    return values.is_cold > 0.5F || (values.min > -0.5F && values.max > 0.6F && values.max < 1.5F);
  }

  bool takes_two_pictures() const {
    return facts.picture && std::ranges::count(facts.inputs, facts.picture->shape, &TensorInfo::shape) > 1;
  }

  bool is_labelled() const { return labels_fit(stated.labels, shape.channels); }

  /// Without a graph, logits differ from features in that one of them leads over whole regions.
  bool is_head(bool is_enlarged) const {
    if (!shape.is_as_fine_as(4, facts.size)) return false;
    if (ending.kind == Kind::linear)
      return ending.gain == 1 && (is_enlarged || (ending.narrows() && maps::has_decoder(facts)));
    const bool may_be_rectified = values.min > -0.5F && !shape.is_as_fine_as(1, facts.size);
    return values.has_leader > 0.7F && values.is_coherent > 0.8F && !may_be_rectified;
  }

  const ModelFacts& facts;
  const Recipe& stated;
  const TensorInfo& output;
  maps::MapShape shape;
  maps::Ending ending;
  maps::Survey values;
  bool is_picture;
};

void weigh_semantic(const SemanticEvidence& evidence, Match& match) {
  using Kind = maps::Ending::Kind;
  const Kind kind = evidence.ending.kind;
  std::string against;
  if (evidence.shape.channels > 1) {
    against = evidence.against_classes();
  } else {
    against = evidence.holds_numbers() ? evidence.against_numbers() : evidence.against_subject();
  }
  if (!against.empty()) return maps::doubt(match, against);
  match.clue = kind == Kind::unknown || kind == Kind::other ? Clue::values : Clue::graph;
  if (evidence.shape.channels > 1 && kind != Kind::softmax && !evidence.holds_probabilities() &&
      !evidence.is_labelled()) {
    match.output_assumptions.push_back(
        fmt::format("does not show that its {} channels are classes; if they are heat maps, use --task raw",
                    evidence.shape.channels));
  }
}

void read_semantic(const SemanticEvidence& evidence, std::size_t output, Match& match) {
  const Recipe& stated = evidence.stated;
  const bool holds_numbers = evidence.holds_numbers();
  const bool is_binary = !holds_numbers && evidence.shape.channels == 1;
  std::size_t classes = is_binary ? 2 : evidence.shape.channels;
  if (holds_numbers)
    classes = evidence.ending.kind == maps::Ending::Kind::argmax ? evidence.ending.channels() : 0;
  // A single label names the subject.
  match.classes = is_binary && labels_fit(stated.labels, 1) ? 1 : classes;
  if (is_binary) {
    match.defaults.labels = {"background", "foreground"};
    match.defaults.conf = 0.5F;
  }
  if (!holds_numbers) {
    const Activation needed = is_binary ? Activation::sigmoid : Activation::softmax;
    match.defaults.activation = evidence.holds_probabilities() ? Activation::none : needed;
    if (!stated.activation && !evidence.holds_probabilities()) {
      match.output_assumptions.push_back(
          fmt::format("is taken to give logits, which get a {}; --activation changes that",
                      is_binary ? "sigmoid" : "softmax"));
    }
  }
  const float one =
      evidence.ending.kind == maps::Ending::Kind::sigmoid ? static_cast<float>(evidence.ending.gain) : 1;
  match.make = [=, shape = evidence.shape](const Recipe& recipe) {
    if (holds_numbers && recipe.conf > 0)
      fail_usage("it gives class numbers and no scores, so --conf cannot apply; leave that out");
    Recipe named{.labels = recipe.labels, .classes = recipe.classes};
    if (is_binary && named.labels.size() == 1) named.labels.insert(named.labels.begin(), "background");
    std::optional<maps::ScoreCoding> coding;
    if (!holds_numbers) coding = maps::ScoreCoding{recipe.activation.value(), recipe.conf.value_or(0), one};
    return SemanticDecoder{output, shape, coding, Selection(named, classes)};
  };
}

}  // namespace

std::vector<Match> match_semantic(const ModelFacts& facts, const Recipe& stated) {
  if (!maps::is_open_to(TaskKind::semantic, stated)) return {};
  const std::optional<maps::MapShape> shape = maps::shape_of_maps(facts);
  // Coarser grids are those of detectors and backbones, and only pictures are made larger than they came.
  if (!shape ||
      (!stated.task && (!shape->is_as_fine_as(8, facts.size) || shape->grid.width > facts.size.width)))
    return {};

  Match match{stated.task ? Clue::metadata : Clue::graph, {.task = TaskKind::semantic}};
  match.confirm = [&facts, &stated, shape = *shape](Match& own) {
    const std::size_t index = maps::main_output(facts);
    const Tensor& output = facts.outputs[index];
    const maps::Ending ending = maps::ending_of(facts, output);
    const bool is_subject = shape.channels == 1 && ending.kind != maps::Ending::Kind::argmax &&
                            (is_float(output.type) || output.quantization);
    const bool is_plain = is_subject || maps::picture_channels(facts) == 1;
    const Recipe usual = is_plain ? unit_range() : imagenet_range();
    maps::assume_picture(facts, stated, usual, "a semantic mask",
                         is_plain ? "from 0 to 1" : "with ImageNet's mean and deviation", own);
    if (facts.outputs.size() > 1) {
      own.assumptions.push_back(
          fmt::format("has {} maps of one shape, so \"{}\" is read and the others are taken as auxiliary; "
                      "--task semantic with --outputs picks another",
                      facts.outputs.size(), output.name));
    }

    const std::vector<Tensor> probed = maps::probe_blocks(facts, maps::normalisation_of(stated, usual));
    const maps::Map map(probed[index], shape);
    const bool is_picture =
        shape.channels == 3 && shape.is_as_fine_as(1, facts.size) &&
        maps::likeness(maps::block_means(map), maps::picture_channels(facts)) >= maps::loose_likeness;
    const SemanticEvidence evidence{facts, stated, output, shape, ending, maps::Survey(map), is_picture};
    if (!stated.task) weigh_semantic(evidence, own);
    read_semantic(evidence, index, own);
    return true;
  };
  return {match};
}

}  // namespace inferry::families
