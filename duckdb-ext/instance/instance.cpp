#include "instance/instance.hpp"

#include <mutex>

#include "base/text.hpp"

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

/// An instance starts with threads of DuckDB's choosing, and an enclave's plan has those for one at a time.
std::mutex start_up_mutex;

}  // namespace

void* RawHandle(cxx::Factory& factory) { return factory.handle<Untyped>(); }

std::shared_ptr<Seal> SealInstance(cxx::Factory& factory) {
  auto seal = std::make_shared<Seal>();
  seal->value_slot = std::make_unique<ApiValueSlot>(factory);
  InstallSeams(RawHandle(factory), seal);
  return seal;
}

OwnInstance::OwnInstance(const std::string& database, const InstanceLimits& limits, const std::string& spill_folder)
    : OwnInstance(std::lock_guard(start_up_mutex), database, limits, spill_folder) {}

OwnInstance::OwnInstance(const std::lock_guard<std::mutex>& /*starting*/, const std::string& database,
                         const InstanceLimits& limits, const std::string& spill_folder)
    // One query's internal error must not shut the instance for everyone.
    : instance_(environment_, cxx::StartupOptions().EnableDatabaseInvalidation(false)) {
  instance_.Attach(":memory:", database, {}, true);
  cxx::Connection connection = instance_.Connect();
  seal_ = SealInstance(connection.GetFactory());
  if (IsMemoryRouted()) RouteMemoryToMalloc(RawHandle(connection.GetFactory()));
  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  set("pin_threads", "'off'");
  set("threads", std::to_string(limits.threads));
  set("async_threads", std::to_string(limits.async_threads));
  set("memory_limit", SqlString(std::to_string(limits.memory) + "B"));
  set("TimeZone", "'UTC'");
  set("secret_directory", "''");  // Its default shows the operator's home folder.
  set("temp_directory", SqlString(kConfinedTempDirectory));
  // Only now, since DuckDB reads the cgroup's files for some of those settings.
  seal_->confined_spill_folder = spill_folder;
  seal_->confined = true;
}

}  // namespace duckseal
