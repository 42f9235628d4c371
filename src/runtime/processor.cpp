#include "runtime/processor.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "core/text.h"

namespace inferry::runtime {
namespace {

struct Processor {
  std::string make;
  std::string sets;
};

bool begins_with_any(std::string_view text, std::initializer_list<std::string_view> beginnings) {
  return std::ranges::any_of(beginnings, [&](std::string_view one) { return text.starts_with(one); });
}

Processor read_first_processor() {
  std::ifstream processors("/proc/cpuinfo");
  std::string make;
  std::vector<std::string> sets;
  for (std::string line; std::getline(processors, line) && (!line.empty() || sets.empty());) {
    if (begins_with_any(line, {"cpu family", "model", "CPU implementer", "CPU part"})) make += line + "\n";
    if (begins_with_any(line, {"flags", "Features"})) sets = split(line, " \t:");
  }
  std::erase_if(sets, [](const std::string& name) {
    return !begins_with_any(name,
                            {"sse4", "avx", "amx", "fma", "f16c", "asimd", "sve", "sme", "bf16", "i8mm"});
  });
  std::ranges::sort(sets);
  return {make, join(sets, " ")};
}

/// Never destroyed: a thread that was left behind may compile while the process exits.
const Processor& first_processor() {
  static const auto& processor = *new Processor(read_first_processor());
  return processor;
}

}  // namespace

const std::string& instruction_sets() { return first_processor().sets; }
const std::string& processor_make() { return first_processor().make; }

}  // namespace inferry::runtime
