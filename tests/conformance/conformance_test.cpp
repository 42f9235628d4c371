// What every backend must do. RKNN, SNPE and TensorRT run on the simulators in tests/simulators.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "subjects.h"

namespace inferry::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string two_by_two = R"(g (float[1,3] a, float[1,3] b) => (float[1,3] sum, float[1,3] product) {
  inner = Neg(a)
  sum = Sub(b, inner)
  product = Mul(a, b)
})";
const std::string any_length = "g (float[1,N] x) => (float[1,N] y) { y = Add(x, x) }";

/// Within what half precision holds.
auto are(const std::vector<float>& values) { return testing::Pointwise(testing::FloatNear(1e-3F), values); }

#define SKIP_WITHOUT(ability) \
  if (!has(Ability::ability)) GTEST_SKIP() << "this runtime has no " #ability

class Backend : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    try {
      if (GetParam().may_be_absent && std::getenv("SIMULATOR_TENSORRT") == nullptr) open(two_by_two);
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  static bool has(Ability ability) { return !GetParam().lacks.contains(ability); }

  /// `conversion` is the JSON that a simulator takes for its converter's settings.
  static Model open(const std::string& graph, ModelOptions options = {},
                    const std::string& conversion = "{}") {
    const Subject& subject = GetParam();
    options.runtimes = {subject.runtime};
    options.strict = true;
    options.settings = subject.settings;
    const std::string bytes =
        (subject.magic.empty() ? "" : subject.magic + conversion + "\n") + onnx_from(graph);
    return Model(ModelBytes{std::as_bytes(std::span(bytes))}, options);
  }

  static Model open_with_outputs(const std::string& graph, const std::vector<std::string>& outputs) {
    return open(
        graph, {.recipe = {.outputs = outputs}},
        has(Ability::inner_outputs) ? "{}" : fmt::format(R"({{"outputs": "{}"}})", fmt::join(outputs, ",")));
  }

  static void set(const Tensor& tensor, const std::vector<float>& values) {
    std::ranges::copy(values, tensor.values<float>().begin());
  }

  template <class T>
  static void check_type(const char* type, std::vector<T> values) {
    Session session(open(fmt::format("g ({0}[2] x) => ({0}[4] y) {{ y = Concat<axis = 0>(x, x) }}", type)));
    ASSERT_EQ(session.input("x").type, data_type_of<T>()) << type;
    session.bind("x", Tensor::wrap(values, {2}));
    session.execute();
    const std::vector<float> given = session.input("x").to_floats();
    EXPECT_THAT(session.output("y").to_floats(), are({given[0], given[1], given[0], given[1]})) << type;
  }
};

INSTANTIATE_TEST_SUITE_P(All, Backend, testing::ValuesIn(subjects()),
                         [](const auto& test) { return test.param.name; });

TEST_P(Backend, SaysWhatItIs) {
  const RuntimeChoice choice = open(two_by_two).runtime();
  EXPECT_EQ(choice.runtime, GetParam().runtime);
  EXPECT_THAT(choice.version, testing::ContainsRegex("^[0-9]+\\.[0-9]+"));
  EXPECT_TRUE(choice.rejected.empty());
}

TEST_P(Backend, RunsSeveralInputsAndOutputsInBuffersOfItsOwn) {
  Session session(open(two_by_two));
  set(session.input("a"), {1, 2, 3});
  set(session.input("b"), {10, 20, 30});
  session.execute();
  EXPECT_EQ(session.outputs()[0].name, has(Ability::graph_order) ? "sum" : "product");
  EXPECT_THAT(session.output("sum").to_floats(), are({11, 22, 33}));
  EXPECT_THAT(session.output("product").to_floats(), are({10, 40, 90}));
  EXPECT_THAT(session.output("sum").strides, ElementsAre(12, 4));
}

TEST_P(Backend, UsesBoundMemoryInPlace) {
  Session session(open(two_by_two));
  std::vector<float> in{1, 2, 3};
  std::vector<float> out{0, 0, 0, -1};
  session.bind("a", Tensor::wrap(in, {1, 3}));
  session.bind("sum", Tensor::wrap(out, {1, 3}));
  session.execute();
  in[0] = 7;
  session.execute();
  EXPECT_EQ(session.input("a").data, in.data());
  EXPECT_EQ(session.output("sum").data, out.data());
  EXPECT_THAT(out, are({7, 2, 3, -1}));
}

