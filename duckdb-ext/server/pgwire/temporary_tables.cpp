#include "server/pgwire/temporary_tables.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/table_names.hpp"

namespace duckseal::postgres {
namespace {

// A table's comment says what a commit does to it. So that follows the table through renames and rollbacks. Analysts
// cannot run COMMENT.
constexpr const char* kDrop = "ON COMMIT DROP";
constexpr const char* kDeleteRows = "ON COMMIT DELETE ROWS";

std::string Temporary(const std::string& name) { return "temp.main." + SqlName(name); }

struct ViewOverTable {
  std::string name;
  /// Whether it has a `*` for columns.
  bool takes_all_columns;
};

/// By the name, in lower case, of each table or view that they read.
using ViewsByTable = std::multimap<std::string, ViewOverTable>;

ViewsByTable TemporaryViews(cxx::Connection& connection) {
  ViewsByTable views;
  for (const auto& row :
       TextRows(connection, "SELECT view_name, sql FROM system.main.duckdb_views() WHERE database_name = 'temp'")) {
    const Tokens tokens(row.at(1));
    bool has_star = false;
    for (size_t at = 0; at < tokens.Size(); at++) {
      has_star = has_star || (tokens.Is(at, "*") && tokens.IsAny(at - 1, {"select", "distinct", ",", "."}));
    }
    std::set<std::string> tables;
    for (const TableName& table : TablesNamedIn(tokens)) {
      if (table.CouldBeTemporary()) tables.insert(Lower(table.name));
    }
    for (const std::string& table : tables) views.emplace(table, ViewOverTable{row.at(0), has_star});
  }
  return views;
}

/// Also those over these views.
void DropViewsOver(cxx::Connection& connection, std::vector<std::string> tables) {
  ViewsByTable views = TemporaryViews(connection);
  while (!tables.empty()) {
    const std::string table = Lower(tables.back());
    tables.pop_back();
    const auto [first, last] = views.equal_range(table);
    for (auto view = first; view != last; ++view) {
      if (Lower(view->second.name) == table) continue;  // It has the name of the owner's table that it reads.
      Run(connection, "DROP VIEW IF EXISTS " + Temporary(view->second.name));
      tables.push_back(view->second.name);
    }
    views.erase(first, last);
  }
}

[[noreturn]] void RefuseBeneath(const std::string& view, const std::string& table) {
  throw SqlError("0A000", "this would change the view " + Quoted(view) + ", which reads " + Quoted(table) +
                              ". Drop the view first, and create it again afterwards");
}

}  // namespace

bool HasTemporaryTable(cxx::Connection& connection, const std::string& name) {
  const auto rows = TextRows(connection, R"(
    SELECT table_name FROM system.main.duckdb_tables() WHERE database_name = 'temp'
    UNION ALL SELECT view_name FROM system.main.duckdb_views() WHERE database_name = 'temp')");
  return std::any_of(rows.begin(), rows.end(), [&](const auto& row) { return Lower(row.at(0)) == Lower(name); });
}

void MakeSequences(cxx::Connection& connection, const NewTable& table) {
  // Its own sequences have the same names.
  if (table.replaces) Run(connection, "DROP TABLE IF EXISTS " + Temporary(table.name));
  for (const NewTable::Sequence& sequence : table.sequences) {
    Run(connection, "CREATE TEMP SEQUENCE " + SqlName(sequence.name) + sequence.options);
  }
}

void CompleteTable(cxx::Connection& connection, const NewTable& table) {
  if (table.on_commit != NewTable::OnCommit::kPreserveRows) {
    const char* action = table.on_commit == NewTable::OnCommit::kDrop ? kDrop : kDeleteRows;
    Run(connection, "COMMENT ON TABLE " + Temporary(table.name) + " IS " + SqlString(action));
  }
  for (const NewTable::Sequence& sequence : table.sequences) {
    Run(connection, "ALTER SEQUENCE " + Temporary(sequence.name) + " OWNED BY " + Temporary(table.name));
  }
}

uint64_t CountRows(cxx::Connection& connection, const NewTable& table) {
  return std::stoull(TextRows(connection, "SELECT system.main.count_star() FROM " + Temporary(table.name)).at(0).at(0));
}

void RequireNoViewOver(cxx::Connection& connection, const NewTable& table) {
  const ViewsByTable views = TemporaryViews(connection);
  if (const auto view = views.find(Lower(table.name)); view != views.end())
    RefuseBeneath(view->second.name, table.name);
}

void SettleViews(cxx::Connection& connection, const ChangeBeneathViews& change) {
  if (!HasTemporaryTable(connection, change.table)) return;
  if (change.kind == ChangeBeneathViews::Kind::kDropWithViews) return DropViewsOver(connection, {change.table});
  const ViewsByTable views = TemporaryViews(connection);
  const auto [first, last] = views.equal_range(Lower(change.table));
  for (auto view = first; view != last; ++view) {
    if (change.kind == ChangeBeneathViews::Kind::kRename || view->second.takes_all_columns) {
      RefuseBeneath(view->second.name, change.table);
    }
  }
}

bool ActOnCommit(cxx::Connection& connection) {
  std::vector<std::string> dropped;
  bool is_any_left = false;
  // A table with a foreign key is newer than the table that it refers to, and has to go first.
  for (const auto& row : TextRows(connection, R"(
         SELECT table_name, comment FROM system.main.duckdb_tables()
         WHERE database_name = 'temp' AND comment IS NOT NULL ORDER BY table_oid DESC)")) {
    if (row.at(1) == kDrop) {
      Run(connection, "DROP TABLE " + Temporary(row.at(0)) + " CASCADE");
      dropped.push_back(row.at(0));
    } else if (row.at(1) == kDeleteRows) {
      Run(connection, "DELETE FROM " + Temporary(row.at(0)));
      is_any_left = true;
    }
  }
  if (!dropped.empty()) DropViewsOver(connection, std::move(dropped));
  return is_any_left;
}

}  // namespace duckseal::postgres
