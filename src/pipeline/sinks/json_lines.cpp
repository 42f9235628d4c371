#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "core/error.h"
#include "pipeline/route.h"
#include "pipeline/sinks/sink.h"

namespace inferry::pipeline {
namespace {

File open_output(const fs::path& path) {
  if (path == "-") return {STDOUT_FILENO, "standard output"};
  if (path.has_parent_path()) create_folders(path.parent_path());
  return {path, O_WRONLY | O_CREAT | O_TRUNC};
}

/// Writes whole lines only, as soon as no more are ready, so that a reader and a crash both see whole lines.
class JsonLines : public Sink {
 public:
  explicit JsonLines(const fs::path& path) : file_(open_output(path)) {}

  void write(const Result& result, const Item& item) override {
    if (!item.route->plan.options.events) (pending_ += result.to_json()) += '\n';
  }

  void tell(const Event& event, const Route& /*route*/) override { (pending_ += event.to_json()) += '\n'; }

  void flush() override {
    if (pending_.empty()) return;
    const std::string lines = std::exchange(pending_, {});
    const off_t start = lseek(file_.descriptor(), 0,
                              (fcntl(file_.descriptor(), F_GETFL) & O_APPEND) != 0 ? SEEK_END : SEEK_CUR);
    try {
      file_.write(lines);
    } catch (const Error&) {
      // A full disk takes part of a line. If that cannot be undone, the error below is still the one to tell.
      const off_t written = std::max<off_t>(lseek(file_.descriptor(), 0, SEEK_CUR) - start, 0);
      const auto whole = static_cast<off_t>(std::string_view(lines).substr(0, written).rfind('\n') + 1);
      if (start >= 0 && whole < written && ftruncate(file_.descriptor(), start + whole) == 0)
        lseek(file_.descriptor(), start + whole, SEEK_SET);  // The shell may write on from here.
      throw;
    }
  }

 private:
  File file_;
  std::string pending_;
};

}  // namespace

SinkPtr open_json_lines(const fs::path& path) { return std::make_unique<JsonLines>(path); }

}  // namespace inferry::pipeline
