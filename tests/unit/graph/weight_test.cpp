#include "graph/weight.h"

#include <fstream>

#include "graph/graph.h"
#include "graph/index.h"
#include "support/support.h"
#include "unit/config/scratch_folder.h"

namespace inferry::graph {
namespace {

/// Two large weights around a small one. The last has a field that follows its data.
onnx::ModelProto weighty_model(char filling) {
  onnx::ModelProto model;
  model.ParseFromString(test::onnx_from("g (float[1] x) => (float[1] y) { y = Identity(x) }"));
  for (const int size : {4096, 8, 20'000}) {
    onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
    weight.set_name("w" + std::to_string(size));
    weight.set_data_type(onnx::TensorProto::UINT8);
    weight.add_dims(size);
    weight.set_raw_data(std::string(size, filling++));
  }
  model.mutable_graph()->mutable_initializer(2)->set_doc_string("the last");
  return model;
}

Graph graph_in(const fs::path& file) {
  return {read_file(file), {.folder = file.parent_path(), .model = keep_open(file)}};
}

void overwrite(const fs::path& file, const std::string& bytes) { std::ofstream(file) << bytes; }

TEST(Weights, ComeBackAsTheyWereEvenFromAFileThatWasReplaced) {
  const test::ScratchFolder folder;
  const std::string original = weighty_model('a').SerializeAsString();
  const Graph graph = graph_in(folder.add("net.onnx", original));
  EXPECT_TRUE(graph.serialize() == original);
  graph.drop_weights();
  folder.add("net.onnx", weighty_model('k').SerializeAsString());
  EXPECT_TRUE(graph.serialize() == original);
  EXPECT_EQ(graph.weight("w20000")->values<std::uint8_t>().back(), 'c');
}

TEST(Weights, ThatWereDroppedAndOverwrittenAreAnErrorInEveryCopy) {
  const test::ScratchFolder folder;
  const fs::path file = folder.add("net.onnx", weighty_model('a').SerializeAsString());
  const Graph graph = graph_in(file);
  Graph(graph).drop_weights();
  for (const std::string& bytes : {weighty_model('k').SerializeAsString(), std::string("short")}) {
    overwrite(file, bytes);
    EXPECT_THAT(test::error_of([&] { graph.serialize(); }), testing::HasSubstr("net.onnx: it has changed"));
  }
}

TEST(Weights, StayInMemoryIfTheFileHasChangedBefore) {
  const test::ScratchFolder folder;
  const std::string original = weighty_model('a').SerializeAsString();
  const fs::path file = folder.add("net.onnx", original);
  const Graph graph = graph_in(file);
  overwrite(file, weighty_model('k').SerializeAsString());
  graph.drop_weights();
  EXPECT_TRUE(graph.serialize() == original);
}

TEST(Weights, InASideFileAreDroppedToo) {
  const test::ScratchFolder folder;
  onnx::ModelProto model = weighty_model('a');
  const std::string inlined = model.SerializeAsString();
  onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  const fs::path side = folder.add("side.bin", "12345" + weight.raw_data());
  weight.clear_raw_data();
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", "side.bin"}, std::pair{"offset", "5"}}) {
    auto& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  const Graph graph = graph_in(folder.add("net.onnx", model.SerializeAsString()));
  graph.drop_weights();
  EXPECT_TRUE(graph.serialize() == inlined);
  overwrite(side, std::string(5000, 'z'));
  EXPECT_THAT(test::error_of([&] { graph.serialize(); }), testing::HasSubstr("side.bin: it has changed"));
}

}  // namespace
}  // namespace inferry::graph
