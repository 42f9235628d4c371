#include "sinks/common/line_file.h"

namespace inferry::pipeline {
namespace {

/// Within a JSON string a quote is escaped, so none of these can be part of a name.
media::Provenance provenance_of_json(std::string_view line) {
  using media::Provenance;
  constexpr auto npos = std::string_view::npos;
  const std::size_t end = line.find(R"(, "runtime": ")");
  const std::string_view header = line.substr(0, end);
  const bool starts_right = line.starts_with(R"({"source": ")") || line.starts_with(R"({"event": ")");
  if (!starts_right || end == npos || header.find(R"(", "frame": )") == npos) return Provenance::unknown;
  return header.find(R"(, "clock": )") == npos ? Provenance::result : Provenance::recording;
}

class JsonLines : public LineSink {
 public:
  JsonLines(const Location& sink, const SinkContext& context)
      : LineSink(sink, context, {provenance_of_json}) {}

  void write(const Result& result, const Origin& origin) override {
    std::string& lines = pending();
    if (takes_result(result, origin.stream)) (lines += result.to_json()) += '\n';
  }

  void write_event(const PendingEvent& event, const StreamInfo& /*stream*/) override {
    (pending() += event.event.to_json()) += '\n';
  }
};

bool is_json_lines(const Location& sink, const Models& /*models*/) {
  const std::string extension = extension_of(sink.text);
  std::error_code ignored;
  return sink.text == "-" || extension == ".jsonl" || extension == ".ndjson" ||
         sink.text.starts_with("/dev/") || fs::is_fifo(sink.text, ignored);
}

}  // namespace

SinkFactory json_lines_sink() {
  return {.rank = Rank::other,
          .forms = "-, a .jsonl file",
          .accepts = is_json_lines,
          .check = claim_lines,
          .open = make_sink<JsonLines>,
          .queue = SinkQueuePolicy{.keeps_pictures = false, .retries = true}};
}

}  // namespace inferry::pipeline
