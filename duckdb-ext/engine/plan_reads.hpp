#pragma once

#include <map>
#include <set>
#include <string>

namespace duckseal {

/// A table of which only the rows are counted has no columns.
using ColumnsByTable = std::map<std::string, std::set<std::string>>;

/// In place of a table or a column, where a plan does not show which it is.
constexpr const char* kAnyName = "*";

/// Gets the address of a connection, as in `ConnectionWatch`, and what a plan of it reads of datasets and stores.
using PlanWatcher = void (*)(const void* connection, const ColumnsByTable& reads);

/// Has `watcher` hear of each plan before it is optimized, since the optimizer answers some queries from statistics.
/// All databases of a process have the same one. No query may be running.
void WatchPlans(void* factory, PlanWatcher watcher);

inline void AddColumns(ColumnsByTable& to, const ColumnsByTable& added) {
  for (const auto& [table, columns] : added) to[table].insert(columns.begin(), columns.end());
}

}  // namespace duckseal
