// One program for every board: boards PHOTO net.rknn net.dlc net.onnx
// Each runtime takes the file that it reads, and the first that works is used.
#include <inferry/inferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw inferry::UsageError("usage: boards PHOTO MODEL...");
  const auto model = inferry::Model::from_files(
      {argv + 2, argv + argc},
      {.runtimes = {"tensorrt", "rknn", "snpe:dsp", "snpe:gpu", "qnn:htp"},
       .settings = {
           {"snpe.profile", "burst"}, {"qnn.htp_performance_mode", "burst"}, {"rknn.cores", "together"}}});
  std::cout << model.predict(argv[1]).to_json() << '\n';

  const inferry::RuntimeChoice choice = model.runtime();
  std::cout << "ran on " << choice.runtime << ", version " << choice.version << '\n';
  for (const inferry::RuntimeAttempt& attempt : choice.rejected)
    std::cout << "not on " << attempt.runtime << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
