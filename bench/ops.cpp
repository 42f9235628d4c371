// The bundled leaky ReLU beside the same function in standard nodes, and beside memcpy: ops OP.onnx
// COMPOSED.onnx
#include <fmt/format.h>
#include <inferry/inferry.h>

#include <algorithm>
#include <chrono>
#include <cstring>

int main(int argc, char** argv) try {
  if (argc != 3) throw inferry::UsageError("usage: ops OP.onnx COMPOSED.onnx");
  const inferry::ModelOptions options{.runtimes = {"onnxruntime"}, .strict = true, .threads = 1};
  inferry::Session op(inferry::Model(argv[1], options));
  inferry::Session composed(inferry::Model(argv[2], options));
  const inferry::Tensor x = op.input("x");
  const inferry::Tensor y = op.output("y");
  float sign = 1;
  for (float& value : x.values<float>()) value = sign = -sign;
  composed.bind("x", x);
  composed.bind("y", y);

  const std::array<std::function<void()>, 3> ways{[&] { op.execute(); }, [&] { composed.execute(); },
                                                  [&] { std::memcpy(y.data, x.data, x.byte_size()); }};
  std::array<std::vector<double>, 3> times;
  for (int round = 0; round < 101; ++round) {
    for (std::size_t way = 0; way < ways.size(); ++way) {
      ways[way]();  // So that none finds the cache as another left it.
      const auto start = std::chrono::steady_clock::now();
      ways[way]();
      times[way].push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::array<double, 3> median{};
  for (std::size_t way = 0; way < ways.size(); ++way) {
    std::ranges::sort(times[way]);
    median[way] = times[way][times[way].size() / 2];
  }
  fmt::print(
      "{}: op {:.3f} ms, composed {:.3f} ms, memcpy {:.3f} ms; {:.1f} times the composed speed, {:.0f}% of "
      "memcpy's\n",
      describe(x), median[0], median[1], median[2], median[1] / median[0], 100 * median[2] / median[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
