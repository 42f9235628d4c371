// Pushes an application's own frames through the scheduler: feed MODEL
#include <inferry/inferry.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw inferry::UsageError("usage: feed MODEL");
  inferry::Pipeline pipeline{inferry::Model(argv[1])};
  inferry::Feed camera = pipeline.add_feed("camera");
  pipeline.add_sink([](const inferry::Result& result) { std::cout << result.to_json() << '\n'; });
  pipeline.start();

  std::vector<std::uint8_t> nv12(640 * 480 * 3 / 2, 128);
  for (int i = 0; i < 5; ++i)
    camera.push(inferry::Frame::wrap(inferry::PixelFormat::nv12, nv12.data(), 640, 480));
  camera.close();
  return pipeline.wait().ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
