#include "pipeline/roster.h"

#include <algorithm>

namespace inferry::pipeline {
namespace {

/// What the scheduler does not count.
void describe_stream(const Stream& stream, SourceStats& stats) {
  stream.counts.copy_to(stats);
  stats.decoder = stream.connection.decoder();
  stats.connection = stream.is_camera() ? std::optional(stream.connection.status()) : std::nullopt;
}

}  // namespace

void Roster::seat_after_namesake(Joiner& joiner, const std::function<bool(const Stream&)>& is_leaving,
                                 std::set<std::size_t>& taken) const {
  Stream& stream = *joiner.stream;
  for (auto [entry, end] = places_.equal_range(stream.name()); entry != end; ++entry) {
    const std::size_t place = entry->second;
    const StreamPtr holder =
        running_.contains(place) ? std::prev(running_.upper_bound(place))->second : nullptr;
    if ((holder && !is_leaving(*holder)) || !taken.insert(place).second) continue;
    stream.place = place;
    joiner.predecessor = holder;
    SourceStats before;
    holder ? holder->counts.copy_to(before) : scheduler_.with_counters([&] { before = *counters_[place]; });
    stream.counts.set_all(before);
    return;
  }
}

std::vector<Joiner> Roster::seat(const std::vector<StreamPtr>& streams,
                                 const std::function<bool(const Stream&)>& is_leaving) const {
  const std::lock_guard lock(mutex_);
  std::vector<Joiner> joiners;
  std::set<std::size_t> taken;
  std::size_t next = counters_.size();
  for (const StreamPtr& stream : streams) {
    Joiner& joiner = joiners.emplace_back(Joiner{stream});
    stream->place = next;
    if (stream->plan.names.size() == 1) seat_after_namesake(joiner, is_leaving, taken);
    if (stream->place == next) next += stream->plan.names.size();
  }
  return joiners;
}

void Roster::add(const std::vector<Joiner>& joiners) {
  const std::lock_guard lock(mutex_);
  for (const Joiner& joiner : joiners) {
    Stream& stream = *joiner.stream;
    const std::vector<std::string>& names = stream.plan.names;
    if (stream.place == counters_.size()) {
      if (names.size() == 1) places_.emplace(names[0], stream.place);
      for (const std::string& name : names) counters_.push_back(&scheduler_.add_counters(name));
    }
    const auto own = std::span(counters_).subspan(stream.place, names.size());
    stream.connect({own.begin(), own.end()}, joiner.predecessor != nullptr);
    running_.emplace(stream.place, joiner.stream);
  }
}

void Roster::strike(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  scheduler_.with_counters([&] {
    describe_stream(stream, stream.counters());
    for (std::size_t i = 0; i < stream.plan.names.size(); ++i) stream.counters(i).ended = true;
  });
  scheduler_.forget(*stream.queue);
  running_.erase(std::find_if(running_.lower_bound(stream.place), running_.end(),
                              [&](const auto& entry) { return entry.second.get() == &stream; }));
}

std::vector<StreamPtr> Roster::running() const {
  const std::lock_guard lock(mutex_);
  std::vector<StreamPtr> streams;
  streams.reserve(running_.size());
  for (const auto& [place, stream] : running_) streams.push_back(stream);
  return streams;
}

std::vector<SourceStats> Roster::stats(bool is_over) const {
  const std::lock_guard lock(mutex_);
  std::vector<SourceStats> all = scheduler_.counters();
  for (const auto& [place, stream] : running_) {
    describe_stream(*stream, all[place]);
    for (std::size_t i = 0; i < stream->plan.names.size(); ++i) all[place + i].ended = is_over;
  }
  return all;
}

}  // namespace inferry::pipeline
