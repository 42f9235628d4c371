// Finds the objects in a picture: detect MODEL PICTURE
#include <inferry/inferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw inferry::UsageError("usage: detect MODEL PICTURE");
  const inferry::Model model(argv[1], {.runtimes = {"openvino", "onnxruntime"}});
  const inferry::Result result = model.predict(argv[2]);
  for (const inferry::Detection& found : result.detections) {
    std::cout << found.label << ' ' << found.score << " at " << found.box.x1 << ',' << found.box.y1 << '\n';
  }
  std::cout << "on " << result.runtime << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
