#include "stores/row_groups.hpp"

#include "core/base/text.hpp"

namespace duckseal::stores {

/// DuckDB tells how many rows each row group has, but not its ids. Those leave gaps where a row group has gone.
std::vector<std::string> RowGroupsWith(cxx::Connection& connection, const std::string& relation,
                                       const std::string& column, const std::string& condition) {
  const std::string sizes = "SELECT row_group_id AS number, sum(count)::BIGINT AS size FROM pragma_storage_info(" +
                            SqlString(relation) + ") WHERE column_name = " + SqlString(column) +
                            " AND segment_type <> 'VALIDITY' GROUP BY ALL";
  const std::string places =
      "SELECT *, (sum(size) OVER (ORDER BY number) - size)::BIGINT AS place FROM (" + sizes + ")";
  const std::string ids = "SELECT rowid AS first, row_number() OVER () - 1 AS place FROM " + relation;
  const std::string groups = "FROM (" + ids + ") JOIN (" + places + ") USING (place)";
  const std::string met = "SELECT rowid AS id FROM " + relation + " WHERE " + condition;
  const std::string touched = "SELECT DISTINCT number, first, first + size - 1 AS last FROM (" + met + ") ASOF JOIN (" +
                              groups + ") ON id >= first";
  const std::string stretches =
      "SELECT *, number - row_number() OVER (ORDER BY number) AS stretch FROM (" + touched + ")";
  std::vector<std::string> ranges;
  for (const auto& row :
       TextRows(connection, "SELECT min(first), max(last) FROM (" + stretches + ") GROUP BY stretch ORDER BY 1")) {
    ranges.push_back("rowid BETWEEN " + row.at(0) + " AND " + row.at(1));
  }
  return ranges;
}

}  // namespace duckseal::stores
