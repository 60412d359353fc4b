#pragma once

#include <string>
#include <vector>

#include "postgres/pg_types.hpp"
#include "postgres/wire.hpp"
#include "sql/api.hpp"

namespace duckseal::postgres {

struct ResultColumn {
  std::string name;
  const PgType* type;
  /// A numeric's precision and scale, as PostgreSQL packs them.
  int32_t modifier = -1;
};

using ResultColumns = std::vector<ResultColumn>;

ResultColumns DescribeColumns(const cxx::Schema& schema);
void AppendRowDescription(std::string& out, const ResultColumns& columns, const Formats& formats);

/// Turns a chunk into DataRow messages.
class RowEncoder {
 public:
  RowEncoder(cxx::Factory& factory, const cxx::DataChunk& chunk, const ResultColumns& columns, const Formats& formats);

  size_t Rows() const { return rows_; }
  void AppendRow(std::string& out, size_t row) const;

 private:
  struct Column {
    Oid oid;
    bool is_binary;
    cxx::VectorView view;
  };

  static std::vector<cxx::LogicalType> CastTypes(cxx::Factory& factory, const ResultColumns& columns,
                                                 const Formats& formats);

  size_t rows_;
  cxx::DataChunk cast_;
  std::vector<Column> columns_;
};

}  // namespace duckseal::postgres
