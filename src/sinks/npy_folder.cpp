// `-o npy:FOLDER/`: each array under its source's name.
#include "core/error.h"
#include "sinks/arrays/array_sink.h"

namespace inferry::pipeline {
namespace {

bool is_npy_folder(const Location& sink, const Models& /*models*/) { return sink.text.starts_with("npy:"); }

/// The guard keeps each of its files clear of inputs, as it is named.
void check_npy_folder(const Location& sink, const SinkContext& /*context*/) {
  if (sink.argument.empty() || !names_a_folder(sink.argument))
    fail_usage("{}: it names no folder; write npy:FOLDER/, or x.npy for one array", sink.shown());
}

}  // namespace

SinkFactory npy_folder_sink() {
  return {.rank = Rank::prefix,
          .forms = "npy:FOLDER/",
          .accepts = is_npy_folder,
          .check = check_npy_folder,
          .open = [](const Location& sink,
                     const SinkContext& context) { return open_array_sink(sink.argument, context); },
          .only_draws = true};
}

}  // namespace inferry::pipeline
