// What `duckseal.encrypt` asks a relation's database. See engine/read_record.hpp.

#include "engine/row_function.hpp"
#include "shell/functions.hpp"

namespace duckseal {

void RegisterReadRecord(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<DatabaseState>& state) {
  const auto tables = [state](cxx::Context& context, const RowFunction::Arguments& /*arguments*/) {
    std::vector<RowFunction::Row> rows;
    for (const auto& [table, times] : state->reads.Snapshot().first) {
      const auto& [dataset, name, revision] = table;
      rows.push_back(MakeRow(context.GetFactory(), dataset, name, revision, times));
    }
    return rows;
  };
  const auto keys = [state](cxx::Context& context, const RowFunction::Arguments& /*arguments*/) {
    std::vector<RowFunction::Row> rows;
    for (const auto& [column, times] : state->reads.Snapshot().second) {
      rows.push_back(MakeRow(context.GetFactory(), column.first, column.second, times));
    }
    return rows;
  };
  RowFunction{"duckseal_tables_read",
              {},
              {{"dataset", "VARCHAR"}, {"name", "VARCHAR"}, {"revision", "UBIGINT"}, {"times", "UBIGINT"}},
              tables}
      .Register(extension, factory);
  RowFunction{"duckseal_keyed_columns_read", {}, {{"name", "VARCHAR"}, {"key", "VARCHAR"}, {"times", "UBIGINT"}}, keys}
      .Register(extension, factory);
}

}  // namespace duckseal
