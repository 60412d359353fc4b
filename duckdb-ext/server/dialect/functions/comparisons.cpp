// Comparisons are DuckDB's own, so that it can join on them and skip files by them. Only numbers need their types
// chosen for it.

#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres::functions {
namespace {

/// A constant needs only the digits that it has, so a column beside it can often stay as it is.
SqlType AsNarrowAsItIs(TypedCall& call, size_t number) {
  const SqlType& type = call.Type(number);
  if (!call.At(number).is_bare_constant || !(type.HasFixedPlaces() || type.IsUnknown())) return type;
  const std::optional<std::string> text = call.Constant(number);
  return SqlType::OfDuckDb(text ? ExactTypeFor({*text}) : "DECIMAL(1,0)");
}

/// One that loses no digit of any argument.
SqlType ExactTypeOfAll(TypedCall& call) {
  int whole_digits = 0;
  int places = 0;
  for (size_t number = 1; number <= call.Count(); number++) {
    const SqlType type = AsNarrowAsItIs(call, number);
    if (!type.HasFixedPlaces() && !type.IsUnknown()) return SqlType::Of(Oid::kNumeric);
    whole_digits = std::max(whole_digits, type.whole_digits);
    places = std::max(places, type.places);
  }
  if (whole_digits + places > kWidestDecimal) return SqlType::Of(Oid::kNumeric);
  return SqlType::OfDuckDb(DecimalType(whole_digits, places));
}

/// A column with nanoseconds, or a quoted constant that has their digits.
bool CountsNanoseconds(TypedCall& call, size_t number) {
  constexpr size_t kDigitsOfMicroseconds = 6;
  if (!call.Type(number).IsUnknown()) return call.Type(number).HasNanoseconds();
  const std::string text = call.Constant(number).value_or("") + " ";
  const size_t point = text.rfind('.');
  return point != std::string::npos &&
         text.find_first_not_of("0123456789", point + 1) > point + 1 + kDigitsOfMicroseconds;
}

/// Nanoseconds count among themselves. Beside any other moment they are cut, as they are when a client reads them.
std::optional<SqlType> TypeBesideNanoseconds(TypedCall& call) {
  const SqlTypes types = call.Types();
  const std::optional<SqlType> common = CommonType(types);
  if (!common) return std::nullopt;
  const SqlType& fine =
      *std::find_if(types.begin(), types.end(), [](const SqlType& type) { return type.HasNanoseconds(); });
  for (size_t number = 1; number <= call.Count(); number++) {
    const bool is_alike = call.Type(number).IsUnknown() || call.Type(number).holder == fine.holder;
    if (!is_alike || !CountsNanoseconds(call, number)) return SqlType::Of(common->oid);
  }
  return fine;
}

/// Whether a timestamp with nanoseconds is compared with a constant without them that its type can hold.
bool IsMicrosecondOfColumn(TypedCall& call) {
  const SqlType& column = call.Type(1);
  const SqlType& other = call.Type(2);
  if (!column.HasNanoseconds() || column.Is(Oid::kTime) || CountsNanoseconds(call, 2)) return false;
  const bool has_same_zone =
      other.IsUnknown() || other.IsSameAs(column) || (other.Is(Oid::kDate) && column.Is(Oid::kTimestamp));
  const std::string text = has_same_zone ? call.Constant(2).value_or("") : "";
  const uint64_t year = ParseUnsigned(text.substr(0, text.find('-'))).value_or(0);
  return year > 1677 && year < 2262 && Lower(text).find("bc") == std::string::npos;
}

/// The type in which the arguments are compared, unless DuckDB chooses the same by itself.
std::optional<SqlType> ComparedType(TypedCall& call) {
  const SqlTypes types = call.Types();
  const auto all = [&](auto test) {
    return std::all_of(types.begin(), types.end(), [&](const SqlType& type) { return type.IsUnknown() || test(type); });
  };
  if (all([](const SqlType& type) { return type.Is(Oid::kTime) || type.Is(Oid::kInterval); }) &&
      !all([](const SqlType& type) { return type.Is(Oid::kTime); })) {
    return SqlType::Of(Oid::kInterval);
  }
  if (std::any_of(types.begin(), types.end(), [](const SqlType& type) { return type.HasNanoseconds(); })) {
    return TypeBesideNanoseconds(call);
  }
  // Beside text, a char(n) loses its padding.
  if (types.size() == 2 && ((types[0].Is(Oid::kBpchar) && types[1].Is(Oid::kText)) ||
                            (types[0].Is(Oid::kText) && types[1].Is(Oid::kBpchar)))) {
    return SqlType::Of(Oid::kText);
  }
  if (!all([](const SqlType& type) { return type.IsNumber(); })) return std::nullopt;
  if (all([](const SqlType& type) { return type.HasFixedPlaces() && !type.IsDecimal(); })) return std::nullopt;
  if (all([](const SqlType& type) { return type.Is(Oid::kFloat4); })) return SqlType::Of(Oid::kFloat4);
  if (all([](const SqlType& type) { return !type.IsFloat(); })) return ExactTypeOfAll(call);
  return SqlType::Of(Oid::kFloat8);
}

/// PostgreSQL ignores those spaces in a varchar and not in a text, and both are one type here.
Bytes BesideChar(Bytes text) {
  if (!EndsWith(text, " ")) return text;
  throw SqlError("0A000",
                 "a text that ends in a space cannot be compared with a char(n). Use rtrim(), or cast both to text");
}

std::vector<std::string> Compared(TypedCall& call) {
  const std::optional<SqlType> type = ComparedType(call);
  std::vector<std::string> operands;
  for (size_t number = 1; number <= call.Count(); number++) {
    const bool is_beside_char = type && type->Is(Oid::kText) && call.Type(number).Is(Oid::kText);
    const std::string operand = type ? call.As(number, *type) : TypedCall::Given(number);
    operands.push_back(is_beside_char ? "pg._beside_char(" + operand + ")" : operand);
  }
  return operands;
}

/// A column with nanoseconds is compared with the ends of a constant's microsecond, so that files can be skipped.
std::string Comparison(TypedCall& call) {
  const std::string& symbol = call.Name();
  if (symbol == "<>" || StartsWith(symbol, "is ") || !IsMicrosecondOfColumn(call)) {
    return Join(Compared(call), " " + symbol + " ");
  }
  const std::string first = call.As(2, call.Type(1));
  const std::string last = "pg._last_nanosecond(" + first + ")";
  if (symbol == "=") return "given(1) BETWEEN " + first + " AND " + last;
  return "given(1) " + symbol + " " + (symbol == "<" || symbol == ">=" ? first : last);
}

/// PostgreSQL gives the constants of a list one type if there are several, and compares the other choices one by one.
/// That matters only where floats meet other numbers: a real is then wider than those, and no double.
std::string InList(TypedCall& call) {
  const std::optional<SqlType> type = ComparedType(call);
  if (!type || !type->Is(Oid::kFloat8) || call.Type(1).Is(Oid::kFloat8)) {
    const std::vector<std::string> operands = Compared(call);
    return operands[0] + " IN (" + Join({operands.begin() + 1, operands.end()}, ", ") + ")";
  }
  SqlTypes united = {call.Type(1)};
  for (size_t number = 2; number <= call.Count(); number++) {
    if (call.At(number).is_constant) united.push_back(call.Type(number));
  }
  const std::optional<SqlType> common = united.size() > 2 ? CommonType(united) : std::nullopt;
  std::vector<std::string> tests;
  for (size_t number = 2; number <= call.Count(); number++) {
    const bool is_united = common && call.At(number).is_constant;
    tests.push_back(R"(pg."="(given(1), )" + (is_united ? call.As(number, *common) : TypedCall::Given(number)) + ")");
  }
  return Join(tests, " OR ");
}

/// The result is the first argument as `=` has converted it.
std::string NullIf(TypedCall& call) {
  const SqlType& first = call.Type(1);
  const SqlType& second = call.Type(2);
  std::string kept = "given(1)";
  if ((first.IsUnknown() || first.IsInteger()) && second.Is(Oid::kNumeric)) {
    kept = R"(pg."::numeric"(given(1)))";
  } else if (first.IsUnknown()) {
    kept = call.As(1, second.IsUnknown() || second.Is(Oid::kText) ? SqlType::Of(Oid::kText) : second);
  } else if (first.IsNumber() && !first.IsFloat() && second.IsFloat()) {
    kept = call.As(1, SqlType::Of(Oid::kFloat8));
  } else if (first.Is(Oid::kBpchar) && second.Is(Oid::kText)) {
    kept = call.As(1, second);
  }
  return R"(CASE WHEN pg."="(given(1), given(2)) THEN NULL ELSE )" + kept + " END";
}

/// `greatest` and `least`. DuckDB's compare the bytes of an own type, and do not give the first of equal values,
/// such as 0 and -0.
std::string Extreme(TypedCall& call) {
  const std::optional<SqlType> type = CommonType(call.Types());
  if (!type) return call.AsDuckDbs();
  std::vector<std::string> values;
  for (size_t number = 1; number <= call.Count(); number++) values.push_back(call.As(number, *type));
  if (AllMeanings().FindOwnType(type->Element().holder) == nullptr && type->oid != Oid::kInterval &&
      type->oid != Oid::kFloat4) {
    return call.Name() + "(" + Join(values, ", ") + ")";
  }
  return "list_reduce([" + Join(values, ", ") + "], lambda _best, _next: CASE WHEN _best IS NULL OR pg." +
         (call.Name() == "least" ? "\"<\"" : "\">\"") + "(_next, _best) THEN _next ELSE _best END)";
}

/// A whole row passes if each of its columns does.
std::string NullTest(TypedCall& call) {
  std::vector<std::string> tests;
  for (size_t column = typed_calls::ColumnsOfRow(1); column > 0; column--) {
    tests.push_back("struct_extract_at(given(1), " + std::to_string(column) + ") " + call.Name());
  }
  return tests.empty() ? "given(1) " + call.Name() : Join(tests, " AND ");
}

std::string CountOfNulls(TypedCall& call) {
  const std::string test = call.Name() == "num_nulls" ? " IS NULL" : " IS NOT NULL";
  std::vector<std::string> counts;
  for (size_t number = 1; number <= call.Count(); number++) counts.push_back(TypedCall::Given(number) + test);
  return "CAST(len(list_filter([" + Join(counts, ", ") + "], lambda _e: _e)) AS INTEGER)";
}

}  // namespace