TEST_P(Backend, RefusesMemoryOfAnotherTypeOrShape) {
  Session session(open(two_by_two));
  std::vector<std::uint8_t> bytes(3);
  std::vector<float> floats(4);
  EXPECT_THAT(error_of([&] {
                session.bind("a", Tensor::wrap(bytes, {1, 3}));
              }),
              HasSubstr("expected float32 [1,3], got uint8 [1,3]"));
  EXPECT_THAT(error_of([&] {
                session.bind("sum", Tensor::wrap(floats, {1, 4}));
              }),
              HasSubstr("got float32 [1,4]"));
  EXPECT_THAT(error_of([&] { session.output("summ"); }), HasSubstr("\"sum\""));
}

TEST_P(Backend, CarriesEveryType) {
  check_type<float>("float", {1.5F, -2});
  if (has(Ability::graph_types)) check_type<Float16>("float16", {Float16::from(1.5F), Float16::from(-2)});
  if (has(Ability::plain_bytes)) {
    check_type<std::int8_t>("int8", {-128, 127});
    check_type<std::uint8_t>("uint8", {1, 255});
  }
  if (!has(Ability::wide_integers)) return;
  check_type<std::int32_t>("int32", {-70000, 70000});
  check_type<std::int64_t>("int64", {-70000, 70000});

  Session session(open("g (bool[2] x) => (bool[2] y) { y = Not(x) }"));
  session.input("x").values<bool>()[0] = true;
  session.execute();
  EXPECT_THAT(session.output("y").to_floats(), are({0, 1}));
}

TEST_P(Backend, FollowsDynamicShapes) {
  SKIP_WITHOUT(dynamic_shapes);
  Session session(open(any_length));
  EXPECT_THAT(error_of([&] { session.execute(); }), HasSubstr("resize or bind"));
  for (const std::int64_t length : {2, 5, 1}) {
    std::ranges::fill(session.resize("x", {1, length}).values<float>(), 4.0F);
    session.execute();
    EXPECT_THAT(session.output("y").shape, ElementsAre(1, length));
    EXPECT_THAT(session.output("y").to_floats(), Each(8));
  }
}

TEST_P(Backend, GivesOutputsWhoseShapeDependsOnValues) {
  SKIP_WITHOUT(shapes_from_values);
  Session session(open("g (float[3] x) => (int64[1,N] y) { y = NonZero(x) }"));
  session.execute();
  EXPECT_THAT(session.output("y").shape, ElementsAre(1, 0));
  set(session.input("x"), {0, 5, 5});
  session.execute();
  EXPECT_THAT(session.output("y").to_floats(), are({1, 2}));
}

TEST_P(Backend, TakesScalars) {
  Session session(open("g (float x) => (float y) { y = Neg(x) }"));
  set(session.input("x"), {2});
  session.execute();
  EXPECT_TRUE(session.output("y").shape.empty());
  EXPECT_THAT(session.output("y").to_floats(), are({-2}));
}

TEST_P(Backend, OverridesDynamicAndStaticShapes) {
  const std::string fixed = "g (float[1,2] x) => (float[1,2] y) { y = Add(x, x) }";
  const ModelOptions longer{.recipe = {.shape = {{"x", {1, 4}}}}};
  if (!has(Ability::new_shapes)) {
    EXPECT_THAT(error_of([&] { Session(open(fixed, longer)); }), HasSubstr("was converted for [1,2]"));
    Session listed(open(any_length, longer, R"({"shapes": "1x2 1x4"})"));
    EXPECT_THAT(listed.output("y").shape, ElementsAre(1, 4));
    return;
  }
  for (const std::string& graph : {GetParam().magic.empty() ? any_length : fixed, fixed}) {
    Session session(open(graph, longer));
    set(session.input("x"), {1, 2, 3, 4});
    session.execute();
    EXPECT_THAT(session.output("y").to_floats(), are({2, 4, 6, 8}));
  }
}

