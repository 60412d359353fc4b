#pragma once

#include <optional>
#include <string>
#include <vector>

#include "postgres/values/types.hpp"
#include "postgres/wire.hpp"
#include "sql/api.hpp"

namespace duckseal::postgres {

struct ResultColumn {
  std::string name;
  WireType type;
  /// As DuckDB prints it.
  std::string source_type;
};

using ResultColumns = std::vector<ResultColumn>;

ResultColumns DescribeColumns(const cxx::Schema& schema, Compatibility compatibility);
void AppendRowDescription(std::string& out, const ResultColumns& columns, const Formats& formats);

/// All that a value's bytes depend on, besides its type and the connection's time zone.
struct Encoding {
  Formats formats;
  Compatibility compatibility = Compatibility::kDuckDb;
  bool has_iso_intervals = false;

  bool operator==(const Encoding& other) const {
    return formats == other.formats && compatibility == other.compatibility &&
           has_iso_intervals == other.has_iso_intervals;
  }
};

/// Turns the values of a result into PostgreSQL's, a chunk at a time.
class RowEncoder {
 public:
  RowEncoder(cxx::Factory& factory, const ResultColumns& columns, Encoding encoding);

  const Encoding& HowItEncodes() const { return encoding_; }
  /// `chunk` has to outlive the use of its rows.
  void Load(cxx::Factory& factory, const cxx::DataChunk& chunk);

  bool IsNull(size_t column, size_t row) const { return !columns_[column].values.IsValid(row); }
  void AppendValue(std::string& out, size_t column, size_t row) const;
  /// The number of fields, and each with its length, as in DataRow and in COPY's binary format.
  void AppendFields(std::string& out, size_t row) const;

 private:
  struct Column {
    WireType type;
    bool is_binary;
    /// Whether it is encoded from DuckDB's text for it, and not from its bytes in memory.
    bool goes_through_text;
    bool has_nanoseconds;
    cxx::VectorView values;
    /// Of an array.
    cxx::VectorView elements;
  };

  void AppendElementOf(std::string& out, const Column& column, const cxx::VectorView& view, size_t row) const;
  void AppendTextArray(std::string& out, const Column& column, cxx::list_entry_t list) const;
  void AppendBinaryArray(std::string& out, const Column& column, cxx::list_entry_t list) const;

  Encoding encoding_;
  std::vector<Column> columns_;
  /// What each column is cast to first.
  std::vector<cxx::LogicalType> carriers_;
  std::optional<cxx::DataChunk> cast_;
};

}  // namespace duckseal::postgres
