// Handles, errors, the version, and the lists of a simulated libSNPE.so.
// SIMULATOR_PROCESSORS lists the numbers of the processors that are there; by default, all but the AIP.
#include "snpe_objects.h"

#include <mutex>

#include "inferry/error.h"

namespace inferry::simulator::snpe {
namespace {

std::mutex objects_mutex;
std::set<Handle> objects;
thread_local Refusal last_error{};

using Version = Plain<std::string, struct VersionTag>;

}  // namespace

Object::Object() {
  const std::lock_guard lock(objects_mutex);
  objects.insert(this);
}

Object::~Object() {
  const std::lock_guard lock(objects_mutex);
  objects.erase(this);
}

Object& object_of(Handle handle) {
  const std::lock_guard lock(objects_mutex);
  require(objects.contains(handle), "a handle must be alive");
  return *static_cast<Object*>(handle);
}

int status_of(const char* function, const std::function<void()>& body) {
  last_error = {};  // So an error that is not read at once is lost.
  try {
    if (const auto code = enter(function)) throw Refusal{*code != 0 ? *code : 1210, "an injected failure"};
    body();
  } catch (const Refusal& refusal) {
    last_error = refusal;
  } catch (const Error& error) {
    last_error = {401, error.what()};
  }
  return last_error.code;
}

Handle handle_of(const char* function, const std::function<std::unique_ptr<Object>()>& body) {
  std::unique_ptr<Object> object;
  if (status_of(function, [&] { object = body(); }) == 0) object->is_borrowed = false;
  return object.release();
}

SIMULATED const char* Snpe_ErrorCode_GetLastErrorString() { return last_error.text.c_str(); }
SIMULATED int Snpe_ErrorCode_getLastErrorCode() { return last_error.code; }

SIMULATED Handle Snpe_Util_GetLibraryVersion() {
  return create<Version>(__func__, environment("SIMULATOR_VERSION").value_or("2.40.0.251030"));
}
SIMULATED const char* Snpe_DlVersion_ToString(Handle version) { return as<Version>(version).value.c_str(); }
SIMULATED int Snpe_DlVersion_GetMajor(Handle version) { return std::stoi(as<Version>(version).value); }
SIMULATED int Snpe_DlVersion_Delete(Handle version) { return destroy<Version>(__func__, version); }

SIMULATED int Snpe_Util_IsRuntimeAvailable(int processor) {
  require(processor >= 0 && processor <= 5 && processor != 4,
          "a processor must have one of the known numbers");
  const std::vector<std::string> folders = split(environment("ADSP_LIBRARY_PATH").value_or(""), ";");
  const bool finds_its_code = processor != 2 || std::ranges::count(folders, "/dsp") > 0;
  const bool is_there =
      environment("SIMULATOR_PROCESSORS").value_or("0123").find(std::to_string(processor)) !=
      std::string::npos;
  return !enter(__func__) && is_there && finds_its_code ? 1 : 0;
}

SIMULATED Handle Snpe_RuntimeList_Create() { return create<Processors>(__func__); }
SIMULATED int Snpe_RuntimeList_Delete(Handle list) { return destroy<Processors>(__func__, list); }
SIMULATED int Snpe_RuntimeList_Add(Handle list, int processor) {
  return status_of(__func__, [&] {
    if (std::ranges::count(as<Processors>(list).value, processor) > 0)
      throw Refusal{14, "the runtime is in the list already"};
    as<Processors>(list).value.push_back(processor);
  });
}

SIMULATED Handle Snpe_StringList_Create() { return create<Names>(__func__); }
SIMULATED int Snpe_StringList_Delete(Handle list) { return destroy<Names>(__func__, list); }
SIMULATED std::size_t Snpe_StringList_Size(Handle list) { return as<Names>(list).value.size(); }
SIMULATED const char* Snpe_StringList_At(Handle list, std::size_t index) {
  return as<Names>(list).value.at(index).c_str();
}
SIMULATED int Snpe_StringList_Append(Handle list, const char* text) {
  return status_of(__func__, [&] { as<Names>(list).value.emplace_back(text); });
}

SIMULATED Handle Snpe_TensorShape_CreateDimsSize(const std::size_t* axes, std::size_t count) {
  return create<Dims>(__func__, Shape(axes, axes + count));
}
SIMULATED int Snpe_TensorShape_Delete(Handle shape) { return destroy<Dims>(__func__, shape); }
SIMULATED std::size_t Snpe_TensorShape_Rank(Handle shape) { return as<Dims>(shape).value.size(); }
SIMULATED std::size_t Snpe_TensorShape_At(Handle shape, std::size_t index) {
  return as<Dims>(shape).value.at(index);
}

SIMULATED Handle Snpe_TensorShapeMap_Create() { return create<Shapes>(__func__); }
SIMULATED int Snpe_TensorShapeMap_Delete(Handle map) { return destroy<Shapes>(__func__, map); }
SIMULATED int Snpe_TensorShapeMap_Add(Handle map, const char* name, Handle shape) {
  return status_of(__func__, [&] { as<Shapes>(map).value.emplace(name, as<Dims>(shape).value); });
}

SIMULATED Handle Snpe_PlatformConfig_Create() { return create<Platform>(__func__); }
SIMULATED int Snpe_PlatformConfig_Delete(Handle platform) { return destroy<Platform>(__func__, platform); }
SIMULATED int Snpe_PlatformConfig_SetPlatformOptions(Handle platform, const char* options) {
  as<Platform>(platform).value = options;
  return !enter(__func__) && std::string_view(options).find(':') != std::string_view::npos ? 1 : 0;
}

}  // namespace inferry::simulator::snpe
