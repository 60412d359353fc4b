#include "engine/private_database.hpp"

#include <mutex>

#include "core/base/text.hpp"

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

/// A database starts with threads of DuckDB's choosing, and an enclave's plan has those for one at a time.
std::mutex start_up_mutex;

}  // namespace

void* RawHandle(cxx::Factory& factory) { return factory.handle<Untyped>(); }

void* RawHandle(const cxx::SqlStatement& statement) { return statement.handle<Untyped>(); }
void* RawHandle(const cxx::LogicalType& type) { return type.handle<Untyped>(); }

std::shared_ptr<DatabaseState> SetUpDatabase(cxx::Factory& factory) {
  auto state = std::make_shared<DatabaseState>();
  state->value_slot = std::make_unique<ApiValueSlot>(factory);
  InstallHooks(RawHandle(factory), state);
  return state;
}

PrivateDatabase::PrivateDatabase(const std::string& attached_name, const DatabaseLimits& limits,
                                 const std::string& spill_folder)
    : PrivateDatabase(std::lock_guard(start_up_mutex), attached_name, limits, spill_folder) {}

PrivateDatabase::PrivateDatabase(const std::lock_guard<std::mutex>& /*starting*/, const std::string& attached_name,
                                 const DatabaseLimits& limits, const std::string& spill_folder)
    // One query's internal error must not shut the database for everyone.
    : instance_(environment_, cxx::StartupOptions().EnableDatabaseInvalidation(false)) {
  instance_.Attach(":memory:", attached_name, {}, true);
  cxx::Connection connection = instance_.Connect();
  state_ = SetUpDatabase(connection.GetFactory());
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
  state_->confined_spill_folder = spill_folder;
  state_->confined = true;
}

}  // namespace duckseal
