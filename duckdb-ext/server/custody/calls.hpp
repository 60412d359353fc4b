#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "server/custody/supervision.hpp"
#include "server/roles/evaluator.hpp"

namespace duckseal::custody {

/// Runs approved queries, one at a time for each role.
class Calls {
 public:
  struct Call {
    const User& user;
    const Supervision& supervision;
    const std::string& name;
    const roles::GrantedSql& query;
    const roles::CallArguments& arguments;
    std::function<bool()> is_cancelled;
    /// Gets the rows. The analyst must see none of them unless `Run` returns.
    std::function<void(const cxx::DataChunk&)> take;
  };

  explicit Calls(stores::JobResources resources) : resources_(std::move(resources)) {}

  /// No error that it throws has anything from the data.
  void Run(const Call& call);

 private:
  class Turn;

  const stores::JobResources resources_;

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> busy_roles_;
};

}  // namespace duckseal::custody
