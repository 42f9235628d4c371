// A fuzz target gives untrusted bytes to one parser. run.sh says what counts as a finding.
#pragma once

#include <map>
#include <stdexcept>
#include <vector>

#include "core/error.h"
#include "io/files.h"

namespace inferry::fuzz {

struct Target {
  /// Inputs that `run` accepts.
  std::vector<std::string> (*seeds)() = nullptr;

  /// It throws `Error` to refuse the input. Any other exception is a finding.
  void (*run)(std::string_view input) = nullptr;

  /// For a format in which changed bytes would seldom get past the syntax.
  std::string (*mutate)(std::string_view input, unsigned seed) = nullptr;
};

/// Each file in targets/ adds one, under its own name.
std::map<std::string, Target>& targets();

inline bool add_target(const std::string& name, const Target& target) {
  return targets().emplace(name, target).second;
}

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(fmt::format("it is not true that {}", property));
}

/// For reading back what we wrote, where a refusal is a finding too.
template <class Body>
auto must_succeed(Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("our own output is refused: {}", error.what()));
  }
}

/// From now on, inferry can open no file outside this folder, whatever paths an input holds.
void confine_to(const fs::path& folder);

/// A file in that folder, which is removed with this object.
class ScratchFile {
 public:
  ScratchFile(std::string_view name, std::string_view bytes);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const fs::path path;
};

/// Takes a digit off the input, by which a target chooses among `count` ways to read the rest.
std::size_t pop_choice(std::string_view& input, std::size_t count);

/// Takes off what comes before the separator, or all if there is none.
std::string_view pop_until(std::string_view& input, std::string_view separator);

inline constexpr std::string_view entry_separator = "\n=== ";

/// An input that begins with "PK" is a zip archive already. Any other gets its checksums here: it lists
/// entries, each as a line with its name and then its bytes.
std::string as_archive(std::string_view input);

/// Such a list of an archive's entries.
std::string entries_of(std::string_view archive);

}  // namespace inferry::fuzz
