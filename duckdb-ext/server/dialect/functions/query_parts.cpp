// The typed calls that the translator puts into clauses: select lists, functions in FROM, and frames of windows.

#include <cmath>
#include <cstring>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/typing/engine_casts.hpp"
#include "server/dialect/typing/nested_types.hpp"

namespace duckseal::postgres::functions {
namespace {

/// As many as a quotient below 1 has.
constexpr int kPlacesOfRangeKey = 20;

/// DuckDB takes a table's name for a struct of its columns.
std::string OnlyColumn(TypedCall& call) {
  const SqlType& type = call.Type(1);
  return IsRow(type) && FieldCount(type) == 1 ? FieldOf(type, "given(1)", 1) : "given(1)";
}

/// A row IS NOT NULL only if none of its fields is null.
std::string CompleteRow(TypedCall& call) {
  if (!IsRow(call.Type(1))) return "given(1)";
  std::string is_complete = "true";
  for (size_t number = 1, count = FieldCount(call.Type(1)); number <= count; number++) {
    is_complete += " AND " + FieldOf(call.Type(1), "given(1)", number) + " IS NOT NULL";
  }
  return "CASE WHEN " + is_complete + " THEN given(1) END";
}

std::string HasValue(const SqlType& row) {
  std::string has_value = "false";
  for (size_t number = 1, count = FieldCount(row); number <= count; number++) {
    has_value += " OR " + FieldOf(row, "given(1)", number) + " IS NOT NULL";
  }
  return has_value;
}

/// Null if all of its fields are.
std::string FilledRow(TypedCall& call) {
  return IsRow(call.Type(1)) ? "CASE WHEN " + HasValue(call.Type(1)) + " THEN given(1) END" : "given(1)";
}

/// Takes the name of a table that an outer join may lack, for which DuckDB makes a struct of nulls. Any other struct
/// may be a column of that name, or that row after GROUP BY.
std::string RowOrNull(TypedCall& call) {
  if (typed_calls::ColumnsOfRow(1) > 0 || !IsRow(call.Type(1))) return FilledRow(call);
  return "CASE WHEN pg._checked_filled(given(1) IS NULL OR " + HasValue(call.Type(1)) + ") THEN given(1) END";
}

/// Takes the name before a `.*`, and its text.
std::string RowOfStar(TypedCall& call) {
  if (typed_calls::ColumnsOfRow(1) > 0) return "given(1)";
  throw SqlError("0A000", Quoted(call.Constant(2).value_or("")) +
                              " names both a table and a column, so its .* cannot be an argument here. Give the table "
                              "another alias");
}

/// Takes a bare name in a subquery, and its text. PostgreSQL prefers an outer query's column to a nearer whole row.
std::string InnerRow(TypedCall& call) {
  if (typed_calls::ColumnsOfRow(1) > 0) typed_calls::RequireNoOuterColumn(call.Constant(2).value_or(""));
  return "given(1)";
}

std::string RequireFilledRow(TypedCall& call) {
  return typed_calls::ColumnsOfRow(1) > 0 ? "pg._checked_filled(" + HasValue(call.Type(1)) + ")" : "true";
}

bool CheckedFilled(bool has_value) {
  if (has_value) return true;
  throw SqlError("0A000",
                 "a whole row that has only nulls cannot be told from one that an outer join did not find. Select a "
                 "further column that is never null, or name the columns in place of the row");
}

std::string RecordOfFields(TypedCall& call) {
  if (!IsRow(call.Type(1))) return "given(1)";
  std::vector<std::string> fields(FieldCount(call.Type(1)));
  for (size_t i = 0; i < fields.size(); i++) fields[i] = FieldOf(call.Type(1), "given(1)", i + 1);
  return "CASE WHEN given(1) IS NOT NULL THEN row(" + Join(fields, ", ") + ") END";
}

/// A column that has the name of its table stays as it is.
Meanings::Expand IfWholeRow(const std::string& sql_template, const std::string& otherwise) {
  return [=](TypedCall& /*call*/) { return typed_calls::ColumnsOfRow(1) > 0 ? sql_template : otherwise; };
}

/// Takes a column of USING, its name, and the rows of the tables whose column of that name `*` would lose.
std::string OnlyInUsing(TypedCall& call) {
  const std::string name = call.Constant(2).value_or("");
  for (size_t number = 3; number <= call.Count(); number++) {
    // The name of a table is not its row if a column has that name too.
    if (typed_calls::ColumnsOfRow(number) > 0 && !HasField(call.Type(number), name)) continue;
    throw SqlError("0A000", "SELECT * is not supported where a table after USING (" + name +
                                ") may have another column of that name. Name the columns, or join with ON");
  }
  return "given(1)";
}

/// Takes a bare name in a subquery that follows other items of FROM, and its text.
std::string OwnColumn(TypedCall& call) {
  if (!typed_calls::IsOuterColumn(1)) return "given(1)";
  throw SqlError("0A000", Quoted(call.Constant(2).value_or("")) +
                              " belongs to an outer query, and is ambiguous here. Write its table before it");
}

/// Takes an aggregate that has a subquery, whether it names a column that may be of its own query, and the count of
/// each column outside that subquery. DuckDB computes a count in the query that its column belongs to.
std::string OwnAggregate(TypedCall& call) {
  bool is_own = call.Constant(2) == "true";
  for (size_t number = 3; number <= call.Count(); number++) is_own = is_own && !typed_calls::IsOuterColumn(number);
  if (is_own) return "given(1)";
  throw SqlError(
      "0A000",
      "an aggregate that has a subquery could belong to an outer query here. Let it read a column of its own "
      "query, as table.column, and those of outer queries only within the subquery");
}

std::string Flattened(TypedCall& call) {
  const bool is_nested = call.Type(1).is_array && EndsWith(call.Type(1).Element().holder, "[]");
  return is_nested ? "pg._flattened(flatten(given(1)))" : "given(1)";
}

std::string Unsized(TypedCall& call) {
  const SqlType& type = call.Type(1);
  return type.oid == Oid::kNumeric ? call.As(1, SqlType::Of(Oid::kNumeric, type.is_array)) : "given(1)";
}

/// The second argument begins with `kUntypedMark`, and makes the type one of its own.
std::string Untyped(TypedCall& call) {
  if (call.Type(1).holder != "VARCHAR") return "given(1)";
  // A parameter has no value while its statement is only described.
  const std::string values = SqlString(call.Constant(2).value_or("")) + ", " + SqlString(call.Constant(1).value_or(""));
  return "CAST(given(1) AS ENUM(" + values + "))";
}

/// A column of the subquery of IN, in a type that needs none of our casts to meet the other side.
std::string Searched(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.Is(Oid::kFloat4)) return "CAST(given(1) AS DOUBLE)";
  if (type.Is(Oid::kBpchar)) return call.As(1, SqlType::Of(Oid::kText));
  return type.HasNanoseconds() ? call.As(1, SqlType::Of(type.oid)) : "given(1)";
}

/// The value before IN.
std::string Sought(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (!type.IsFloat() && !type.Is(Oid::kTimestampTz)) return Searched(call);
  return "CAST(" + Searched(call) + " AS " + (type.IsFloat() ? kSoughtFloat : kSoughtInstant) + ")";
}

/// These keys are only compared for equality.
template <class Value>
ByteaValue KeyOfBits(Value value) {
  std::string bytes(sizeof value, '\0');
  std::memcpy(bytes.data(), &value, sizeof value);
  return {bytes};
}

ByteaValue KeyOfFloat(double value) {
  return std::isnan(value) ? ByteaValue{"NaN"} : KeyOfBits(value == 0 ? 0.0 : value);
}

/// DuckDB adds the offset to the key with its own operators, and in the key's type.
std::string RangeKey(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.Is(Oid::kInt8)) return "CAST(given(1) AS HUGEINT)";
  if (type.IsInteger()) return "CAST(given(1) AS BIGINT)";
  if (type.Is(Oid::kFloat4)) return "CAST(given(1) AS DOUBLE)";
  if (!type.Is(Oid::kNumeric) || type.HasFixedPlaces()) return "given(1)";
  return "CAST(pg._checked_range_key(given(1)) AS " +
         DecimalType(kWidestDecimal - kPlacesOfRangeKey, kPlacesOfRangeKey) + ")";
}

