// Arrays have one dimension and begin at 1, so DuckDB's lists hold them. A list of lists is DuckDB's own.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"

namespace duckseal::postgres::functions {
namespace {

bool IsListOfLists(const SqlType& type) { return type.is_array && EndsWith(type.Element().holder, "]"); }

[[noreturn]] void RefuseDimensions() {
  throw SqlError("0A000",
                 "an array may have only one dimension. Use jsonb, or write a list of lists without the word ARRAY, as "
                 "in [[1, 2], [3, 4]]");
}

/// DuckDB counts a negative one from the end.
std::string Index(size_t number, int least) {
  return R"(pg._at_least(pg."::int4"()" + TypedCall::Given(number) + "), " + std::to_string(least) + ")";
}

void AddSubscripts(Meanings& meanings) {
  const auto is_array = [](const TypedCall& call) { return call.Type(1).is_array && !IsListOfLists(call.Type(1)); };
  meanings.Custom("array constructor(any)", [](TypedCall& call) {
    if (IsListOfLists(call.Type(1))) RefuseDimensions();
    return "given(1)";
  });
  meanings.Native("_at_least", [](int32_t index, int32_t least) { return std::max(index, least); });
  meanings.Otherwise(
      "subscript", [=](TypedCall& call) { return "(given(1))[" + (is_array(call) ? Index(2, 0) : "given(2)") + "]"; });
  meanings.Otherwise("slice", [=](TypedCall& call) {
    return "(given(1))[" + (is_array(call) ? Index(2, 1) + " : " + Index(3, 0) : "given(2) : given(3)") + "]";
  });
}

/// An empty array has no dimensions.
void AddSizes(Meanings& meanings) {
  meanings.Sql("cardinality(anyarray)", "CAST(len($1) AS INTEGER)");
  meanings.Native("_size_of_dimension", [](int32_t size, int32_t dimension) {
    return size > 0 && dimension == 1 ? std::optional(size) : std::nullopt;
  });
  for (const std::string name : {"array_length", "array_upper"}) {
    meanings.Sql(name + "(anyarray, int4)", "pg._size_of_dimension(pg.cardinality($1), $2)");
  }
  meanings.Sql("array_lower(anyarray, int4)", "CASE WHEN pg.array_length($1, $2) > 0 THEN 1 END");
  meanings.Sql("array_ndims(anyarray)", "pg.array_lower($1, 1)");
  meanings.Sql("array_dims(anyarray)", "'[1:' || CAST(pg.array_length($1, 1) AS VARCHAR) || ']'");
}

int32_t SizeToFill(const std::optional<ArrayOf<int32_t>>& sizes) {
  constexpr int32_t kMostElements = 1 << 24;
  if (sizes && sizes->size() > 1) RefuseDimensions();
  const std::optional<int32_t> size = !sizes ? std::nullopt : sizes->empty() ? 0 : sizes->front();
  if (!size) throw SqlError("22004", "dimension values cannot be null");
  if (*size < 0 || *size > kMostElements) throw SqlError("54000", "array_fill makes from 0 to 16,777,216 elements");
  return *size;
}

int32_t SizeAfterTrimming(int32_t size, int32_t trimmed) {
  if (trimmed >= 0 && trimmed <= size) return size - trimmed;
  throw SqlError("2202E", "number of elements to trim must be between 0 and " + std::to_string(size));
}

void AddChanges(Meanings& meanings) {
  for (const auto& [name, parameters, sql] : {
           std::tuple{"array_append", "(anycompatiblearray, anycompatible)", "list_concat($1, [$2])"},
           std::tuple{"array_prepend", "(anycompatible, anycompatiblearray)", "list_concat([$1], $2)"},
           std::tuple{"array_cat", "(anycompatiblearray, anycompatiblearray)",
                      "CASE WHEN $1 IS NOT NULL OR $2 IS NOT NULL THEN list_concat($1, $2) END"},
       }) {
    meanings.Sql(std::string(name) + parameters, sql);
    meanings.Sql(std::string("||") + parameters, sql);
  }
  meanings.Sql("array_remove(anycompatiblearray, anycompatible)", "list_filter($1, lambda _e: _e IS DISTINCT FROM $2)");
  meanings.Sql("array_replace(anycompatiblearray, anycompatible, anycompatible)",
               "list_transform($1, lambda _e: CASE WHEN _e IS DISTINCT FROM $2 THEN _e ELSE $3 END)");
  meanings.Native("_size_to_fill", SizeToFill);
  meanings.Sql("array_fill(anynonarray, int4[])", "repeat([$1], pg._size_to_fill($2))");
  meanings.Refuse("array_fill(anynonarray, int4[], int4[])", "Arrays begin at 1, so leave the lower bound out");
  meanings.Native("_size_after_trimming", SizeAfterTrimming);
  meanings.Sql("trim_array(anyarray, int4)", "list_slice($1, 1, pg._size_after_trimming(pg.cardinality($1), $2))");
}

void AddSearches(Meanings& meanings) {
  meanings.Sql("array_position(anycompatiblearray, anycompatible)", "list_position($1, $2)");
  meanings.Sql("array_positions(anycompatiblearray, anycompatible)",
               "list_filter(list_transform($1, lambda _e, _i: "
               "CASE WHEN _e IS NOT DISTINCT FROM $2 THEN CAST(_i AS INTEGER) END), lambda _i: _i IS NOT NULL)");
  meanings.Sql("array_position(anycompatiblearray, anycompatible, int4)",
               "pg._first_from(pg.array_positions($1, $2), $3)");
  meanings.Native("_first_from", [](const ArrayOf<int32_t>& positions, std::optional<int32_t> start) {
    if (!start) throw SqlError("22004", "initial position must not be null");
    const auto found = std::find_if(positions.begin(), positions.end(), [&](auto each) { return each >= start; });
    return found == positions.end() ? std::nullopt : *found;
  });

  // DuckDB's passes over the nulls that it is to look for.
  meanings.Sql("@>(anycompatiblearray, anycompatiblearray)",
               "list_has_all($1, $2) > (list_position($2, NULL) IS NOT NULL)");
  meanings.Sql("<@(anycompatiblearray, anycompatiblearray)", R"(pg."@>"($2, $1))");
  meanings.Sql("&&(anycompatiblearray, anycompatiblearray)", "list_has_any($1, $2)");
}

}  // namespace

void AddArrays(Meanings& meanings) {
  AddSubscripts(meanings);
  AddSizes(meanings);
  AddChanges(meanings);
  AddSearches(meanings);
}

}  // namespace duckseal::postgres::functions
