#pragma once

#include <string>
#include <vector>

#include "engine/api.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

struct ResultColumn {
  std::string name;
  WireType type;
  /// As DuckDB prints it.
  std::string source_type;
};

using ResultColumns = std::vector<ResultColumn>;

ResultColumns DescribeColumns(const cxx::Schema& schema);

}  // namespace duckseal::postgres
