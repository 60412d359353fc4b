#include "sql/api.hpp"

#include <mutex>

namespace duckseal {
namespace {

/// Asks a wrapper for its C handle as an untyped pointer.
struct Untyped {
  using handle = void*;
};

class ApiValueSlot final : public ValueSlot {
 public:
  explicit ApiValueSlot(cxx::Factory& factory) : value_(cxx::Value::Create(factory, false)) {}

  std::string Read(const std::function<bool(void*)>& assign) override {
    const std::lock_guard lock(mutex_);
    return assign(value_.handle<Untyped>()) && !value_.IsNull() ? value_.ToText() : "";
  }

 private:
  std::mutex mutex_;
  cxx::Value value_;
};

}  // namespace

void* RawHandle(cxx::Factory& factory) { return factory.handle<Untyped>(); }

std::shared_ptr<Seal> SealInstance(cxx::Factory& factory) {
  auto seal = std::make_shared<Seal>();
  seal->value_slot = std::make_unique<ApiValueSlot>(factory);
  InstallSeams(RawHandle(factory), seal);
  return seal;
}

Secret ReadWholeFile(cxx::Context& context, const std::string& path, uint64_t largest) {
  const cxx::FileSystem files = context.GetFileSystem();
  if (!files.Exists(path))
    throw Error("there is no such file. Check the path; under Gramine it must be in a data folder");
  cxx::FileHandle file = files.OpenFile(path, {cxx::FileFlags::READ});
  const auto size = static_cast<uint64_t>(file.Size());
  if (size > largest) throw Error("it is too large to be that kind of file");
  Secret bytes(size);
  if (size > 0) file.ReadAt(bytes.Data(), size, 0);
  return bytes;
}

}  // namespace duckseal