void AddComparisons(Meanings& meanings) {
  for (const char* name : {"=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from"}) {
    meanings.Otherwise(name, Comparison);
  }
  // The list has the one or two values of a subquery that decide.
  for (const std::string symbol : {"<", "<=", ">", ">="}) {
    const auto test = [&](const char* at) {
      return "pg." + SqlName(symbol) + "(given(1), list_extract(given(2), " + at + "))";
    };
    meanings.Sql(symbol + " all(any, any)", "len(given(2)) = 0 OR (" + test("1") + " AND " + test("-1") + ")");
    meanings.Sql(symbol + " any(any, any)", "len(given(2)) > 0 AND (" + test("1") + " OR " + test("-1") + ")");
  }
  meanings.Native("_beside_char", BesideChar);
  meanings.Custom("in(any, any...)", InList);
  meanings.Sql("between(any, any, any)", R"(pg.">="(given(1), given(2)) AND pg."<="(given(1), given(3)))");
  meanings.Sql("between symmetric(any, any, any)",
               "pg.between(given(1), given(2), given(3)) OR pg.between(given(1), given(3), given(2))");
  meanings.Custom("nullif(any, any)", NullIf);
  meanings.Custom("greatest(any...)", Extreme);
  meanings.Custom("least(any...)", Extreme);
  meanings.Custom("is null(any)", NullTest);
  meanings.Custom("is not null(any)", NullTest);
  meanings.Custom("num_nulls(any...)", CountOfNulls);
  meanings.Custom("num_nonnulls(any...)", CountOfNulls);
}

}  // namespace duckseal::postgres::functions