Numeric CheckedRangeKey(const Numeric& key) {
  if (key.AsScaled(kPlacesOfRangeKey) && key.Rounded(kPlacesOfRangeKey).Compare(key) == 0) return key;
  throw SqlError("0A000",
                 "RANGE with an offset takes a numeric of at most 18 digits before the point and 20 after. "
                 "Round the key of ORDER BY, or cast it to float8");
}

std::string RangeOffset(TypedCall& call) {
  const SqlType& type = call.Type(1);
  if (type.Is(Oid::kNumeric) && !type.HasFixedPlaces()) return RangeKey(call);
  const std::optional<std::string> text = type.IsUnknown() ? call.Constant(1) : std::nullopt;
  if (!text) return "given(1)";
  return Numeric::TryParse(*text) ? R"(pg."::numeric"(given(1)))" : R"(pg."::interval"(given(1)))";
}

void AddRecords(Meanings& meanings) {
  meanings.Native("_is_record", [](Bytes kind) {
    if (kind != "object") throw SqlError("22023", "a record can be made only of a JSON object");
    return true;
  });
  for (const std::string type : {"json", "jsonb"}) {
    meanings.Sql("_record(" + type + ")", "CASE WHEN pg._is_record(pg." + type + "_typeof($1)) THEN $1 END");
  }
}

}  // namespace

