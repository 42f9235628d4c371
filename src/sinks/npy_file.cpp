// `-o x.npy`: the first array goes there, and further ones to x-2.npy and so on.
#include "sinks/arrays/array_sink.h"

namespace inferry::pipeline {
namespace {

bool is_npy_file(const Location& sink, const Models& /*models*/) {
  return extension_of(sink.text) == ".npy" && !names_a_folder(sink.text);
}

void claim_npy_file(const Location& sink, const SinkContext& context) {
  context.guard.name(sink.text);
  if (!context.liveness.is_live()) context.guard.will_replace(sink.text);
}

}  // namespace

SinkFactory npy_file_sink() {
  return {.rank = Rank::path,
          .forms = "a .npy file",
          .accepts = is_npy_file,
          .check = claim_npy_file,
          .open = [](const Location& sink,
                     const SinkContext& context) { return open_array_sink(sink.text, context); },
          .only_draws = true};
}

}  // namespace inferry::pipeline
