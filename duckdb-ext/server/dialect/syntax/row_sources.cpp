#include "server/dialect/syntax/row_sources.hpp"

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

/// One row, which the planner takes for thousands. A hash join reverses the rows of the side that it takes for the
/// smaller one, and people rely on the order of a list's elements, above all when they gather them again.
constexpr const char* kHeavyRow = "(SELECT 1 FROM range(10000) AS _pg_range(_pg_at) WHERE _pg_at % 10000 = 0)";

/// Whole numbers come from DuckDB's table function, which makes no list. One of the two branches is empty.
std::string StreamedSeries(const Terms& arguments) {
  const auto with = [&](const char* name, const std::string& first) {
    Terms all = arguments;
    all.insert(all.begin(), first);
    return Typed(name, all);
  };
  Terms bounds;
  while (bounds.size() < arguments.size())
    bounds.push_back(with("_streamed argument", std::to_string(bounds.size() + 1)));
  return "SELECT " + with("_streamed value", "_pg_number").sql + " FROM generate_series(" + SqlOf(bounds) +
         ") AS _pg_series(_pg_number) UNION ALL SELECT unnest(" + Typed("_list unless streamed", arguments).sql + ")";
}

}  // namespace

std::string Unnested(const std::vector<RowSource>& sources, bool is_numbered, bool needs_join) {
  const RowSource& first = sources[0];
  if (sources.size() == 1 && !is_numbered) {
    if (!first.series.empty()) return StreamedSeries(first.series);
    return "SELECT unnest(" + first.list.sql + (first.columns.size() > 1 ? ", max_depth := 2)" : ")") +
           (needs_join ? std::string(" FROM ") + kHeavyRow : "");
  }
  std::vector<std::string> lists;
  std::vector<std::string> lengths;
  std::vector<std::string> columns;
  for (const RowSource& source : sources) {
    const std::string name = "_pg_list_" + std::to_string(lists.size());
    lists.push_back(source.list.sql + " AS " + name);
    lengths.push_back("len(" + name + ")");
    if (source.columns.size() <= 1) {
      columns.push_back("unnest(" + name + ")");
      continue;
    }
    for (const std::string& field : source.columns) {
      columns.push_back("struct_extract(unnest(" + name + "), " + SqlString(field) + ")");
    }
  }
  if (is_numbered) columns.push_back("unnest(generate_series(1, greatest(" + Join(lengths, ", ") + ")))");
  return "SELECT " + Join(columns, ", ") + " FROM (SELECT " + Join(lists, ", ") + ")" +
         (needs_join ? std::string(", ") + kHeavyRow : "");
}

}  // namespace duckseal::postgres
