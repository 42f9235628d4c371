#include <algorithm>

#include "core/error.h"
#include "pipeline/sinks/sink.h"

namespace inferry::pipeline {
namespace {

fs::path identity_of(const fs::path& file) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(file, error), error);
  return error ? file : resolved;
}

}  // namespace

void Claims::add_input(const fs::path& file) { inputs_.insert(identity_of(file)); }

void Claims::add_listed_input(const fs::path& file) {
  listed_folders_.insert(identity_of(file).parent_path());
}

void Claims::check(const fs::path& path) const {
  const fs::path identity = identity_of(path);
  if (inputs_.contains(identity))
    fail_usage("{}: it is an input of this run, and would be overwritten; write elsewhere", path.string());
  if (listed_folders_.contains(identity.parent_path()) && is_file(path) && !outputs_.contains(identity)) {
    fail_usage("{}: it lies among the listed inputs, and would be overwritten; write to another folder",
               path.string());
  }
  const auto is_in_it = [&](const fs::path& input) {
    return input.parent_path() / "" == identity / "" && is_media_sink(input);
  };
  if (is_folder(path) && std::ranges::any_of(inputs_, is_in_it)) {
    fail_usage("{}: it holds inputs of this run, which would be overwritten; write to another folder",
               path.string());
  }
}

bool Claims::claim(const fs::path& file) {
  check(file);
  return outputs_.insert(identity_of(file)).second;
}

fs::path Claims::claim_numbered(const fs::path& file) {
  fs::path candidate = file;
  while (!claim(candidate)) {
    const int number = ++last_number_.try_emplace(file, 1).first->second;
    candidate.replace_filename(
        fmt::format("{}-{}{}", file.stem().string(), number, file.extension().string()));
  }
  return candidate;
}

}  // namespace inferry::pipeline
