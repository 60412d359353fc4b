#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace duckseal {

/// A SQL type as DuckDB spells it in a catalog, taken apart as far as its structs, lists and maps go.
struct ColumnType {
  enum class Kind : uint8_t { kSingle, kStruct, kList, kMap };

  Kind kind = Kind::kSingle;
  /// All of a single type, or the brackets of a list or array.
  std::string text;
  /// A struct's fields, a list's element, or a map's key and value.
  std::vector<ColumnType> parts;
  /// What it adds to a parquet::Field, unless it is a list's element.
  std::string name;
  /// How its struct spells that name.
  std::string spelled_name;

  static ColumnType Parse(std::string_view sql);
  std::string Sql() const;
};

}  // namespace duckseal
