#include "predict/runner.h"

#include "support/support.h"

namespace inferry::predict {
namespace {

TEST(Runner, AnAcceleratorKeepsOnlyTheSizesThatWereLastUsed) {
  const std::string bytes = test::onnx_from("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Neg(x) }");
  runtime::Network network(runtime::Artifact::open(ModelBytes{std::as_bytes(std::span(bytes))}), {}, {});
  runtime::Target target{};
  network.attempt([&](const runtime::Target& chosen) { target = chosen; });
  target.capabilities.has_cheap_variants = false;
  const graph::Graph& graph = target.artifact->graph.value();
  const Plan plan{.ports = ports_of(graph.inputs(), graph.outputs(), {}),
                  .input_size = [](Size picture) { return picture; }};
  RunnerContext context{network, {1, 1}, 1, 0};
  Runner runner(context, target, plan);
  const auto use = [&](Size size) -> std::weak_ptr<runtime::Executable> {
    runner.execution_for(
        {.job = nullptr, .transform = ImageTransform::stretch(size, size), .has_picture = true});
    return network.compile(target, plan.variant_at(size, false, context.concurrency));
  };

  const auto frequent = use({8, 8});
  const auto rare = use({9, 8});
  context.last_target[&runner] = {};
  for (int width = 10; width < 50; ++width) {
    EXPECT_EQ(rare.expired(), width > 40) << width;
    use({width, 8});
    use({8, 8});
  }
  EXPECT_FALSE(frequent.expired());
  EXPECT_TRUE(context.last_target.empty());

  const auto large = use({3000, 3000});
  EXPECT_TRUE(frequent.expired());
  EXPECT_FALSE(large.expired());
}

}  // namespace
}  // namespace inferry::predict
