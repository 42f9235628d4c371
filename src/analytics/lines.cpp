// Counts the objects that cross a source's lines.
// The margin is a share of the box's size: jitter grows with the box, and a count of frames would depend on
// the rate.
#include <tuple>

#include "analytics/counting/counter.h"
#include "analytics/geometry/anchor.h"
#include "analytics/geometry/polygon.h"
#include "core/error.h"

namespace inferry::pipeline {
namespace {

/// An object has crossed once it is clear of the line on the other side, by more than its box jitters, and
/// got there between the line's ends. One that reaches the line and is then lost has crossed as well.
class LineCounter : public Counter {
 public:
  explicit LineCounter(const AnalyticContext& context) : Counter(context) {
    const SourceOptions& options = context.options;
    std::set<std::string> names;
    for (const Line& line : options.lines) {
      const std::string what = claim_name("line", line.name, names);
      check_fractions({line.from, line.to}, what);
      if (line.from == line.to) fail_usage("{} has no length; give two different points", what);
      lines_.push_back(
          {line,
           {line.classes.empty() ? options.count_classes : line.classes, context.detectors, what},
           line.count_by.value_or(options.count_by)});
    }
    LineCounter::publish();
  }

  /// At a line that has moved, each object starts from where it is next seen.
  void take_over(Analytic& earlier, Events& /*events*/) override {
    auto& former = dynamic_cast<LineCounter&>(earlier);
    const auto place_of = [](const Gate& gate) {
      return std::tuple(gate.line.name, gate.line.from, gate.line.to, gate.count_by);
    };
    std::map<decltype(place_of(lines_[0])), std::size_t> before;
    for (std::size_t i = 0; i < former.lines_.size(); ++i) before.emplace(place_of(former.lines_[i]), i);
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      const auto same = before.find(place_of(lines_[i]));
      if (same == before.end()) continue;
      for (const auto& [track, passages] : former.passages_)
        passages_.try_emplace(track, lines_.size()).first->second[i] = passages[same->second];
    }
    take_objects(former);
  }

 private:
  struct Gate {
    Line line;
    ClassChoice classes;
    CountBy count_by;
    std::optional<double> last_crossed{};
  };

  /// Of one object, at one line. Sides are 1 for where `in` leads, and -1.
  struct Passage {
    Position last{};
    int side = 0;  ///< Where it was last clear of the line, or else first seen.
    bool was_clear = false;
    int through = 0;    ///< Since then, the sum of the sides to which it has passed between the ends.
    MomentPtr touch{};  ///< When it first did.
  };

  void see(const Object& object, Events& events) override {
    std::vector<Passage>& passages = passages_.try_emplace(object.track, lines_.size()).first->second;
    for (std::size_t i = 0; i < lines_.size(); ++i) step(object, lines_[i], passages[i], events);
  }

  void step(const Object& object, Gate& gate, Passage& passage, Events& events) {
    const Position from = position_of(gate.line.from, picture());
    const Position along = position_of(gate.line.to, picture()) - from;
    const auto offset_of = [&](Position place) {
      return cross_product(along, place - from) / std::abs(along);
    };
    const Position at = anchor_of(object.detection.box, gate.count_by, picture());
    const double offset = offset_of(at);
    const int side = offset > 0 ? 1 : -1;
    if (passage.side == 0) passage = {.last = at, .side = side};

    if (const double before = offset_of(passage.last); (before > 0) != (offset > 0)) {
      const Position met = passage.last + (at - passage.last) * (before / (before - offset));
      const double part = dot_product(along, met - from) / std::norm(along);
      if (part >= 0 && part <= 1) passage.through += side;
    }
    passage.last = at;
    const bool is_through = passage.through == -passage.side && object.is_one_of(gate.classes);
    if (is_through && !passage.touch) passage.touch = moment_of({object.detection});

    if (std::abs(offset) <= jitter_of(object.detection.box, along * Position(0, 1), picture())) return;
    if (is_through && side != passage.side) count(object, gate, passage, events);
    passage = {.last = at, .side = side, .was_clear = true};
  }

  void forget(const Object& object, Events& events) override {
    const auto entry = passages_.extract(object.track);
    for (std::size_t i = 0; entry && i < lines_.size(); ++i) {
      const Passage& passage = entry.mapped()[i];
      // What is parked on the line would else be counted with each new track.
      if (passage.touch && passage.was_clear && object.is_one_of(lines_[i].classes))
        count(object, lines_[i], passage, events);
    }
  }

  void count(const Object& object, Gate& gate, const Passage& passage, Events& events) {
    const std::string direction = passage.side < 0 ? "in" : "out";
    totals_.add_one({"lines", gate.line.name, direction});
    gate.last_crossed = now();
    tell({.kind = Event::Kind::crossed,
          .first_seen = object.first_seen,
          .last_seen = object.last_seen,
          .line = gate.line.name,
          .direction = direction},
         object, *passage.touch, publish_one(gate), events);
  }

  detail::Overlay::Mark publish_one(const Gate& gate) {
    constexpr double lit_for = 0.5;
    const Line& line = gate.line;
    const LineCounts counts{totals_.get({"lines", line.name, "in"}),
                            totals_.get({"lines", line.name, "out"})};
    show(line.name, counts);
    return {{line.from, line.to},
            fmt::format("{}: {} in, {} out", line.name, counts.in, counts.out),
            gate.last_crossed && std::abs(now() - *gate.last_crossed) < lit_for};
  }

  std::vector<detail::Overlay::Mark> publish() override {
    std::vector<detail::Overlay::Mark> marks;
    for (const Gate& gate : lines_) marks.push_back(publish_one(gate));
    return marks;
  }

  std::vector<Gate> lines_;
  std::map<std::int64_t, std::vector<Passage>> passages_;  // By track and line.
};

AnalyticPtr open_lines(const AnalyticContext& context) {
  return context.options.lines.empty() ? nullptr : std::make_unique<LineCounter>(context);
}

}  // namespace

AnalyticFactory lines_analytic() { return {AnalyticFactory::Phase::count, open_lines}; }

}  // namespace inferry::pipeline
