#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/roles/granted_sql.hpp"
#include "stores/job_database.hpp"
#include "stores/view_store.hpp"

namespace duckseal::roles {

/// What an analyst gives an approved query, in the order of its parameters.
using CallArguments = std::vector<std::optional<std::string>>;

/// Runs the owner's SQL once, in a database that has the tables beneath it. Nothing of an analyst's gets in but
/// checked values, and nothing gets out but the result. Its errors may quote hidden data, so they are for the owner.
class Evaluator {
 public:
  Evaluator(const GrantedSql& granted, const stores::JobResources& resources, stores::OnProgress on_progress);

  /// A failure is part of the result. It gives up at once if `suspect`, which failed an earlier load, still does.
  stores::ViewStore LoadView(const std::string& name, const std::optional<UnreadableFile>& suspect);

  /// Throws an SqlError unless the policy allows these. That error depends on no data, and is for the analyst.
  void Accept(const CallArguments& arguments);
  /// With the accepted arguments.
  void Call(const std::function<void(const cxx::DataChunk&)>& take);

 private:
  stores::ViewStore FillStore(const std::string& name);
  cxx::Value Checked(const Parameter& parameter, const std::optional<std::string>& argument);
  cxx::QueryResult Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters);
  /// Shows the database the tables, and returns the query of the result.
  std::string Prepare();

  const GrantedSql& granted_;
  const std::string dataset_folder_;
  const std::function<void(cxx::Connection&)> add_meaning_;
  stores::JobDatabase database_;
  std::vector<cxx::NamedParam> accepted_;
};

}  // namespace duckseal::roles
