#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "inferry/export.h"
#include "inferry/model.h"

namespace inferry {

struct VerifyOptions {
  /// Another model, or answers that `save` stored. By default, the ONNX model that the target is or holds.
  std::filesystem::path reference{};
  Recipe reference_recipe{};  ///< Beats the reference's recipe file and metadata.

  /// Sets each `Figure::limit`, by docs/reference/verify.md. By default 0.2, or 0.25 for under 8 pictures.
  std::optional<double> tolerance{};
  int max_frames = 0;  ///< Of each source, spread over it; 0 for 50, or as many as were saved.
  bool layers = false;

  std::filesystem::path save{};          ///< If set, receives the reference's answers.
  std::filesystem::path worst_folder{};  ///< If set, a folder for the worst pictures, with both results.

  /// For the later models of a cascade, each before those that follow it. One that has none here is compared
  /// with its part of a saved `reference`, or else with the ONNX model that it is or holds.
  std::vector<std::filesystem::path> later_references{};
};

struct INFERRY_API Verification {
  /// One measure of how alike the results are.
  struct Figure {
    std::string name{};
    double value = 0;
    double limit = 0;
    bool is_minimum = true;  ///< The value must reach the limit; else it must not pass it.

    bool passes() const { return is_minimum ? value >= limit : value <= limit; }
  };

  struct Finding {
    std::string cause{};        ///< As in docs/reference/verify.md; "unknown" where no hypothesis fits.
    std::string explanation{};  ///< With the evidence, for people.
    std::string cure{};         ///< Flags, or what to change in the export or conversion.
  };

  /// Where two runs of one graph first differ by more than their precision explains.
  struct LayerComparison {
    int compared = 0;     ///< Tensors, up to and with the first that parts.
    double limit = 0;     ///< A layer parts if its error is greater by this than any before it.
    double error = 0;     ///< Relative: that of the first that parts, or else the greatest.
    std::string layer{};  ///< It and the rest are empty if none parts.
    std::string op{};
    std::string tensor{};
  };

  struct Side {
    std::string model{};
    std::string runtime{};
  };
  struct Sample {
    std::string source{};
    std::int64_t frame = 0;
    double difference = 0;  ///< From 0 for the same results to 1 for nothing in common.
    std::string error{};    ///< If the target gave no result, why.
  };

  bool agrees = false;
  Side target{};
  Side reference{};
  int inputs = 0;
  int crops = 0;   ///< Of those pictures, added where they are too few to judge by.
  int failed = 0;  ///< Inputs and crops for which the target gave an error.
  double tolerance = 0;
  std::vector<Figure> figures{};
  std::vector<Finding> findings{};  ///< Empty if they agree; else the weightiest first.
  std::vector<Sample> worst{};
  std::optional<LayerComparison> layers{};

  /// One for each model that follows this one, whose inputs are the objects that this one's reference finds.
  /// `agrees` and `findings` take theirs in.
  std::vector<Verification> then{};
  std::string name{};  ///< Of such a model.

  std::string to_json() const;
};

/// Runs the sources through `target` and a reference, and compares the results. If they differ, it finds out
/// why. Sources are files, folders, globs and lists. It throws only where no comparison can be made.
INFERRY_API Verification verify(const Model& target, const std::vector<std::string>& sources,
                                const VerifyOptions& options = {});

}  // namespace inferry
