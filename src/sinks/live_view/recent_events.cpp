#include "sinks/live_view/recent_events.h"

#include <set>

#include "core/text.h"
#include "pipeline/outputs/json.h"
#include "pipeline/outputs/result_bytes.h"
#include "sinks/common/preview.h"

namespace inferry::pipeline {

void RecentEvents::add(PendingEvent event) {
  constexpr std::size_t most_events = 50;
  constexpr std::size_t most_bytes = std::size_t{64} << 20U;
  const std::lock_guard lock(mutex_);
  events_.push_front(std::make_shared<const PendingEvent>(std::move(event)));
  ++added_;
  if (events_.size() > most_events) events_.pop_back();
  // The oldest lose their pictures first.
  std::size_t bytes = 0;
  std::set<const Snapshot*> counted;
  for (Entry& entry : events_) {
    if (!entry->snapshot) continue;
    if (counted.insert(entry->snapshot.get()).second) bytes += entry->snapshot->bytes();
    bytes += bytes_of_findings(entry->event.result);
    if (bytes <= most_bytes || entry == events_.front()) continue;
    PendingEvent bare{entry->event};
    drop_map_pixels(bare.event.result);
    entry = std::make_shared<const PendingEvent>(std::move(bare));
  }
}

std::string RecentEvents::list() const {
  std::unique_lock lock(mutex_);
  const std::deque<Entry> events = events_;
  std::uint64_t number = added_;
  lock.unlock();  // The disk may be slow.
  Json all = Json::array();
  for (const Entry& entry : events) {
    const Event& event = entry->event;
    Json json = json_of(event);
    json["number"] = number--;
    json["source"] = event.result.source;
    json["time"] = rounded(event.result.time, 3);
    if (event.result.clock) json["clock"] = rounded(*event.result.clock, 3);
    json["picture"] = entry->snapshot != nullptr;
    json["clip"] = !event.clip.empty() && is_file(event.clip);
    all.push_back(std::move(json));
  }
  return json_line(std::move(all)) + "\n";
}

RecentEvents::Entry RecentEvents::find(std::string_view number) const {
  const std::uint64_t wanted = parse_number<std::uint64_t>(number).value_or(0);
  const std::lock_guard lock(mutex_);
  return wanted <= added_ && added_ - wanted < events_.size() ? events_[added_ - wanted] : nullptr;
}

server::Reply RecentEvents::answer(std::string_view path) const {
  constexpr int thumbnail_side = 320;
  if (path == "/events") return {.type = "application/json", .body = list()};
  const std::string_view name = path.substr(std::string_view("/events/").size());
  const std::size_t digits = std::min(name.find_first_of("-."), name.size());
  const std::string_view kind = name.substr(digits);
  if (const Entry entry = find(name.substr(0, digits))) {
    if (kind == ".mp4" && !entry->event.clip.empty()) return {.type = "video/mp4", .file = entry->event.clip};
    if (kind == ".jpg" && entry->snapshot)
      return {.type = "image/jpeg", .body = preview_jpeg(entry->with_picture().result)};
    if (kind == "-small.jpg" && entry->snapshot)
      return {.type = "image/jpeg", .body = preview_jpeg(entry->with_picture().result, thumbnail_side)};
  }
  return {.status = 404, .body = "No recent event has that.\n"};
}

}  // namespace inferry::pipeline
