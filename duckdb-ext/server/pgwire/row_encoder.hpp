#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/api.hpp"
#include "server/dialect/result_columns.hpp"
#include "server/pgwire/wire.hpp"

namespace duckseal::postgres {

void AppendRowDescription(std::string& out, const ResultColumns& columns, const Formats& formats);

/// All that a value's bytes depend on, besides its type and the connection's time zone.
struct RowEncoding {
  Formats formats;
  bool has_iso_intervals = false;

  bool operator==(const RowEncoding& other) const {
    return formats == other.formats && has_iso_intervals == other.has_iso_intervals;
  }
};

/// Turns the values of a result into PostgreSQL's, a chunk at a time.
class RowEncoder {
 public:
  /// `depth` counts the records around these columns.
  RowEncoder(cxx::Factory& factory, const ResultColumns& columns, RowEncoding encoding, size_t depth = 0);

  const RowEncoding& HowItEncodes() const { return encoding_; }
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
    /// Of a record, or of an array of them.
    std::unique_ptr<RowEncoder> fields;
  };

  void LoadColumn(cxx::Factory& factory, size_t index, const cxx::Vector& source);
  /// Takes the fields of these records as its columns.
  void LoadFields(cxx::Factory& factory, const cxx::Vector& records);
  void AppendTextRecord(std::string& out, size_t row) const;
  void AppendBinaryRecord(std::string& out, size_t row) const;
  void AppendElementOf(std::string& out, const Column& column, const cxx::VectorView& view, size_t row) const;
  void AppendTextArray(std::string& out, const Column& column, cxx::list_entry_t list) const;
  void AppendBinaryArray(std::string& out, const Column& column, cxx::list_entry_t list) const;

  RowEncoding encoding_;
  std::vector<Column> columns_;
  /// What each column is cast to first.
  std::vector<cxx::LogicalType> carriers_;
  std::optional<cxx::DataChunk> cast_;
};

}  // namespace duckseal::postgres
