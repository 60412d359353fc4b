#pragma once

#include <string>
#include <vector>

#include "server/roles/arguments.hpp"
#include "server/roles/granted_sql.hpp"
#include "stores/job_database.hpp"

namespace duckseal::roles {

/// Runs the owner's SQL once, in a database that has the tables beneath it. Nothing of an analyst's gets in but
/// checked values, and nothing gets out but the result. Its errors may quote hidden data, so they are for the owner.
class Evaluator {
 public:
  Evaluator(const GrantedSql& granted, const stores::JobResources& resources, stores::OnProgress on_progress);

  stores::JobDatabase& Database() { return database_; }
  /// Shows the database the tables, and returns the query of the result.
  std::string Prepare();
  /// After that: whether each row of the result follows from one row of one table, whatever the others are.
  bool IsRowByRow();
  cxx::QueryResult Execute(const std::string& sql, const std::vector<cxx::NamedParam>& parameters);

  /// Throws an SqlError unless the policy allows these. That error depends on no data, and is for the analyst.
  void Accept(const CallArguments& arguments);
  /// With the accepted arguments. A query that takes a list gives one value: the list of its rows.
  void Call(const std::function<void(const cxx::DataChunk&)>& take);

 private:
  const GrantedSql& granted_;
  const std::function<void(cxx::Connection&)> add_meaning_;
  stores::JobDatabase database_;
  std::vector<cxx::NamedParam> accepted_;
};

}  // namespace duckseal::roles
