// Reads any layer of a network, from memory of our own: tensors MODEL LAYER
// The model must have one input, of float32 and a fixed shape.
#include <inferry/inferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw inferry::UsageError("usage: tensors MODEL LAYER");
  inferry::Session session(inferry::Model(argv[1], {.recipe = {.outputs = {argv[2]}}}));
  const inferry::TensorInfo input = session.inputs()[0];
  std::vector<float> ours(session.inputs()[0].element_count(), 0.5F);
  session.bind(input.name, inferry::Tensor::wrap(ours, input.shape));
  session.execute();
  const inferry::Tensor& output = session.output(argv[2]);
  std::cout << describe(output) << ", starting with " << output.to_floats().at(0) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
