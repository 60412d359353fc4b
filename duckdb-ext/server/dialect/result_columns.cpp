#include "server/dialect/result_columns.hpp"

#include "core/base/sql_error.hpp"
#include "server/dialect/syntax/column_names.hpp"

namespace duckseal::postgres {

ResultColumns DescribeColumns(const cxx::Schema& schema) {
  ResultColumns columns;
  for (size_t i = 0; i < schema.GetFieldCount(); i++) {
    const std::string type = schema.GetFieldType(i).ToText();
    columns.push_back({WithoutDuplicateMark(std::string(schema.GetFieldName(i))), WireTypeFor(type), type});
  }
  if (columns.size() > INT16_MAX) throw SqlError("54011", "a result may have at most 32,767 columns");
  return columns;
}

}  // namespace duckseal::postgres
