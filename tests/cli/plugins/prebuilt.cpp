// Stands for a binary that was built for RknnInferTemplate: it uses none of our headers, only that
// interface's offsets. Two threads each give FRAMES numbered pictures, and every call is printed. FAULT makes
// it misbehave.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

struct PluginStruct {
  const char* name;
  int version;
  int (*configure[4])(char*);
  int (*exchange[3])(char*, char*);
};
void plugin_register(PluginStruct* plugin);
void plugin_unregister(PluginStruct* plugin);
void never_defined();

void never_called() { never_defined(); }

namespace {

template <class T>
T& at(void* base, int offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(base) + offset);
}

bool has_fault(const char* name) {
  return std::getenv("FAULT") != nullptr && std::getenv("FAULT") == std::string(name);
}

int get_config(char* config) {
  at<std::uint32_t>(config, 0) = 2;
  at<std::uint32_t>(config, 4) = has_fault("no workers") ? 0 : 3;
  at<std::uint32_t>(config, 8) = 1;
  return 0;
}

int set_config(char* config) {
  void* input = at<void*>(config, 520);
  std::printf("model %u inputs of %ux%ux%u, format %d, type %d\n", at<std::uint32_t>(config, 512),
              at<std::uint32_t>(input, 12), at<std::uint32_t>(input, 16), at<std::uint32_t>(input, 20),
              at<int>(input, 336), at<int>(input, 340));
  return has_fault("set_config") ? -1 : 0;
}

int init(char* thread) {
  if (has_fault("init")) return -1;
  at<int*>(thread, 8) = new int(0);
  std::printf("init %d %u\n", at<int>(thread, 4), at<std::uint32_t>(thread, 0));
  return 0;
}

int uninit(char* thread) {
  delete at<int*>(thread, 8);
  std::printf("uninit %d %u\n", at<int>(thread, 4), at<std::uint32_t>(thread, 0));
  return 0;
}

int input(char* thread, char* unit) {
  constexpr int size = 8 * 8 * 3;
  int& count = *at<int*>(thread, 8);
  if (has_fault("empty")) return 0;
  if (count == std::stoi(std::getenv("FRAMES"))) return -1;
  void* given = at<void*>(unit, 0) = std::calloc(1, 32);
  at<std::uint32_t>(unit, 8) = 1;
  at<void*>(given, 8) = std::memset(std::malloc(size), count % 256, size);
  at<std::uint32_t>(given, 16) = has_fault("size") ? 5 : size;
  at<int>(given, 24) = 3;
  at<int>(given, 28) = 1;
  at<std::string*>(thread, 16) =
      new std::string(std::to_string(at<std::uint32_t>(thread, 0)) + " " + std::to_string(count++));
  std::printf("input %s\n", at<std::string*>(thread, 16)->c_str());
  return 0;
}

int release(char* thread, char* unit) {
  std::free(at<void*>(at<void*>(unit, 0), 8));
  std::free(at<void*>(unit, 0));
  std::printf("release on %d\n", at<int>(thread, 4));
  return 0;
}

int release_any(char* thread, char* unit) {
  return at<void*>(unit, 0) == nullptr ? 0 : release(thread, unit);
}

int output(char* thread, char* unit) {
  const std::string* frame = at<std::string*>(thread, 16);
  std::this_thread::sleep_for(std::chrono::milliseconds(frame->back() % 3));
  std::printf("output %s %.0f\n", frame->c_str(), 255 * *at<float*>(at<void*>(unit, 0), 8));
  std::fflush(stdout);
  delete frame;
  return has_fault("output") ? -1 : 0;
}

PluginStruct plugin{
    "not_the_files_name", 1, {get_config, set_config, init, uninit}, {input, release_any, output}};

__attribute__((constructor)) void on_load() {
  if (has_fault("missing")) plugin.exchange[2] = nullptr;
  plugin_register(&plugin);
}
__attribute__((destructor)) void on_unload() { plugin_unregister(&plugin); }

}  // namespace
