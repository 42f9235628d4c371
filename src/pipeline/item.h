#pragma once

#include <functional>

#include "inferry/pipeline.h"
#include "pipeline/clock.h"
#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {

struct ModelSlot;
struct StreamQueue;
class Stream;

/// A request that has yet to get its reply. Only whoever takes it off the scheduler's books calls `on_reply`.
struct OpenRequest {
  OnReply on_reply{};
  Recipe recipe{};
  std::shared_ptr<const ModelSlot> slot{};
  double timeout = 0;
  Clock::time_point deadline{};
};

/// One input, from its reading until its results have been delivered.
struct Item {
  // From the source.
  Input input{};
  std::function<Input()> load{};  ///< If set, a worker calls it for `input`: stills are decoded in parallel.
  std::string file{};             ///< Set where a source consists of several files.
  std::size_t source = 0;         ///< Which of its stream's names it is counted under.
  std::int64_t frame = 0;
  bool still = false;  ///< It stands alone, and is no frame of a stream.

  bool undecoded = false;  ///< A frame that has only its time, since sampling is to leave it out.

  double read_seconds = 0;
  std::int64_t skipped = 0;     ///< Pictures before it that a camera's decoder had no time for.
  Clock::time_point arrived{};  ///< The scheduler sets it, unless the source has.

  // From its stream.
  SourceStats* counters = nullptr;
  std::shared_ptr<Stream> stream{};
  bool is_filtered = false;  ///< Filters have looked at it, so later frames may repeat its results.
  bool unchanged = false;    ///< A filter holds it back from the models, and the last results are repeated.
  std::size_t places = 1;    ///< In a batch: one for each tile.

  std::shared_ptr<OpenRequest> request{};  ///< In place of a stream.

  // From the scheduler.
  StreamQueue* queue = nullptr;
  std::uint64_t sequence = 0;
  std::size_t model = 0;  ///< The one that a worker is to take it through.
  std::size_t step = 0;   ///< How many models it has been through.
  int weight = 0;
  bool dropped = false;
  bool deferred = false;

  // From a worker, or a source that failed.
  Clock::time_point taken{};  ///< For its first model.
  bool readable = true;
  std::vector<Result> results{};
  std::vector<Sight> sights{};
  std::string error{};
  std::exception_ptr failure{};  ///< The same, for a request.
  bool hopeless = false;  ///< The error is the caller's, and the source's later inputs would have it too.
  bool ends_run = false;  ///< The error is the model's, and every picture would have it.
  bool hung = false;      ///< It stands in for an item whose worker has not returned.
};

using ItemPtr = std::unique_ptr<Item>;
using Items = std::vector<ItemPtr>;

inline ItemPtr make_item(Item item) { return std::make_unique<Item>(std::move(item)); }

inline ItemPtr item_of_frame(Frame picture, std::int64_t number) {
  const bool undecoded = picture.empty();
  return make_item({.input = {.picture = std::move(picture)}, .frame = number, .undecoded = undecoded});
}

}  // namespace inferry::pipeline
