#include "cli/arguments/arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "inferry/error.h"

namespace inferry::cli {

std::vector<Parameter> library_flags(Level last) {
  const auto dashed = [](std::string_view word) {
    std::string text(word);
    std::ranges::replace(text, '_', '-');
    return text;
  };
  std::vector<Parameter> flags;
  for (const detail::Option& option : detail::all_options()) {
    if (option.group.level > last) continue;
    const std::string letter = option.letter == 0 ? "" : fmt::format("-{},", option.letter);
    flags.push_back({letter + "--" + dashed(option.key), std::string(option.value), option.help, {}, option});
    std::ranges::transform(option.choices, std::back_inserter(flags.back().choices), dashed);
  }
  return flags;
}

const std::vector<std::string>& Arguments::operator[](std::string_view name) const {
  for (const Parameter& parameter : parameters) {
    if (parameter.is_named(name)) return parameter.given;
  }
  throw std::logic_error(fmt::format("the command has no parameter {}", name));
}

LogLevel Arguments::log_level() const {
  return has("--verbose") ? LogLevel::debug : has("--quiet") ? LogLevel::warning : LogLevel::info;
}

std::vector<std::filesystem::path> Arguments::model_files() const {
  return {(*this)["--model"].begin(), (*this)["--model"].end()};
}

void Arguments::apply(RunFile& run) const {
  using enum detail::Option::Type;
  for (const Parameter& flag : parameters) {
    if (!flag.option || flag.given.empty()) continue;
    if (const auto type = flag.option->type; type == list || type == regions) {
      run.set(flag.option->key, fmt::format("{}", fmt::join(flag.given, type == list ? "," : "|")));
    } else if (flag.option->key == "line" || flag.option->key == "zone") {
      detail::set_list(run, flag.option->key, flag.given);  // Only as one list do they show a doubled name.
    } else {
      for (const std::string& value : flag.given) run.set(flag.option->key, value);
    }
  }
}

RunFile Arguments::configured_run() const {
  const std::vector<std::string>& files = (*this)["--config"];
  if (files.size() > 1) throw UsageError("--config: a run has one run file; join them, or give one");
  RunFile run;
  run.models.resize(1);
  run.sources.resize(1);
  if (!files.empty()) run = RunFile::read(files[0]);
  if (has("--model")) {
    run.edit([files, paths = model_files()](RunFile& each) {
      if (each.models.size() > 1)
        throw UsageError(files.back() +
                         " has several models, so -m cannot tell which to replace; edit the file");
      each.models[0].paths = paths;
    });
  }
  return run;
}

RunFile Arguments::run_of(std::vector<std::filesystem::path> model,
                          const std::vector<std::string>& sources) const {
  RunFile run{.models = {{std::move(model)}}};
  for (const std::string& source : sources) run.sources.push_back({source});
  apply(run);
  run.models[0].options.threads = run.options.threads;
  return run;
}

}  // namespace inferry::cli
