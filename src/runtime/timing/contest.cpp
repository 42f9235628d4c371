#include "runtime/timing/contest.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <list>

#include "core/comparison/agreement.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "runtime/execution.h"
#include "runtime/registry.h"

namespace inferry::runtime {
namespace {

struct Entrant {
  RuntimeTime time;
  Target target{};
  std::optional<Execution> execution{};  ///< Until it is out.
  std::vector<double> turns{};           ///< The seconds of an execution in each.

  /// Does a step, and is out if that fails.
  template <class Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (const std::exception& error) {
      time.problem = one_line(error.what());
      execution.reset();
    }
  }
};

/// Of all threads, since a runtime may hand its work to another.
double processor_seconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

/// Some systems count processor time in ticks of 10 ms.
void take_turn(Entrant& entrant) {
  constexpr double shortest_turn = 0.06;
  const double start = processor_seconds();
  double spent = 0;
  int count = 0;
  for (; spent < shortest_turn; spent = processor_seconds() - start, ++count) entrant.execution->execute();
  entrant.turns.push_back(spent / count);
  std::ranges::sort(entrant.turns);
  entrant.time.seconds = entrant.turns[(entrant.turns.size() - 1) / 2];
}

/// How far sound runtimes may be apart on a graph.
struct Tolerance {
  explicit Tolerance(const graph::Graph& graph) {
    for (const Layer& layer : graph.layers()) {
      if (layer.op.find("Quantize") != std::string::npos || layer.op.starts_with("QLinear")) error = 0.15;
      ignores_order |= layer.op == "TopK" || layer.op == "NonMaxSuppression";
    }
  }

  bool admits(const Tensor& wanted, const Tensor& found) const {
    if (verification::relative_error(wanted, found) <= error) return true;
    return ignores_order &&
           verification::relative_error(in_rising_order(wanted), in_rising_order(found)) <= error;
  }

  static Tensor in_rising_order(const Tensor& tensor) {
    std::vector<float> values = tensor.to_floats();
    std::erase_if(values, [](float value) { return std::isnan(value); });
    std::ranges::sort(values);
    return Tensor::wrap(values, {std::ssize(values)}).clone();
  }

  double error = 0.02;
  bool ignores_order = false;  ///< Rounding reorders the rows of a list whose scores nearly tie.
};

/// A lower precision is judged later, by its results, but is out with its runtime's float32.
void put_out_the_wrong(std::list<Entrant>& entrants, const Tolerance& tolerance) {
  const Entrant* reference = nullptr;
  for (const Entrant& entrant : entrants) {
    if (entrant.execution && entrant.time.precision == Precision::float32 &&
        (reference == nullptr || facts_of(runtime_of(entrant.time.runtime)).is_reference))
      reference = &entrant;
  }
  std::set<std::string> wrong;
  const auto agree = [&](const Tensor& wanted, const Tensor& found) {
    return tolerance.admits(wanted, found);
  };
  for (Entrant& entrant : entrants) {
    if (!entrant.execution || reference == nullptr || &entrant == reference) continue;
    if (entrant.time.precision == Precision::float32 &&
        !std::ranges::equal(reference->execution->outputs(), entrant.execution->outputs(), agree))
      wrong.insert(entrant.time.runtime);
    if (wrong.contains(entrant.time.runtime)) entrant.attempt([] { fail("{}", gives_other_answers); });
  }
}

void take_turns(std::list<Entrant>& entrants) {
  constexpr int rounds = 7;
  constexpr int least_rounds = 2;
  constexpr double patience = 5;  // Seconds, beyond which a large model gets no more than the least.
  const double start = processor_seconds();
  for (int round = 0; round < rounds && (round < least_rounds || processor_seconds() - start < patience);
       ++round) {
    for (Entrant& entrant : entrants) {
      const auto is_far_ahead = [&](const Entrant& other) {
        return other.execution && other.time.precision == entrant.time.precision &&
               2 * other.time.seconds < entrant.time.seconds;
      };
      if (entrant.execution && (round < least_rounds || std::ranges::none_of(entrants, is_far_ahead)))
        entrant.attempt([&] { take_turn(entrant); });
    }
  }
}

}  // namespace

Times hold_contest(const Contest& contest) {
  const std::vector<Artifact> artifacts{{"the model", {}, Format::onnx, contest.graph}};
  const ModelOptions options;
  const Compiler compiler(options, {});
  const auto enter = [&](Entrant& entrant) {
    Execution& execution = entrant.execution.emplace(
        compiler.compile_once(entrant.target, {.data_inputs = contest.data_inputs}));
    for (std::size_t i = 0; i < contest.inputs.size(); ++i) {
      const Tensor& given = contest.inputs[i];
      const bool is_data = contest.data_inputs.contains(execution.inputs().at(i).name);
      copy_values(given, is_data ? execution.resize_input(i, given.shape)
                                 : execution.resize_picture_input(i, given.shape));
    }
    execution.execute();
  };

  std::list<Entrant> entrants;
  for (const std::string& runtime : contest.runtimes) {
    Entrant& exact = entrants.emplace_back(Entrant{{runtime}});
    exact.attempt([&] {
      exact.target = find_target(std::array{Candidate{runtime, ""}}, artifacts, options);
      exact.time.runtime = exact.target.name;
      if (exact.target.device != "cpu") fail("it does not run on the processor");
      enter(exact);
    });
    const std::optional<Precision> precision = exact.target.capabilities.lower_precision;
    if (!exact.execution || !precision) continue;
    Entrant& lower = entrants.emplace_back(Entrant{{exact.time.runtime, *precision}, exact.target});
    lower.target.precision = *precision;
    lower.attempt([&] { enter(lower); });
  }
  put_out_the_wrong(entrants, Tolerance(contest.graph));
  take_turns(entrants);

  Times times;
  for (const Entrant& entrant : entrants) times.push_back(entrant.time);
  return times;
}

}  // namespace inferry::runtime
