#include "builtin/program/program.h"

#include <algorithm>
#include <map>

#include "builtin/program/epilogue.h"

namespace inferry::builtin {

Program::Program(const Kernels& kernels, std::vector<Step> steps, std::vector<View> inputs,
                 std::vector<View> outputs, std::size_t buffers)
    : kernels_(kernels),
      steps_(std::move(steps)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      places_(buffers) {
  drop_unneeded();
  plan_memory();
  for (const Step& step : steps_) scratch_floats_ = std::max(scratch_floats_, round_up(step.scratch, 16));
}

void Program::drop_unneeded() {
  std::set<const Buffer*> needed;
  for (const View& output : outputs_) needed.insert(output.buffer.get());
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (step->epilogue) step->epilogue->finish(needed, *step);
    const auto is_needed = [&](const View& view) { return needed.contains(view.buffer.get()); };
    if (std::ranges::none_of(step->writes, is_needed)) *step = {};
    for (const View& view : step->reads) needed.insert(view.buffer.get());
  }
  std::erase_if(steps_, [](const Step& step) { return !step.run; });
}

/// Each buffer takes the lowest gap that holds it. That keeps the arena small, so that most of what is
/// written is still in a cache from its last use.
void Program::plan_memory() {
  std::vector<const Step*> last_use(places_.size());
  for (const Step& step : steps_) {
    for (const auto* views : {&step.reads, &step.writes}) {
      for (const View& view : *views) {
        if (!view.is_constant()) last_use[view.buffer->number] = &step;
      }
    }
  }
  for (const View& output : outputs_) {
    if (!output.is_constant()) last_use[output.buffer->number] = nullptr;
  }
  std::map<Index, std::size_t> taken;  // Numbers, by their offsets.
  for (const Step& step : steps_) {
    for (const View& view : step.writes) {
      const Buffer& buffer = *view.buffer;
      Place& place = places_[buffer.number];
      if (place.size > 0) continue;
      place.size = buffer.elements * static_cast<Index>(size_of(buffer.type));
      for (const auto& [offset, number] : taken) {
        if (offset - place.offset >= place.size) break;
        place.offset = round_up(offset + places_[number].size, 64);
      }
      taken[place.offset] = buffer.number;
      arena_bytes_ = std::max(arena_bytes_, round_up(place.offset + place.size, 64));
    }
    std::erase_if(taken, [&](const auto& entry) { return last_use[entry.second] == &step; });
  }
}

void Program::run(const Step& step, std::span<std::byte* const> buffers, float* scratch,
                  Threads& threads) const {
  const Work first{kernels_, buffers, scratch, threads};
  threads.for_each(step.items, [&step, &first, this](Index item, int thread) {
    step.run({kernels_, first.buffers, first.scratch + thread * scratch_floats_, first.threads}, item);
  });
}

}  // namespace inferry::builtin
