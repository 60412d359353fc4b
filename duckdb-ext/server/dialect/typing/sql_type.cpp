#include "server/dialect/typing/sql_type.hpp"

#include <algorithm>
#include <map>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

const std::map<std::string_view, Oid>& PseudoTypes() {
  static const std::map<std::string_view, Oid> kTypes = {{"any", Oid::kAny},
                                                         {"anyarray", Oid::kAnyArray},
                                                         {"anynonarray", Oid::kAnyNonArray},
                                                         {"anycompatible", Oid::kAnyCompatible},
                                                         {"anycompatiblearray", Oid::kAnyCompatibleArray},
                                                         {"unknown", Oid::kUnknown},
                                                         {"other", Oid::kOther}};
  return kTypes;
}

int DigitsOfInteger(std::string_view holder) {
  static const std::map<std::string_view, int> kDigits = {
      {"TINYINT", 3},   {"UTINYINT", 3}, {"SMALLINT", 5}, {"USMALLINT", 5}, {"INTEGER", 10},
      {"UINTEGER", 10}, {"BIGINT", 19},  {"UBIGINT", 20}, {"HUGEINT", 39},  {"UHUGEINT", 39}};
  const auto found = kDigits.find(holder);
  return found == kDigits.end() ? 0 : found->second;
}

SqlType ElementOfDuckDb(const std::string& text) {
  SqlType type{Oid::kOther, false, text};
  if (text == "\"NULL\"" || text == "NULL" || text == "UNKNOWN") {
    type.oid = Oid::kUnknown;
  } else if (type.IsDecimal()) {
    type.oid = Oid::kNumeric;
    type.places = std::stoi(text.substr(text.find(',') + 1));
    type.whole_digits = std::stoi(text.substr(text.find('(') + 1)) - type.places;
  } else if (EndsWith(text, "]")) {
    type.oid = Oid::kOther;
  } else if (StartsWith(text, "ENUM(")) {
    type.oid = Oid::kText;
  } else if (const PgType* known = StandingFor(text); known != nullptr && !known->IsObjectId()) {
    type.oid = known->oid == Oid::kChar ? Oid::kOther : known->oid;
    type.whole_digits = DigitsOfInteger(text);
  }
  return type;
}

}  // namespace

SqlType SqlType::Of(Oid oid, bool is_array) {
  SqlType type{oid, false, ""};
  if (oid != Oid::kUnknown && oid != Oid::kOther && !type.IsPolymorphic()) type.holder = TypeOf(oid).holder;
  type.whole_digits = DigitsOfInteger(type.holder);
  return is_array ? type.Array() : type;
}

SqlType SqlType::OfDuckDb(const std::string& text) {
  if (!EndsWith(text, "]")) return ElementOfDuckDb(text);
  SqlType type = ElementOfDuckDb(text.substr(0, text.rfind('[')));
  type.is_array = true;
  type.holder = text;
  return type;
}

SqlType SqlType::Named(std::string_view name) {
  if (const auto pseudo = PseudoTypes().find(name); pseudo != PseudoTypes().end()) return Of(pseudo->second);
  const std::optional<WireType> found = FindType(name);
  if (!found) throw Error("a signature names the type " + Quoted(name) + ", which there is not");
  return Of(found->element->oid, found->is_array);
}

bool SqlType::IsDecimal() const { return StartsWith(holder, "DECIMAL(") && EndsWith(holder, ")"); }

bool SqlType::HasNanoseconds() const { return EndsWith(holder, "_NS"); }

bool SqlType::IsPolymorphic() const {
  return oid == Oid::kAny || oid == Oid::kAnyArray || oid == Oid::kAnyNonArray || oid == Oid::kAnyCompatible ||
         oid == Oid::kAnyCompatibleArray;
}

SqlType SqlType::Element() const {
  return is_array ? SqlType{oid, false, holder.substr(0, holder.rfind('[')), whole_digits, places} : *this;
}

SqlType SqlType::Array() const { return {is_array ? Oid::kOther : oid, true, holder + "[]", whole_digits, places}; }

std::string SqlType::Name() const {
  const auto pseudo =
      std::find_if(PseudoTypes().begin(), PseudoTypes().end(), [&](const auto& entry) { return entry.second == oid; });
  return std::string(pseudo == PseudoTypes().end() ? TypeOf(oid).name : pseudo->first) + (is_array ? "[]" : "");
}

std::string DecimalType(int whole_digits, int places) {
  return "DECIMAL(" + std::to_string(std::max(whole_digits + places, 1)) + "," + std::to_string(places) + ")";
}

}  // namespace duckseal::postgres
