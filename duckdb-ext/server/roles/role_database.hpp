#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/roles/snapshot.hpp"
#include "stores/table_loads.hpp"

namespace duckseal::roles {

/// What a role reads: its own files and stores, and nothing else. It costs little until someone connects.
class RoleDatabase final : public stores::StoreReader {
 public:
  RoleDatabase(const Resources& resources, RecentEngines& recent, const Grant& grant, const stores::ViewStores& views);
  ~RoleDatabase() override;
  RoleDatabase(const RoleDatabase&) = delete;
  RoleDatabase& operator=(const RoleDatabase&) = delete;

  /// Moves on to a grant that continues the present one, or takes the views that the present one lacked. A table or
  /// view that cannot be read fails alone. With `awaits_files`, it throws instead if the cause is a file that the new
  /// revision adds. The role stays where it is if it throws. One call at a time.
  void Advance(const Grant& grant, const stores::ViewStores& views, bool awaits_files);
  std::shared_ptr<Snapshot> Latest() const;
  /// Has each snapshot withdraw what is from before these, also the latest and any that is still being made.
  void Withdraw(const Purges& purges);

  bool SwitchTo(const stores::Store& store) override;
  void LeaveStoreOf(const std::string& table) override;
  /// Ends the faults of tables whose files have come back. It reads one file for each that has not.
  void CheckFailedTables() const;
  /// Those of the latest snapshot.
  std::map<std::string, std::string> Faults() const;

  /// Starts one if there is none. It has to outlive its connections, and the snapshots that they hold.
  std::shared_ptr<RoleEngine> Engine();
  const Resources& ItsResources() const { return resources_; }
  uint64_t BytesDecrypted() { return state_->counters.bytes_decrypted; }

 private:
  void Track(const std::shared_ptr<Snapshot>& snapshot);
  void CheckNextFiles(const Snapshot& snapshot);
  void CheckFiles(const Snapshot& next, const Snapshot* earlier, bool awaits_files);
  void Publish(const std::shared_ptr<Snapshot>& next, const Snapshot* earlier, RoleEngine* engine);

  const Resources& resources_;
  RecentEngines& recent_;
  const std::shared_ptr<DatabaseState> state_ = std::make_shared<DatabaseState>();

  /// It comes before `mutex_`, and is held while an engine is started or told of a change.
  std::mutex engine_mutex_;
  std::weak_ptr<RoleEngine> engine_;
  std::future<void> engines_end_;

  mutable std::mutex mutex_;
  std::shared_ptr<Snapshot> latest_;
  /// All that are alive, and some that have ended.
  std::vector<std::weak_ptr<Snapshot>> snapshots_;
  Purges purges_;
  /// Counts through the role's files, round and round.
  size_t next_file_to_check_ = 0;
};

}  // namespace duckseal::roles
