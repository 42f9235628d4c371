#include "predict/fast_yolo/specialisation.h"
#include "predict/plugin/plugin_task.h"
#include "predict/runner.h"
#include "support/support.h"

namespace inferry::predict {
namespace {

// As the first release stored it in engine files.
constexpr const char* stored_record =
    R"({"anchors":[],"anchors_a_cell":1,"box_channels":64,"branches":[{"boxes":0,"channels":32,"features":"f",)"
    R"("pads":[1,1,0],"scores":1}],"classes":80,"head":1,"maps":["b","s"],"refusal":"","resizes":true,"revision":1})";

TEST(EquivalenceRecord, KeepsItsStoredForm) {
  const EquivalenceRecord record = EquivalenceRecord::from_json(stored_record).value();
  EXPECT_EQ(record.form.head, Head::yolov8);
  EXPECT_EQ(record.to_json(), stored_record);
  EXPECT_FALSE(EquivalenceRecord::from_json(R"({"revision":3})"));
}

constexpr const char* record_with_masks =
    R"({"anchors":[],"anchors_a_cell":1,"box_channels":64,"branches":[)"
    R"({"boxes":0,"channels":32,"features":"f","pads":[1,1,0],"scores":1},)"
    R"({"boxes":3,"channels":32,"doubling":[1],"features":"f","pads":[1,0,1,0],"scores":0}],)"
    R"("classes":80,"head":1,"maps":["b","s","w","p"],"maps_of_parts":1,"parts":32,"prototypes":true,)"
    R"("refusal":"","resizes":true,"revision":2})";

TEST(EquivalenceRecord, KeepsMasksInARevisionThatEarlierReleasesPassOver) {
  const EquivalenceRecord record = EquivalenceRecord::from_json(record_with_masks).value();
  EXPECT_EQ(record.to_json(), record_with_masks);
  EXPECT_EQ(record.kind_of(record.branches[1]), MapKind::prototypes);
  const Specialisation fast(record, {.size = Size{640, 640}},
                            {"x", DataType::float32, {1, 3, 640, 640}, Layout::nchw});
  EXPECT_THAT(fast.main_variant({640, 640}, 1, {}).outputs, testing::ElementsAre("f", "s", "w"));
  EXPECT_THAT(fast.output_of_maps(), testing::ElementsAre(0, 1, 2, 0));
}

TEST(EquivalenceRecord, IsPassedOverIfItIsDamaged) {
  using Change = std::pair<std::string, std::string>;
  for (const auto& [right, wrong] : {Change{R"(_parts":1)", R"(_parts":3)"},
                                     {R"("boxes":3)", R"("boxes":4)"},
                                     {R"("boxes":3)", R"("boxes":2)"},
                                     {R"("scores":1)", R"("scores":2)"},
                                     {"[1,1,0]", "[1,-1,0]"}}) {
    std::string text = record_with_masks;
    EXPECT_FALSE(EquivalenceRecord::from_json(text.replace(text.find(right), right.size(), wrong))) << wrong;
  }
}

TEST(Specialisation, RunsAPictureAtTheLeastSizeThatHoldsIt) {
  const Specialisation fast(EquivalenceRecord::from_json(stored_record).value(),
                            {.size = Size{640, 640}, .resize = Resize::letterbox},
                            {"x", DataType::float32, {1, 3, 640, 640}, Layout::nchw});
  EXPECT_EQ(fast.size_for({1920, 1080}), (Size{640, 384}));
  EXPECT_EQ(fast.size_for({810, 1080}), (Size{480, 640}));
  EXPECT_EQ(fast.size_for({500, 480}), (Size{640, 640}));
  EXPECT_THAT(fast.main_variant({640, 384}, 1, {}).outputs, testing::ElementsAre("f", "s"));
}

TEST(Slot, TakesItsShareOfABatch) {
  const Tensor output = test::tensor_of({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT((Slot{1, 2}).share_of(output).to_floats(), testing::ElementsAre(3, 4));
  EXPECT_THAT((Slot{1, 2}).share_of(output, 1).to_floats(), testing::ElementsAre(2, 4));
  EXPECT_THROW((Slot{1, 3}).share_of(output), UsageError);
}

TEST(Ports, GiveEachInputItsRole) {
  const std::vector<TensorInfo> inputs{{"h", DataType::float32, {2, dynamic, 8}},
                                       {"x", DataType::uint8, {dynamic, 48, 64, 3}},
                                       {"orig_target_sizes", DataType::int64, {dynamic, 2}}};
  const Recipe recipe{.feedback = {{"hn", "h"}}};
  std::vector<Port> ports = ports_of(inputs, {{"y"}, {"hn"}}, recipe);
  fill_presets(ports, recipe, {64, 48});
  EXPECT_EQ(ports[0].state_output, 1);
  EXPECT_EQ(ports[0].preset.shape, (Shape{2, 1, 8}));
  EXPECT_EQ(size_of_picture(picture_port(ports)->info), (Size{64, 48}));
  EXPECT_THAT(ports[2].preset.to_floats(), testing::ElementsAre(64, 48));
}

TEST(PluginResults, AreSelectedOnlyByWhatTheUserStates) {
  Result result;
  result.detections = {
      {"cat", 0, 0.1F, {0, 0, 9, 9}}, {"cat", 0, 7, {0, 0, 9, 10}}, {"dog", 0, 2, {0, 0, 9, 9}}};
  select_from_plugin({}, 1, result);
  EXPECT_EQ(result.detections.size(), 3);
  select_from_plugin({.iou = 0.5F}, 1, result);
  EXPECT_THAT(result.detections, testing::ElementsAre(testing::Field(&Detection::score, 7),
                                                      testing::Field(&Detection::score, 2)));
}

}  // namespace
}  // namespace inferry::predict
