// Models that are nothing but their outputs, so that a family is tested without a runtime.
#pragma once

#include "families/recognition/competition.h"
#include "support/support.h"

namespace inferry::families {

using Rows = std::vector<std::vector<float>>;

/// [1, rows, columns], or the other way round.
inline Tensor table_of(const Rows& rows, std::string name = "y", bool channels_first = false) {
  const std::size_t columns = rows[0].size();
  std::vector<float> values(rows.size() * columns);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = channels_first ? rows[i % rows.size()][i / rows.size()] : rows[i / columns][i % columns];
  Shape shape{1, std::ssize(rows), static_cast<std::int64_t>(columns)};
  if (channels_first) std::swap(shape[1], shape[2]);
  Tensor table = test::tensor_of(values, shape);
  table.name = std::move(name);
  return table;
}

/// The 84 cells of a 64x64 picture, each with a small box around its centre, and then `zeros` zeros.
inline Rows idle_cells(std::size_t zeros) {
  Rows rows;
  for (const float stride : {8.0F, 16.0F, 32.0F}) {
    for (float y = stride / 2; y < 64; y += stride) {
      for (float x = stride / 2; x < 64; x += stride)
        rows.emplace_back(Rows::value_type{x, y, 4, 4}).resize(4 + zeros);
    }
  }
  return rows;
}

/// It takes pictures of 64x64, and has neither a graph nor metadata unless a test gives it some.
struct Planted {
  explicit Planted(std::vector<Tensor> outputs)
      : facts{.model = "net", .outputs = std::move(outputs), .size = {64, 64}} {
    facts.probe = [this]() -> const std::vector<Tensor>& {
      ++probes;
      return facts.outputs;
    };
    facts.probe_with = [this](Size /*size*/, const Pattern& /*pattern*/) { return facts.probe(); };
    facts.picture = TensorInfo{.shape = {1, 3, 64, 64}, .layout = Layout::nchw};
  }
  Planted(const Planted&) = delete;

  /// Recognises it, and decodes its own outputs.
  Result open(Recipe stated = {}) {
    recipe = std::move(stated);
    const Recognition found = recognise(facts, recipe);
    decoder = found.decode;
    refusal = found.refusal;
    return decoder ? decode(facts.outputs) : Result{};
  }

  Result decode(const std::vector<Tensor>& outputs) const {
    Result result;
    decoder(outputs, ImageTransform::stretch(facts.size, facts.size), result);
    return result;
  }

  ModelFacts facts;
  Recipe recipe;
  Decoder decoder;
  std::string refusal;
  int probes = 0;
};

inline void expect_one(const Result& result, int class_id, float score, const Box& box = {16, 24, 48, 40}) {
  ASSERT_EQ(result.detections.size(), 1);
  const Detection& found = result.detections[0];
  EXPECT_EQ(found.class_id, class_id);
  EXPECT_NEAR(found.score, score, 1e-5);
  EXPECT_THAT((std::array{found.box.x1, found.box.y1, found.box.x2, found.box.y2}),
              testing::Pointwise(testing::FloatNear(1e-3F), {box.x1, box.y1, box.x2, box.y2}));
}

}  // namespace inferry::families
