// Comparisons are DuckDB's own, so that it can join on them and skip files by them. Only numbers need their types
// chosen for it.

#include <algorithm>

#include "core/base/text.hpp"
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

/// The type in which the arguments are compared, unless DuckDB chooses the same by itself.
std::optional<SqlType> ComparedType(TypedCall& call) {
  const SqlTypes types = call.Types();
  const auto all = [&](auto test) {
    return std::all_of(types.begin(), types.end(), [&](const SqlType& type) { return type.IsUnknown() || test(type); });
  };
  if (!all([](const SqlType& type) { return type.IsNumber(); })) return std::nullopt;
  if (all([](const SqlType& type) { return type.HasFixedPlaces() && !type.IsDecimal(); })) return std::nullopt;
  if (all([](const SqlType& type) { return type.Is(Oid::kFloat4); })) return SqlType::Of(Oid::kFloat4);
  if (all([](const SqlType& type) { return !type.IsFloat(); })) return ExactTypeOfAll(call);
  // A list has one type for all its values, and a real is wider than the other numbers there.
  return call.Count() > 2 ? CommonType(types) : SqlType::Of(Oid::kFloat8);
}

std::vector<std::string> Compared(TypedCall& call) {
  const std::optional<SqlType> type = ComparedType(call);
  std::vector<std::string> operands;
  for (size_t number = 1; number <= call.Count(); number++) {
    operands.push_back(type ? call.As(number, *type) : TypedCall::Given(number));
  }
  return operands;
}

}  // namespace

void AddComparisons(Meanings& meanings) {
  for (const char* name : {"=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from"}) {
    meanings.Otherwise(name, [](TypedCall& call) { return Join(Compared(call), " " + call.Name() + " "); });
  }
  meanings.Custom("in(any, any...)", [](TypedCall& call) {
    const std::vector<std::string> operands = Compared(call);
    return operands[0] + " IN (" + Join({operands.begin() + 1, operands.end()}, ", ") + ")";
  });
  meanings.Sql("between(any, any, any)", R"(pg.">="(given(1), given(2)) AND pg."<="(given(1), given(3)))");
  meanings.Sql("between symmetric(any, any, any)",
               "pg.between(given(1), given(2), given(3)) OR pg.between(given(1), given(3), given(2))");
  meanings.Sql("nullif(any, any)", R"(CASE WHEN pg."="(given(1), given(2)) THEN NULL ELSE given(1) END)");
}

}  // namespace duckseal::postgres::functions
