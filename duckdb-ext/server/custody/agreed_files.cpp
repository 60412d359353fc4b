#include "server/custody/agreed_files.hpp"

namespace duckseal::custody {

void AgreedFiles::Expect(std::shared_ptr<const roles::Grant> tables) {
  const std::lock_guard lock(mutex_);
  expected_.swap(tables);
}

void AgreedFiles::Check() {
  const std::lock_guard one_at_a_time(check_mutex_);
  std::unique_lock lock(mutex_);
  std::shared_ptr<const roles::Grant> tables = expected_;
  std::shared_ptr<roles::RoleDatabase> database = database_;
  lock.unlock();

  if (!tables) {
    database.reset();
  } else if (checked_ && tables->Continues(*checked_)) {
    database->CheckFailedTables();
    database->Advance(*tables, {}, false);
  } else {
    database = std::make_shared<roles::RoleDatabase>(resources_, engines_, *tables, stores::ViewStores());
  }
  checked_ = std::move(tables);
  lock.lock();
  database_.swap(database);
  lock.unlock();  // Before the earlier one ends.
}

void AgreedFiles::Report(Health& health) const {
  const std::lock_guard lock(mutex_);
  if (!database_) return;
  for (const auto& [table, problem] : database_->Faults()) health.faults.push_back({"", table, problem});
}

}  // namespace duckseal::custody