void AddQueryParts(Meanings& meanings) {
  meanings.Custom("_only column(any)", OnlyColumn);
  meanings.Custom("complete row(any)", CompleteRow);
  meanings.Custom("filled row(any)", FilledRow);
  meanings.Custom("joined row(any)", FilledRow);
  meanings.Custom("require filled row(any)", RequireFilledRow);
  meanings.Native("_checked_filled", CheckedFilled);
  meanings.Custom("_record of fields(any)", RecordOfFields);
  meanings.Custom("_record of row(any)", IfWholeRow(R"(pg."_record of fields"(given(1)))", "given(1)"));
  meanings.Custom("row of star(any, text)", RowOfStar);
  meanings.Custom("_inner row(any, text)", InnerRow);
  meanings.Custom("_row or null(any)", RowOrNull);
  meanings.Custom("_record of joined row(any)",
                  IfWholeRow(R"(pg."_record of fields"(pg."joined row"(given(1))))", R"(pg."_row or null"(given(1)))"));
  meanings.Custom("_only in using(any, text, any...)", OnlyInUsing);
  meanings.Custom("_own column(any, text)", OwnColumn);
  meanings.Custom("_own aggregate(any, any...)", OwnAggregate);
  meanings.Custom("_untyped(any, any)", Untyped);
  meanings.Custom("_flattened(any)", Flattened);
  meanings.Custom("_unsized(any)", Unsized);
  meanings.Custom("_sought(any)", Sought);
  meanings.Custom("_searched(any)", Searched);
  meanings.Native("_sort_key", [](TimestampTzValue at) { return KeyOfBits(at.micros); });
  meanings.Native("_sort_key", KeyOfFloat);
  meanings.Custom("_range key(any)", RangeKey);
  meanings.Native("_checked_range_key", CheckedRangeKey);
  meanings.Custom("_range offset(any)", RangeOffset);
  AddRecords(meanings);
}

}  // namespace duckseal::postgres::functions
