// What the TensorRT backend needs that has no TensorRT type in it.
#include <cmath>

#include "graph/ops/record.h"
#include "inferry/op.hpp"
#include "runtime/model_files/plan_prefix.h"
#include "support/shape_ranges.h"
#include "support/support.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string prefixed(const std::string& json, const std::string& plan = "ftrt plan") {
  return std::string{static_cast<char>(json.size() % 256), static_cast<char>(json.size() / 256), 0, 0} +
         json + plan;
}

TEST(PlanPrefix, IsTakenOffOnlyWhereItIsWhole) {
  EXPECT_EQ(runtime::read_plan_file("ftrt plan")->plan, "ftrt plan");
  const std::string file =
      prefixed(R"({"task": "detect", "imgsz": [384, 640], "names": {"0": "cat"}, "x": ")" +
               std::string(300, 'x') + "\"}");
  const runtime::PlanFile read = runtime::read_plan_file(file).value();
  EXPECT_EQ(read.plan, "ftrt plan");
  EXPECT_EQ(read.metadata.at("task"), "detect");
  EXPECT_EQ(read.metadata.at("imgsz"), "[384,640]");
  for (const std::string& wrong :
       {prefixed("[1]"), prefixed("{"), prefixed("{}", "other"), file.substr(0, 40),
        std::string("\xFF\xFF\xFF\xFF{}ftrt"), std::string("ab")})
    EXPECT_FALSE(runtime::read_plan_file(wrong)) << wrong;
}

std::vector<backends::ShapeRange> ranges_for(const Shape& shape, const runtime::Settings& settings = {}) {
  return backends::choose_ranges({{.name = "in:0", .shape = shape}, {.name = "fixed", .shape = {2}}},
                                 {"tensorrt", settings, {"min", "opt", "max", "max_batch"}});
}

std::vector<Shape> three_shapes(const Shape& shape, const runtime::Settings& settings = {}) {
  const backends::ShapeRange range = ranges_for(shape, settings).at(0);
  return {range.least, range.usual, range.most};
}

TEST(ShapeRanges, FollowWhatIsStatedAndAssumeTheRest) {
  const Shape open{dynamic, 3, dynamic, dynamic};
  EXPECT_TRUE(ranges_for({1, 3, 8, 8}).empty());
  EXPECT_THAT(three_shapes(open),
              ElementsAre(Shape{1, 3, 32, 32}, Shape{1, 3, 640, 640}, Shape{8, 3, 1280, 1280}));
  EXPECT_TRUE(ranges_for(open)[0].is_assumed);
  EXPECT_FALSE(ranges_for({dynamic, 3, 8, 8})[0].is_assumed);
  EXPECT_THAT(three_shapes({dynamic, 3, 8, 8}, {{"max-batch", "32"}}),
              ElementsAre(Shape{1, 3, 8, 8}, Shape{1, 3, 8, 8}, Shape{32, 3, 8, 8}));
  EXPECT_THAT(three_shapes(open, {{"max", "in:0:2x3x16x2000"}}),
              ElementsAre(Shape{1, 3, 16, 32}, Shape{1, 3, 16, 640}, Shape{2, 3, 16, 2000}));
  EXPECT_THAT(three_shapes(open, {{"opt", "in:0=4x3x384x640"}, {"max_batch", "6"}}),
              ElementsAre(Shape{1, 3, 32, 32}, Shape{4, 3, 384, 640}, Shape{6, 3, 384, 640}));
  EXPECT_THAT(three_shapes({1, dynamic}, {{"min", "in:0:1x600"}}),
              ElementsAre(Shape{1, 600}, Shape{1, 600}, Shape{1, 600}));
  EXPECT_FALSE(ranges_for(open)[0].holds({9, 3, 64, 64}));
}

