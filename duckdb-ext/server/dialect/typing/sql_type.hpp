#pragma once

#include <string>

#include "server/dialect/values/types.hpp"

namespace duckseal::postgres {

/// The type of an expression as PostgreSQL would have it, or that of a function's parameter.
struct SqlType {
  /// Of the elements, if it is an array. `kUnknown` is a quoted constant, a bare NULL or a parameter without a type.
  /// `kOther` is a type that only DuckDB has, or one of pg_catalog's.
  Oid oid = Oid::kUnknown;
  bool is_array = false;
  /// What holds its values. Several of DuckDB's types can stand for one of PostgreSQL's.
  std::string holder;
  /// Of a whole number or a DECIMAL: the most digits that it can have before the point, and those after it.
  int whole_digits = 0;
  int places = 0;

  /// With PostgreSQL's usual holder.
  static SqlType Of(Oid oid, bool is_array = false);
  /// Takes the type as DuckDB prints it.
  static SqlType OfDuckDb(const std::string& text);
  /// Takes a parameter's type as signatures write it: `int4`, `text[]`, `anyarray`.
  static SqlType Named(std::string_view name);

  /// These are all false for an array.
  bool Is(Oid wanted) const { return oid == wanted && !is_array; }
  bool IsUnknown() const { return Is(Oid::kUnknown); }
  bool IsInteger() const { return Is(Oid::kInt2) || Is(Oid::kInt4) || Is(Oid::kInt8); }
  bool IsFloat() const { return Is(Oid::kFloat4) || Is(Oid::kFloat8); }
  bool IsNumber() const { return IsInteger() || IsFloat() || Is(Oid::kNumeric); }
  bool IsDecimal() const;
  bool HasNanoseconds() const;
  /// A whole number or a DECIMAL, all of whose values have the same places.
  bool HasFixedPlaces() const { return !is_array && whole_digits + places > 0; }

  bool IsSameAs(const SqlType& other) const { return oid == other.oid && is_array == other.is_array; }
  /// One of `any`, `anyarray` and their kin.
  bool IsPolymorphic() const;
  SqlType Element() const;
  SqlType Array() const;
  /// As signatures write it.
  std::string Name() const;
};

/// DuckDB's widest DECIMAL.
constexpr int kWidestDecimal = 38;
std::string DecimalType(int whole_digits, int places);

}  // namespace duckseal::postgres
