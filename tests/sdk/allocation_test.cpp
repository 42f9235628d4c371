// Counts the allocations that are made directly by inferry's library or by a backend module.
#include <dlfcn.h>
#include <link.h>

#include "support/support.h"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
namespace {

thread_local bool counting = false;
thread_local int allocations = 0;

bool is_ours(void* address) {
  dl_find_object found{};
  const std::string_view file = _dl_find_object(address, &found) == 0 ? found.dlfo_link_map->l_name : "";
  const std::string_view folder = file.substr(0, file.rfind('/'));
  return file.find("/libinferry.so") != std::string_view::npos || folder.ends_with("/inferry/backends");
}

}  // namespace

__attribute__((visibility("default"), noinline)) void* operator new(std::size_t size) {
  if (counting && is_ours(__builtin_return_address(0))) ++allocations;
  void* memory = std::malloc(std::max<std::size_t>(size, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
__attribute__((noinline)) void operator delete(void* memory) noexcept { std::free(memory); }
__attribute__((noinline)) void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace inferry::test {
namespace {

template <class Body>
int allocations_of(Body&& body) {
  allocations = 0;
  counting = true;
  std::forward<Body>(body)();
  counting = false;
  return allocations;
}

TEST(Session, AllocatesNothingToExecuteStaticShapes) {
  for (const char* runtime : {INFERRY_BACKENDS}) {
    for (const char* output : {"y", "inner"}) {
      const Model model =
          model_from("g (float[1,8] x) => (float[1,8] y) { inner = Neg(x)  y = Relu(inner) }",
                     {.runtimes = {runtime}, .strict = true, .recipe = {.outputs = {output}}});
      std::optional<Session> session;
      EXPECT_GT(allocations_of([&] { session.emplace(model); }), 0) << "the counter must see our code";
      session->execute();
      EXPECT_EQ(allocations_of([&] { session->execute(); }), 0) << runtime << ' ' << output;
    }
  }
}

}  // namespace
}  // namespace inferry::test
#endif