TEST(ShapeRanges, RefuseWhatCannotBe) {
  const auto error_for = [](const runtime::Settings& settings) {
    return error_of([&] { ranges_for({1, dynamic}, settings); });
  };
  EXPECT_THAT(error_for({{"min", "in:0:1x9"}, {"max", "in:0:1x4"}}), HasSubstr("must grow"));
  EXPECT_THAT(error_for({{"min", "other:1x9"}}), HasSubstr("in:0, fixed"));
  EXPECT_THAT(error_for({{"max", "in:0:1xmany"}}), HasSubstr("is [1,?]"));
  EXPECT_THAT(error_for({{"max_batch", "0"}}), HasSubstr("1 or more"));
}

std::vector<backends::ShapeRange> named_ranges(const runtime::Settings& settings) {
  return backends::choose_ranges({{.name = "tokens", .shape = {dynamic, dynamic}},
                                  {.name = "places", .shape = {dynamic, 4}},
                                  {.name = "weights", .shape = {dynamic}}},
                                 {"tensorrt", settings, {"min", "opt", "max", "max_batch"}},
                                 {{"tokens", {"N", "T"}}, {"places", {"T", ""}}, {"weights", {"N"}}});
}

TEST(ShapeRanges, AreOneForEachName) {
  const auto most_of = [](const Shape& shape) { return testing::Field(&backends::ShapeRange::most, shape); };
  EXPECT_THAT(named_ranges({}), ElementsAre(most_of({8, 512}), most_of({512, 4}), most_of({8})));
  EXPECT_THAT(named_ranges({{"max", "places:40x4"}, {"max_batch", "3"}}),
              ElementsAre(most_of({3, 40}), most_of({40, 4}), most_of({3})));
  EXPECT_THAT(error_of([] { named_ranges({{"max", "places:40x4,tokens:2x50"}}); }), HasSubstr("named \"T\""));
}

struct Weighted {
  void cpu(const op::Node& /*node*/) const {}
};

graph::OpRegistry registry_with(unsigned version) {
  const Attributes defaults{{"big", 0},
                            {"real", 0.0},
                            {"text", ""},
                            {"ints", std::vector<std::int64_t>{}},
                            {"reals", std::vector<double>{}}};
  const auto define = [&](unsigned number) {
    return op::define<Weighted>({.name = "Weighted", .version = number, .inputs = 2, .attributes = defaults});
  };
  static const std::array versions{define(1), define(2)};  // A table lasts as long as the process.
  return {{versions.at(version - 1)}, {}};
}

TEST(OpRecord, KeepsAttributesAndWeightsWhole) {
  const graph::OpRegistry registry = registry_with(1);
  const Attributes attributes{{"big", std::int64_t{1} << 40},
                              {"real", 0.1},
                              {"text", std::string("a\0\xFF", 3)},
                              {"ints", std::vector<std::int64_t>{}},
                              {"reals", std::vector<double>{1, INFINITY}}};
  graph::OpNode node(*registry.find("Weighted"), "layer", attributes, 2, 1);
  node.inputs = {Tensor{{"x", DataType::float16, {dynamic, 2}}}, tensor_of({1.5F, -2}, {2, 1})};
  const std::string record = graph::write_record(node);

  const auto restored = graph::read_record(record, registry);
  EXPECT_EQ(restored->title(), node.title());
  EXPECT_EQ(restored->attributes, attributes);
  EXPECT_EQ(describe(restored->inputs[0]), "float16 [?,2]");
  EXPECT_EQ(restored->inputs[0].data, nullptr);
  EXPECT_THAT(restored->inputs[1].shape, ElementsAre(2, 1));
  EXPECT_THAT(restored->inputs[1].to_floats(), ElementsAre(1.5F, -2));

  EXPECT_THAT(error_of([&] { graph::read_record(record, registry_with(2)); }),
              HasSubstr("version 1 of the op Weighted"));
  EXPECT_THAT(error_of([&] { graph::read_record(record, {{}, {}}); }), HasSubstr("with -p"));
  for (std::size_t size = 0; size < record.size(); size += 7)
    EXPECT_THAT(error_of([&] { graph::read_record(record.substr(0, size), registry); }),
                HasSubstr("damaged"));
}

}  // namespace
}  // namespace inferry::test
