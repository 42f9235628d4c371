#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <tuple>
#include <utility>

#include "cli/commands.h"
#include "cli/terminal/console.h"
#include "inferry/devices.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

constexpr const char* examples = R"(Examples:
  inferry run -m yolov8n.onnx photo.jpg -o boxes.jpg
  inferry inspect yolov8n.onnx
  inferry run --help)";

/// CLI11 reads "[a,b]" as a list, has uses of its own for "++", "%%" and "{}", and forgets "--" once a source
/// has come. Files may have any such name, so those words pass through it behind this character.
constexpr char shield = '\x1f';

/// In reverse, as CLI11 takes them.
std::vector<std::string> shielded(std::span<const std::string> arguments) {
  std::vector<std::string> words;
  bool has_flags = true;
  for (const std::string& word : arguments) {
    if (word == "--" && !words.empty() && std::exchange(has_flags, false)) continue;
    const bool is_special =
        word.starts_with('[') || word.starts_with(shield) || word == "++" || word == "%%" || word == "{}";
    words.push_back(is_special || !has_flags ? shield + word : word);
  }
  std::ranges::reverse(words);
  return words;
}

std::vector<std::string> unshielded(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.starts_with(shield)) word.erase(0, 1);
  }
  return words;
}

/// Below a hundred flags, nobody would find the examples.
class ExamplesFirst : public CLI::Formatter {
 public:
  explicit ExamplesFirst(std::string text) : text_(std::move(text)) { column_width(32); }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    return fmt::format("{}\n{}\n", CLI::Formatter::make_usage(app, std::move(name)), text_);
  }

 private:
  std::string text_;
};

/// The common ones, then the command's own, then the library's. Recipes come last, as most models need none.
std::vector<Parameter*> in_order_of_help(Command& command) {
  std::vector<Parameter*> parameters;
  for (Parameter& parameter : command.parameters) parameters.push_back(&parameter);
  std::ranges::stable_sort(parameters, {}, [&command](const Parameter* one) {
    const auto place = std::ranges::find(command.common, one->last_name()) - command.common.begin();
    const Level level = one->option ? one->option->group.level : Level::run;
    return std::tuple(place, one->option.has_value(), level == Level::model, level != Level::run);
  });
  return parameters;
}

void declare(CLI::App& app, Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.job)->footer("");
  parser.formatter(std::make_shared<ExamplesFirst>(command.examples));
  for (Parameter* next : in_order_of_help(command)) {
    Parameter& parameter = *next;
    std::vector<std::string>& given = parameter.given;
    const auto set = [&given] { given = {"true"}; };
    const auto take = [&given](const CLI::results_t& words) { return !(given = unshielded(words)).empty(); };
    CLI::Option* option = parameter.value.empty()
                              ? parser.add_flag_callback(parameter.names, set, parameter.help)
                              : parser.add_option(parameter.names, take, parameter.help)
                                    ->type_name(parameter.value)
                                    ->take_all();
    if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
    const bool leads = !parameter.option || std::ranges::count(command.common, parameter.last_name()) > 0;
    if (!leads) option->group(std::string(parameter.option->group.heading));
  }
}

}  // namespace

int dispatch(const std::vector<std::string>& arguments) {
  CLI::App app("Takes a trained model to the device it must run on.", "inferry");
  app.set_version_flag("--version", fmt::format("inferry {}", version()));
  app.require_subcommand(0, 1);
  app.footer(examples);
  app.get_formatter()->column_width(32);

  std::array commands{run_command,    serve_command,    inspect_command,   devices_command,
                      build_command,  convert_command,  bench_command,     eval_command,
                      verify_command, check_op_command, new_plugin_command};
  for (Command& command : commands) {
    if (command.library_flags)
      std::ranges::move(library_flags(*command.library_flags), std::back_inserter(command.parameters));
    command.parameters.push_back({"-v,--verbose", "", "Log more"});
    command.parameters.push_back({"-q,--quiet", "", "Log only warnings and errors"});
  }
  if (arguments.size() > 1 && arguments[0] == "__complete") {
    print_completions(commands, std::vector<std::string>(arguments.begin() + 1, arguments.end()));
    return 0;
  }
  if (arguments.size() == 1 && arguments[0] == "__describe") {
    print_description(commands);
    return 0;
  }
  for (Command& command : commands) declare(app, command);

  try {
    app.parse(shielded(arguments));
  } catch (const CLI::Success& shown) {
    std::ostringstream text;
    const int status = app.exit(shown, text);
    print(text.str());
    return status;
  } catch (const CLI::ParseError& error) {
    const auto is_dashed_file = [](const std::string& word) {
      std::error_code ignored;
      return word.starts_with('-') && std::filesystem::exists(word, ignored);
    };
    if (std::ranges::any_of(app.remaining(true), is_dashed_file))
      throw UsageError(fmt::format("{}; give a file whose name starts with a dash after --", error.what()));
    const auto chosen = app.get_subcommands();
    throw UsageError(fmt::format("{}; see `inferry {}--help`", error.what(),
                                 chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return wrong_usage;
  }
  const Command& command = *std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name);
  const Arguments given{command.parameters};
  set_log_level(given.log_level());
  return command.execute(given);
}

}  // namespace inferry::cli
