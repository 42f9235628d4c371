#include "unit/families/grids_planted.h"

namespace inferry::families::planted_grids {
namespace {

using testing::HasSubstr;

const Row face_offsets{-1, -1, 1, -1, 0, 0, -0.5F, 1, 0.5F, 1};

/// From the corner of the cell at column 5 and row 3 of the grid with a stride of 16, which is (80, 48).
const Row face_points{64, 32, 96, 32, 80, 48, 72, 64, 88, 64};
constexpr Box scrfd_face{48, 24, 104, 80};

struct ScrfdExport {
  Form form = Form::table;
  int anchors = 2;
  int coarsest = 32;
  bool landmarks = true;
  bool logits = false;

  std::vector<Tensor> outputs() const {
    std::vector<Tensor> all;
    for (int stride = 8; stride <= coarsest; stride *= 2) {
      Rows scores = idle_grid(stride, {logits ? -5 : 0.01F}, anchors);
      Rows boxes = idle_grid(stride, {1, 1, 1, 1}, anchors);
      Rows points = idle_grid(stride, Row(10), anchors);
      if (const int row = (3 * 12 + 5 + 1) * anchors - 1; stride == 16) {
        scores[row] = {logits ? logit(0.9F) : 0.9F};
        boxes[row] = {2, 1.5F, 1.5F, 2};
        points[row] = face_offsets;
      }
      all.insert(all.end(), {shaped(scores, form, stride), shaped(boxes, form, stride)});
      if (landmarks) all.push_back(shaped(points, form, stride));
    }
    return all;
  }
};

TEST(Scrfd, IsReadInAnyOrderAndLayout) {
  unsigned seed = 0;
  for (const Form form : {Form::table, Form::unbatched, Form::transposed, Form::nchw, Form::nhwc}) {
    SCOPED_TRACE(++seed);
    Model model(shuffled(ScrfdExport{form}.outputs(), seed));
    const Result result = model.open_twice();
    expect_one(result, 0, 0.9F, scrfd_face);
    expect_points(result, face_points);
    EXPECT_EQ(model.recipe.head, Head::scrfd);
    EXPECT_EQ(model.recipe.task, TaskKind::pose);
    EXPECT_THAT(model.recipe.labels, testing::ElementsAre("face"));
  }
}

TEST(Scrfd, MayHaveFiveGridsOfOneAnchorAndNoLandmarks) {
  Model model(ScrfdExport{.anchors = 1, .coarsest = 128, .landmarks = false}.outputs());
  expect_one(model.open_twice(), 0, 0.9F, scrfd_face);
  EXPECT_EQ(model.recipe.task, TaskKind::detect);
  EXPECT_THROW(model.open({.task = TaskKind::pose}), Error);
}

TEST(Scrfd, LandmarksCanBeLeftOutButNotMiscounted) {
  Model model(ScrfdExport{}.outputs());
  expect_points(model.open_twice({.task = TaskKind::detect}), {});
  EXPECT_THAT(model.error({.keypoints = {{17, 3}}}), HasSubstr("its landmarks are 5x2"));
}

TEST(Scrfd, AnAssumedSigmoidAndPictureAreAnnounced) {
  Model model(ScrfdExport{.form = Form::nchw, .logits = true}.outputs());
  const test::LogCapture log;
  expect_one(model.open({.color = ColorOrder::bgr}), 0, 0.9F, scrfd_face);
  EXPECT_EQ(log.count("so they get a sigmoid"), 1);
  EXPECT_EQ(
      log.count("letterboxed, with mean 127.5, with deviation 128; change that with --resize, --mean, --std"),
      1);
}

TEST(Scrfd, EightBitTensorsGiveTheSameFace) {
  std::vector<Tensor> outputs = ScrfdExport{Form::nhwc}.outputs();
  std::ranges::transform(outputs, outputs.begin(), as_int8);
  const Result result = Model(outputs).open_twice();
  ASSERT_EQ(result.detections.size(), 1);
  EXPECT_NEAR(result.detections[0].score, 0.9F, 0.004);
  EXPECT_NEAR(result.detections[0].box.x2, scrfd_face.x2, 0.1);
  EXPECT_NEAR(result.detections[0].keypoints.at(4).x, 88, 0.1);
}

TEST(Scrfd, ItsShapesWithOtherValuesAreNotRead) {
  for (const std::size_t changed : {0, 1, 2}) {
    std::vector<Tensor> outputs = ScrfdExport{}.outputs();
    fill(outputs[changed], std::array{100.0});
    EXPECT_FALSE(Model(outputs).is_read_as(Head::scrfd)) << changed;
  }
  std::vector<Tensor> outputs = ScrfdExport{}.outputs();
  outputs.push_back(test::tensor_of({1, 2, 3}, {1, 3}));
  EXPECT_THAT(Model(outputs).error({.head = Head::scrfd}), HasSubstr("scrfd"));
}

TEST(Scrfd, MapsThatAYoloGivesTooTakeItsName) {
  for (const bool landmarks : {false, true}) {
    Model model(ScrfdExport{.form = Form::nchw, .anchors = 1, .landmarks = landmarks}.outputs());
    EXPECT_FALSE(model.is_read_as(Head::scrfd));
    expect_one(model.open_twice({.head = Head::scrfd}), 0, 0.9F, scrfd_face);
  }
}

TEST(Scrfd, AFrameWithoutNumbersOrWithOtherShapesIsAnError) {
  Model model(ScrfdExport{}.outputs());
  model.open();
  for (const std::size_t broken : {3, 4, 5}) {
    const std::vector<Tensor> outputs = ScrfdExport{}.outputs();
    fill(outputs[broken], std::array{std::nan("")});
    EXPECT_THAT(test::error_of([&] { model.decode(outputs); }), HasSubstr("not a number"));
  }
  EXPECT_THAT(test::error_of([&] { model.decode(ScrfdExport{.anchors = 1}.outputs()); }),
              HasSubstr("no longer"));
}

std::vector<Tensor> yunet_outputs(Form form, bool logits) {
  const auto stored = [&](float probability) { return Row{logits ? logit(probability) : probability}; };
  std::vector<Tensor> all;
  for (const int stride : {8, 16, 32}) {
    std::array parts{idle_grid(stride, stored(0.7F)), idle_grid(stride, stored(0.001F)),
                     idle_grid(stride, {0.5F, 0.5F, 0, 0}), idle_grid(stride, Row(10))};
    if (const int row = 3 * 12 + 5; stride == 16) {
      parts[0][row] = stored(0.9F);
      parts[1][row] = stored(0.576F);
      parts[2][row] = {0.5F, 0.25F, std::log(3.0F), std::log(4.0F)};
      parts[3][row] = face_offsets;
    }
    for (const Rows& part : parts) all.push_back(shaped(part, form, stride));
  }
  return all;
}

TEST(Yunet, ItsScoreIsTheGeometricMeanOfTwoInAnyOrder) {
  unsigned seed = 0;
  for (const Form form : {Form::table, Form::nchw, Form::nhwc}) {
    for (const bool logits : {false, true}) {
      SCOPED_TRACE(++seed);
      Model model(shuffled(yunet_outputs(form, logits), seed));
      const Result result = model.open_twice();
      expect_one(result, 0, 0.72F, {64, 20, 112, 84});
      expect_points(result, face_points);
      EXPECT_EQ(model.recipe.head, Head::yunet);
      EXPECT_EQ(model.recipe.color, ColorOrder::bgr);
    }
  }
}

TEST(Yunet, EightBitTensorsGiveTheSameFace) {
  std::vector<Tensor> outputs = yunet_outputs(Form::nhwc, false);
  std::ranges::transform(outputs, outputs.begin(), as_int8);
  const Result result = Model(outputs).open_twice();
  ASSERT_EQ(result.detections.size(), 1);
  EXPECT_NEAR(result.detections[0].score, 0.72F, 0.01);
  EXPECT_NEAR(result.detections[0].box.x2, 112, 0.5);
}

/// The second prior of that cell is a square of 128 around (88, 56).
std::vector<Tensor> retinaface_outputs(Form form, bool logits = false,
                                       std::size_t rows = 2UL * (384 + 96 + 24)) {
  Rows scores(rows, logits ? Row{3, -3} : Row{0.99F, 0.01F});
  Rows boxes(rows, {0.1F, -0.1F, -1, -1});
  Rows points(rows, Row(10));
  const int row = 2 * (384 + 3 * 12 + 5) + 1;
  scores[row] = logits ? Row{1, 1 + logit(0.9F)} : Row{0.1F, 0.9F};
  boxes[row] = {0.625F, -0.3125F, 5 * std::log(0.5F), 5 * std::log(0.25F)};
  points[row] = face_offsets;
  return {shaped(boxes, form), shaped(scores, form), shaped(points, form)};
}

TEST(Retinaface, BoxesAndLandmarksAreOffsetsFromItsPriors) {
  for (const bool logits : {false, true}) {
    Model model(
        shuffled(retinaface_outputs(logits ? Form::transposed : Form::table, logits), logits ? 1 : 2));
    const Result result = model.open_twice();
    expect_one(result, 0, 0.9F, {64, 36, 128, 68});
    expect_points(result, {75.2F, 43.2F, 100.8F, 43.2F, 88, 56, 81.6F, 68.8F, 94.4F, 68.8F});
    EXPECT_EQ(model.recipe.head, Head::retinaface);
  }
}

TEST(Retinaface, PriorsAreAnnouncedOrStatedOrTheCauseOfARefusal) {
  Model model(retinaface_outputs(Form::table));
  const test::LogCapture log;
  model.open();
  expect_one(model.open({.anchors = {1, 1, 2, 2, 3, 3, 64, 128, 5, 5, 6, 6}}), 0, 0.9F, {76, 36, 108, 68});
  EXPECT_EQ(log.count("RetinaFace's standard ones"), 1);
  EXPECT_THAT(model.error({.anchors = {1, 1}}), HasSubstr("12 numbers"));
  EXPECT_THAT(Model(retinaface_outputs(Form::table, false, 1001)).error(),
              HasSubstr("offsets from 1001 priors"));
}

}  // namespace
}  // namespace inferry::families::planted_grids
