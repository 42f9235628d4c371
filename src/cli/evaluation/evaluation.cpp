#include "cli/evaluation/evaluation.h"

#include <fmt/format.h>

#include <algorithm>

#include "inferry/error.h"

namespace inferry::cli {

void run_over(const Dataset& dataset, const Model& model, const PipelineOptions& options,
              const std::function<void(const Sample&, const Result&)>& score) {
  if (dataset.samples.empty()) throw Error("there are no labelled pictures; check the folder and --classes");
  Pipeline pipeline(model, options);
  for (const auto& [path, sample] : dataset.samples) pipeline.add_source(path);
  pipeline.add_sink([&](const Result& result) {
    try {
      score(dataset.samples.at(result.source), result);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", result.source, error.what()));
    }
  });
  if (!pipeline.run().ok())
    throw Error(
        "not all pictures could be evaluated, so there is no figure; mend or remove those named above");
}

std::string Evaluation::as_text() const {
  std::vector<std::string> columns;
  std::vector<std::string> means;
  for (const auto& [key, value] : figures.items()) {
    if (!value.is_number_float()) continue;
    columns.push_back(key);
    means.push_back(fmt::format("{} {:.4f}", key, value.get<double>()));
  }
  const auto cell = [](const std::string& column, const std::string& text) {
    return fmt::format(" {:>{}}", text, std::max<std::size_t>(9, column.size()));
  };
  std::string text = fmt::format("{:<24} {:>9}", "class", "instances");
  for (const std::string& column : columns) text += cell(column, column);
  for (const Json& one : figures["classes"]) {
    text += fmt::format("\n{:<24} {:>9}", printable(one["label"].get<std::string>()),
                        one["instances"].get<int>());
    for (const std::string& column : columns)
      text += cell(column, one.contains(column) ? fmt::format("{:.3f}", one[column].get<double>()) : "-");
  }
  text += "\n\n";
  for (const std::string& remark : remarks) text += remark + '\n';
  const auto images = figures["images"].get<std::size_t>();
  const auto left_out = figures["images_left_out"].get<std::size_t>();
  return text + fmt::format("{}{} pictures: {}\n", images,
                            left_out > 0 ? fmt::format(" of {}", images + left_out) : "",
                            fmt::join(means, ", "));
}

}  // namespace inferry::cli
