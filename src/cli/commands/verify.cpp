#include "inferry/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/commands.h"
#include "cli/terminal/console.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

std::string only(const Arguments& arguments, const char* flag) {
  const std::vector<std::string>& given = arguments[flag];
  if (given.size() > 1)
    throw UsageError(fmt::format("{} is given {} times; give it once", flag, given.size()));
  return given.empty() ? "" : given[0];
}

template <class Number>
Number number(const Arguments& arguments, const char* flag) {
  Number value{};
  const std::string text = only(arguments, flag);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size())
    throw UsageError(fmt::format("{}: \"{}\" is not {}", flag, text,
                                 std::is_integral_v<Number> ? "a whole number" : "a number, such as 0.2"));
  return value;
}

VerifyOptions options_of(const Arguments& arguments) {
  VerifyOptions options{.layers = arguments.has("--layers"),
                        .save = only(arguments, "--save"),
                        .worst_folder = only(arguments, "-o")};
  if (const std::vector<std::string>& references = arguments["--reference"]; !references.empty()) {
    options.reference = references[0];
    options.later_references.assign(references.begin() + 1, references.end());
  }
  if (arguments.has("--tolerance")) options.tolerance = number<double>(arguments, "--tolerance");
  if (arguments.has("--max-frames")) options.max_frames = number<int>(arguments, "--max-frames");
  if (arguments.has("--reference-recipe"))
    options.reference_recipe = Recipe::read(only(arguments, "--reference-recipe"));
  return options;
}

std::string line(std::string name, const std::string& text) {
  std::ranges::replace(name, '_', ' ');
  return fmt::format("{:<15} {}\n", name, printable(text));
}

std::string as_text(const Verification::LayerComparison& layers) {
  if (layers.layer.empty())
    return fmt::format("all {} agree: the greatest relative error is {:.2g}", layers.compared, layers.error);
  return fmt::format("they part at {} ({}), after {} that agree: {}", layers.layer, layers.op,
                     layers.compared - 1,
                     std::isfinite(layers.error) ? fmt::format("its relative error is {:.2g}", layers.error)
                                                 : "it is not finite, or has another shape");
}

std::string figures_of(const Verification& report) {
  std::string text = line("reference", report.reference.model + " on " + report.reference.runtime) +
                     line(report.name.empty() ? "inputs" : "objects",
                          std::to_string(report.inputs) +
                              (report.crops > 0 ? fmt::format(", and {} crops", report.crops) : "")) +
                     "\n";
  for (const Verification::Figure& figure : report.figures) {
    text += line(figure.name,
                 fmt::format("{:.3f}  at {} {:.3g}{}", figure.value, figure.is_minimum ? "least" : "most",
                             figure.limit, figure.passes() ? "" : "  FAILS"));
  }
  if (report.failed > 0) text += line("errors", fmt::format("{}  FAILS", report.failed));
  if (report.layers) text += line("layers", as_text(*report.layers));
  const Verification::Sample& worst = report.worst.at(0);
  if (!report.agrees)
    text += line("worst", worst.source + (worst.frame > 0 ? fmt::format(", frame {}", worst.frame) : ""));
  return text;
}

/// Of the model, and then of each that follows it.
std::string models_of(const Verification& report) {
  std::string text = report.name.empty() ? "" : "\n" + line("then", report.name);
  text += line("target", report.target.model + " on " + report.target.runtime);
  if (report.inputs > 0) text += figures_of(report);
  for (const Verification& next : report.then) text += models_of(next);
  return text;
}

bool is_within_tolerance(const Verification& report) {
  return report.inputs > 0 && report.failed == 0 &&
         std::ranges::all_of(report.figures, &Verification::Figure::passes) &&
         std::ranges::all_of(report.then, is_within_tolerance);
}

std::string as_text(const Verification& report) {
  std::string text = models_of(report);
  const bool is_within = is_within_tolerance(report);
  text += report.agrees ? "\nThe target agrees with the reference.\n"
          : is_within   ? "\nThe target is within the tolerance, but has a fault that costs accuracy.\n"
                        : "\nThe target disagrees with the reference.\n";
  for (const Verification::Finding& finding : report.findings)
    text += "\n" + line("cause", finding.cause) + line("", finding.explanation) + line("cure", finding.cure);
  return text;
}

/// Of a run file, only the model and its cascade count.
Model target_of(const Arguments& arguments) {
  RunFile run = arguments.configured_run();
  if (run.models.size() > 1 || run.models[0].paths.empty()) {
    throw UsageError(fmt::format(
        "{}: it has {} models, and verify takes one, with its cascade; give a file with one, or -m",
        arguments["--config"][0], run.models[0].paths.empty() ? 0 : run.models.size()));
  }
  arguments.apply(run);
  for (const std::string& next : arguments["--then"]) run.set("then", next);
  RunFile::ModelEntry& model = run.models[0];
  if (model.options.threads == 0) model.options.threads = run.options.threads;
  return model.open();
}

int execute_verify(const Arguments& arguments) {
  if (!(arguments.has("--model") || arguments.has("--config")) || !arguments.has("source"))
    throw UsageError("name a model and some of your own pictures: inferry verify -m MODEL SOURCE...");
  const VerifyOptions options = options_of(arguments);
  const Verification report = verify(target_of(arguments), arguments["source"], options);
  print(arguments.has("--json") ? report.to_json() + "\n" : as_text(report));
  return report.agrees ? 0 : 1;
}

}  // namespace

const Command verify_command{
    "verify",
    "Check that a runtime or engine gives the reference's answers, and if not, find out why",
    R"(Examples:
  inferry verify -m yolov8n.onnx -r tensorrt --precision float16 photos/
  inferry verify -m net.rknn --reference net.onnx photos/ -o worst/
  inferry verify -m det.onnx --then rec.onnx -r openvino pages/
  inferry verify -m net.onnx photos/ --save reference.json
  inferry verify -m net.rknn --reference reference.json photos/

Exit status: 0 they agree, 1 they differ or could not be compared, 2 wrong usage.)",
    {model_flag,
     {"source", "PATH", "Your own pictures: files, folders, globs, lists or videos"},
     {"--then", "MODEL", "Verify this model too, on the crop of each object; repeatable"},
     {"--config", "RUN.toml", "Take the model and its cascade from a run file; flags win"},
     {"--reference", "PATH",
      "A model, or a file from --save; default the ONNX model, as exported; repeat for each --then"},
     {"--reference-recipe", "FILE", "How the reference takes pictures; the flags below are the target's"},
     {"--tolerance", "SHARE", "How far the results may differ; default 0.2, or 0.25 for under 8 pictures"},
     {"--max-frames", "N", "Inputs to take from each source, spread over it; default 50"},
     {"--layers", "", "Find the first layer at which the two part"},
     {"--save", "FILE.json", "Store the reference's answers, for a board without the ONNX file"},
     {"-o,--output", "FOLDER/", "Write the worst pictures, reference and target side by side"},
     {"--json", "", "Print it as JSON"}},
    Level::model,
    execute_verify};

}  // namespace inferry::cli
