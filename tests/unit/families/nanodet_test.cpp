#include "unit/families/grids_planted.h"

namespace inferry::families::planted_grids {
namespace {

/// Its object has the last class, and is 2, 1.5, 3 and 1 strides from the point of the cell at column 5 and
/// row 3 of the grid with a stride of 16.
struct BinExport {
  std::size_t classes = 80;
  std::size_t bins = 8;
  int coarsest = 32;
  Form form = Form::table;
  float unlikely = -30;  ///< The logit of the other bins, where the likely ones have 30 more.

  Row side(std::size_t first, std::size_t second) const {
    Row logits = one_of(bins, first, unlikely + 30, unlikely);
    logits[second] = unlikely + 30;
    return logits;
  }

  std::array<Rows, 2> grid(int stride) const {
    std::array parts{idle_grid(stride, Row(classes, 0.01F)),
                     idle_grid(stride, joined({side(1, 1), side(1, 1), side(1, 1), side(1, 1)}))};
    if (stride == 16) {
      parts[0][3 * 12 + 5].back() = 0.9F;
      parts[1][3 * 12 + 5] = joined({side(2, 2), side(1, 2), side(3, 3), side(0, 2)});
    }
    return parts;
  }

  std::vector<Tensor> apart() const {
    std::vector<Tensor> all;
    for (int stride = 8; stride <= coarsest; stride *= 2) {
      for (const Rows& part : grid(stride)) all.push_back(shaped(part, form, stride));
    }
    return all;
  }

  Rows table() const {
    Rows rows;
    for (int stride = 8; stride <= coarsest; stride *= 2) {
      const std::array<Rows, 2> parts = grid(stride);
      for (std::size_t row = 0; row < parts[0].size(); ++row)
        rows.push_back(joined({parts[0][row], parts[1][row]}));
    }
    return rows;
  }
};

constexpr Box box_from_point(float x, float y) { return {x - 32, y - 24, x + 48, y + 16}; }

TEST(Nanodet, HasAnyNumberOfClassesAndBinsInAnyOrder) {
  unsigned seed = 0;
  for (const BinExport& one :
       {BinExport{}, BinExport{1, 11}, BinExport{20, 17}, BinExport{32, 8}, BinExport{44, 11},
        BinExport{.form = Form::nchw}, BinExport{.classes = 32, .form = Form::nhwc}}) {
    SCOPED_TRACE(++seed);
    Model model(shuffled(one.apart(), seed));
    expect_one(model.open_twice(), static_cast<int>(one.classes) - 1, 0.9F, box_from_point(87.5F, 55.5F));
    EXPECT_EQ(model.recipe.head, Head::nanodet);
    EXPECT_EQ(model.recipe.color, ColorOrder::bgr);
    EXPECT_EQ(model.recipe.resize, Resize::letterbox);
  }
}

TEST(Nanodet, AFourthGridOrHardActivationsMeanAPicodetAndThatIsAnnounced) {
  Model model(BinExport{.classes = 5, .coarsest = 64}.apart());
  expect_one(model.open_twice(), 4, 0.9F, box_from_point(88, 56));
  EXPECT_EQ(model.recipe.color, ColorOrder::rgb);
  EXPECT_EQ(model.recipe.resize, Resize::stretch);
  expect_one(model.open_twice({.head = Head::nanodet}), 4, 0.9F, box_from_point(87.5F, 55.5F));

  Model three(BinExport{.classes = 5}.apart());
  three.facts.traits.ops = {"HardSigmoid"};
  const test::LogCapture log;
  three.open();
  EXPECT_EQ(three.recipe.head, Head::picodet);
  EXPECT_EQ(log.count("if it is a NanoDet, give --head nanodet"), 1);
}

TEST(Nanodet, ThePlusJoinsAllAndMeasuresFromCorners) {
  for (const BinExport& one : {BinExport{80, 8, 64}, BinExport{3, 11, 64, Form::transposed},
                               BinExport{.classes = 32, .coarsest = 64, .unlikely = 0}}) {
    Model model({shaped(one.table(), one.form)});
    expect_one(model.open_twice({.labels = Labels(one.classes, "thing")}), static_cast<int>(one.classes) - 1,
               0.9F, box_from_point(80, 48));
    EXPECT_EQ(model.recipe.head, Head::nanodet);
    EXPECT_EQ(model.recipe.resize, Resize::stretch);
  }
  expect_one(Model({table_of(BinExport{6}.table())}).open(), 5, 0.9F, box_from_point(88, 56));
}

TEST(Nanodet, JoinedLogitsTakeItsNameAndTheirCutIsAnnounced) {
  Rows rows = BinExport{6, 8, 64}.table();
  for (Row& row : rows) std::transform(row.begin(), row.begin() + 6, row.begin(), logit);
  Model model({table_of(rows)});
  EXPECT_FALSE(model.is_read_as(Head::nanodet));
  const test::LogCapture log;
  expect_one(model.open({.head = Head::nanodet}), 5, 0.9F, box_from_point(80, 48));
  EXPECT_EQ(log.count("6 classes and 8 bins"), 1);
}

TEST(Nanodet, BinsMayHaveHadTheirSoftmax) {
  const std::vector<Tensor> outputs = BinExport{32, 8}.apart();
  for (const std::size_t i : {1, 3, 5}) {
    const std::span<float> values = outputs[i].values<float>();
    for (auto side = values.begin(); side != values.end(); side += 8) {
      const auto likely = static_cast<float>(std::count(side, side + 8, 0.0F));
      std::transform(side, side + 8, side, [&](float value) { return value == 0 ? 1 / likely : 0; });
    }
  }
  expect_one(Model(shuffled(outputs, 3)).open_twice(), 31, 0.9F, box_from_point(87.5F, 55.5F));
}

TEST(Nanodet, OtherFamiliesMapsAndTablesAreLeftToThem) {
  EXPECT_FALSE(Model(BinExport{.bins = 16, .form = Form::nchw}.apart()).is_read_as(Head::nanodet));
  // RetinaNet's nine anchors of five classes.
  EXPECT_FALSE(Model(BinExport{45, 9, 32, Form::nchw}.apart()).is_read_as(Head::nanodet));
  // A YOLO's box as fractions, two scores, and the weights of masks.
  Rows rows = BinExport{6}.table();
  for (Row& row : rows) row[0] = row[1] = 0.5F;
  EXPECT_FALSE(Model({table_of(rows)}).is_read_as(Head::nanodet));
}

TEST(Nanodet, APicodetMayDecodeItsBoxes) {
  for (const std::size_t classes : {4, 80}) {
    Rows scores(384 + 96 + 24 + 6, Row(classes, 0.02F));
    Rows boxes(scores.size(), {40, 40, 48, 48});
    scores[9][2] = 0.9F;
    boxes[9] = {16, 24, 48, 40};
    Model model({table_of(boxes), table_of(scores, "y", true)});
    model.facts.traits.ops = {"HardSwish"};
    expect_one(model.open_twice(), 2, 0.9F);
    EXPECT_EQ(model.recipe.head, Head::picodet);
  }
}

}  // namespace
}  // namespace inferry::families::planted_grids