TEST_P(Backend, PicksOutputsByTensorOrLayerName) {
  Session session(open_with_outputs(two_by_two, {"layer_product", "inner"}));
  set(session.input("a"), {1, 2, 3});
  set(session.input("b"), {2, 2, 2});
  session.execute();
  ASSERT_EQ(session.outputs().size(), 2U);
  EXPECT_THAT(session.output("layer_product").to_floats(), are({2, 4, 6}));
  EXPECT_THAT(session.output("inner").to_floats(), are({-1, -2, -3}));
  EXPECT_THAT(error_of([&] { Session(open(two_by_two, {.recipe = {.outputs = {"summ"}}})); }),
              AllOf(HasSubstr("\"summ\""), testing::ContainsRegex("sum[^m]")));
}

TEST_P(Backend, KeepsAnInputThatThePickedOutputsDoNotNeed) {
  Session session(open_with_outputs(two_by_two, {"inner"}));
  set(session.input("a"), {1, 2, 3});
  session.execute();
  EXPECT_THAT(session.output("inner").to_floats(), are({-1, -2, -3}));
}

TEST_P(Backend, DescribesLayoutAndQuantization) {
  SKIP_WITHOUT(graph_types);
  Session session(open(R"(g (uint8[1,2,2,3] x) => (int8[1,2,2,3] y)
      <float in_scale = {0.5}, uint8 in_zero = {10}, float out_scale = {0.25}, int8 out_zero = {-4}> {
    real = DequantizeLinear(x, in_scale, in_zero)
    y = QuantizeLinear(real, out_scale, out_zero)
  })"));
  EXPECT_EQ(session.input("x").layout, Layout::nhwc);
  EXPECT_EQ(session.input("x").quantization, (Quantization{0.5F, 10}));
  std::ranges::fill(session.input("x").values<std::uint8_t>(), 16);
  session.execute();
  EXPECT_EQ(session.output("y").quantization, (Quantization{0.25F, -4}));
  EXPECT_THAT(session.output("y").to_floats(), Each(3));
}

TEST_P(Backend, ComputesInFloat32UnlessAsked) {
  SKIP_WITHOUT(float32);
  constexpr int side = 64;
  const std::string graph =
      fmt::format("g (float[{0},{0}] x) => (float[{0},{0}] y) {{ y = MatMul(x, x) }}", side);
  for (const Profile profile : {Profile::latency, Profile::throughput, Profile::power_saving}) {
    Session session(open(graph, {.profile = profile}));
    std::ranges::fill(session.input("x").values<float>(), 1.0003F);  // Half and bfloat16 round this to 1.
    session.execute();
    EXPECT_NEAR(session.output("y").to_floats()[0], side * 1.0003 * 1.0003, 1e-3);
  }
  Session reduced(open(graph, {.precision = Precision::bfloat16}));
  std::ranges::fill(reduced.input("x").values<float>(), 1.0F);
  reduced.execute();
  EXPECT_NEAR(reduced.output("y").to_floats()[0], side, 1);
}

TEST_P(Backend, SessionsOfOneModelRunAtOnce) {
  const Model model = open(two_by_two, {.profile = Profile::throughput});
  std::vector<std::jthread> threads;
  for (const float value : {1.0F, 2.0F, 3.0F, 4.0F}) {
    threads.emplace_back([&model, value] {
      Session session(model);
      for (int i = 0; i < 200; ++i) {
        set(session.input("a"), {value, static_cast<float>(i), 0});
        session.execute();
        ASSERT_THAT(session.output("sum").to_floats(), are({value, static_cast<float>(i), 0}));
      }
    });
  }
}

TEST_P(Backend, NamesAnOpThatItLacks) {
  if (!GetParam().magic.empty()) GTEST_SKIP() << "its converter does that";
  EXPECT_THAT(error_of([&] { Session(open("g (float[1] x) => (float[1] y) { y = Mystery(x) }")); }),
              HasSubstr("Mystery"));
}

}  // namespace
}  // namespace inferry::test
