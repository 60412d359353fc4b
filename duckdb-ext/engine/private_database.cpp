#include "engine/private_database.hpp"

#include <mutex>

#include "core/base/text.hpp"
#include "engine/memory_meter.hpp"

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

void SetUpDatabase(cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state) {
  state->value_slot = std::make_unique<ApiValueSlot>(factory);
  InstallHooks(RawHandle(factory), state);
}

PrivateDatabase::PrivateDatabase(const std::string& attached_name, const DatabaseLimits& limits,
                                 const std::string& spill_folder, std::shared_ptr<DatabaseState> state)
    : PrivateDatabase(std::lock_guard(start_up_mutex), attached_name, limits, spill_folder, std::move(state)) {}

PrivateDatabase::PrivateDatabase(const std::lock_guard<std::mutex>& /*starting*/, const std::string& attached_name,
                                 const DatabaseLimits& limits, const std::string& spill_folder,
                                 std::shared_ptr<DatabaseState> state)
    // One query's internal error must not shut the database for everyone.
    : instance_(environment_, cxx::StartupOptions().EnableDatabaseInvalidation(false)), state_(std::move(state)) {
  instance_.Attach(":memory:", attached_name, {}, true);
  cxx::Connection connection = instance_.Connect();
  if (IsMemoryRouted()) RouteMemoryToMalloc(RawHandle(connection.GetFactory()));
  // Threads start or end after a statement, and these run none. So no thread is started that is not to stay.
  const auto set = [&](const char* name, const std::string& value) {
    connection.GetConfig().SetOption(name, value, cxx::SettingScope::GLOBAL);
  };
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");
  set("pin_threads", "off");
  set("threads", std::to_string(limits.threads));
  set("async_threads", "0");
  if (limits.shared) {
    set("external_threads", std::to_string(limits.threads));
    set("scheduler_process_partial", "true");
  }
  set("memory_limit", std::to_string(limits.memory) + "B");
  set("secret_directory", "");  // Its default shows the operator's home folder.
  set("temp_directory", kConfinedTempDirectory);
  Run(connection, "SET GLOBAL TimeZone = 'UTC'");
  // Only now, since DuckDB reads the cgroup's files for some of those settings.
  state_->confined_spill_folder = spill_folder;
  state_->confined = true;
  SetUpDatabase(connection.GetFactory(), state_);
  if (!limits.shared) return;
  ChargeBuffers(RawHandle(connection.GetFactory()));
  tenant_.emplace(*limits.shared, DatabaseControls(instance_.handle<Untyped>()));
}

}  // namespace duckseal
