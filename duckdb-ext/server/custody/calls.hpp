#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "server/audit/audit_log.hpp"
#include "server/custody/permits.hpp"
#include "server/roles/evaluator.hpp"

namespace duckseal::custody {

/// Runs approved queries, one at a time for each role.
class Calls {
 public:
  struct Call {
    const User& user;
    const std::string& name;
    const roles::GrantedSql& query;
    const roles::CallArguments& arguments;
    std::function<bool()> is_cancelled;
    /// Gets the rows. The analyst must see none of them unless `Run` returns.
    std::function<void(const cxx::DataChunk&)> take;
  };

  Calls(stores::JobResources resources, audit::AuditLog& audit) : resources_(std::move(resources)), audit_(audit) {}

  /// No error that it throws has anything from the data.
  void Run(const Call& call);
  Permits& ItsPermits() { return permits_; }

 private:
  class Turn;

  void Evaluate(const Call& call, roles::Evaluator& evaluator);

  const stores::JobResources resources_;
  audit::AuditLog& audit_;
  Permits permits_;

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> busy_roles_;
};

}  // namespace duckseal::custody
