#include "engine/extension.hpp"

#include <cstdlib>

#include "allocators/routed_heap.hpp"
#include "core/base/text.hpp"
#include "core/crypto/openssl.hpp"
#include "engine/assumptions.hpp"
#include "engine/row_function.hpp"

namespace duckseal {
namespace {

void ChooseAllocator(cxx::CustomOption::UpdateInput& update) {
  const std::string wanted = NewText(update);
  const std::string loaded = routed_heap::MallocName();
  if (wanted != loaded) {
    throw cxx::InvalidInputException("This process runs on " + loaded + ", not " + Quoted(wanted) +
                                     ". Start it with `duckseal sql --allocator glibc|jemalloc|mimalloc`");
  }
  AsSqlError([&] { RouteMemoryToMalloc(RawHandle(update.GetContext().GetFactory())); });
}

}  // namespace

std::string NewText(const cxx::CustomOption::UpdateInput& update) {
  const cxx::Value value = update.GetValue();
  return value.IsNull() ? "" : value.ToText();
}

std::shared_ptr<DatabaseState> StartExtension(cxx::Extension& extension, cxx::Factory& factory) {
  if (cxx::LibraryVersion() != assumptions::kDuckDbVersion) {
    throw cxx::InvalidInputException(std::string("duckseal works with DuckDB ") + assumptions::kDuckDbVersion +
                                     " only, and this is " + cxx::LibraryVersion());
  }
  StartOpenSslWithoutConfiguration();
  [[maybe_unused]] static const int kOnce = std::atexit(ScratchSpace::LeaveNothingBehind);
  auto state = std::make_shared<DatabaseState>();
  SetUpDatabase(factory, state);
  auto allocator = cxx::CustomOption::Create(factory);
  allocator.SetName(kAllocatorSetting)
      .SetDefaultValue(TextValue(factory, "bundled"))
      .SetDescription("The preloaded allocator that also serves DuckDB's buffers")
      .SetDefaultScope(cxx::SettingScope::GLOBAL)
      .SetUpdateCallback(ChooseAllocator);
  extension.Register(allocator);
  return state;
}

}  // namespace duckseal
