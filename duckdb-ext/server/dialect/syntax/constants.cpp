#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/translator.hpp"
#include "server/dialect/values/numbers.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Tokens::Kind;

bool Touch(const Tokens& tokens, size_t first) { return tokens.Between(first).empty(); }

/// DuckDB's further units, after `INTERVAL 3`.
bool IsIntervalUnit(const Tokens& tokens, size_t at) {
  std::string word = tokens.KindAt(at) == Kind::kWord ? tokens.Name(at) : "";
  if (EndsWith(word, "s")) word.pop_back();
  static const std::set<std::string> kUnits = {"year",   "month",       "day",         "hour",       "minute",
                                               "second", "millisecond", "microsecond", "week",       "quarter",
                                               "decade", "century",     "centurie",    "millennium", "millennia"};
  return kUnits.count(word) > 0;
}

}  // namespace

/// DuckDB takes `1e3`, and a number of over 38 digits, for a double.
Term Translator::Number(bool is_negative) {
  constexpr size_t kMostDigitsOfBigint = 18;
  std::string text = (is_negative ? "-" : "") + TakeText();
  text.erase(std::remove(text.begin(), text.end(), '_'), text.end());
  if (tokens_.KindAt(at_) == Kind::kWord && Touch(tokens_, at_ - 1)) {
    throw SqlError("42601", "trailing junk after numeric literal at or near " + Quoted(tokens_.Text(at_ - 1, at_ + 1)));
  }
  const Bytes digits = Bytes(text).substr(is_negative ? 1 : 0);
  const bool is_int8 =
      IsDigits(digits) && ParseUnsigned(digits).value_or(UINT64_MAX) <= uint64_t{INT64_MAX} + (is_negative ? 1 : 0);
  const bool is_plain_decimal = digits.size() <= kMostDigitsOfBigint && IsDigit(digits.front()) &&
                                IsDigit(digits.back()) && digits.find_first_of("eE") == Bytes::npos;
  if (text == std::to_string(INT32_MIN)) return {"CAST(" + text + " AS INTEGER)", Term::Kind::kNumber};
  if (is_int8 || is_plain_decimal) return {is_negative ? "(" + text + ")" : text, Term::Kind::kNumber};
  return {"CAST(" + SqlString(text) + " AS " + ExactTypeFor({text}) + ")", Term::Kind::kNumber};
}

Term Translator::String() {
  std::string text;
  do {
    const Bytes written = tokens_.Text(at_);
    if (written.size() < 2 || (written.back() != '\'' && written.back() != '$')) {
      throw SqlError("42601", "unterminated quoted string");
    }
    text += tokens_.String(at_++);
    // A string goes on after a line break.
  } while (tokens_.KindAt(at_) == Kind::kString && tokens_.Between(at_ - 1).find_first_of("\r\n") != Bytes::npos);
  if (text.find('\0') != std::string::npos)
    throw SqlError("22021", "invalid byte sequence for encoding \"UTF8\": 0x00");
  return {SqlString(text), Term::Kind::kString};
}

std::optional<Term> Translator::TypedConstant() {
  const bool has_prefix = tokens_.KindAt(at_ + 1) == Kind::kString && Touch(tokens_, at_);
  if (has_prefix && Take("n")) return String();
  if (has_prefix && Sees("b")) return TakeText(2);
  if ((has_prefix && Sees("x")) ||
      (Sees("u") && Sees("&", 1) && Touch(tokens_, at_) && Touch(tokens_, at_ + 1) &&
       (tokens_.KindAt(at_ + 2) == Kind::kString || tokens_.KindAt(at_ + 2) == Kind::kQuotedName))) {
    throw SqlError("0A000", "X'...' and U&'...' are not supported. Write '\\x1f'::bytea, or E'\\u00e9'");
  }

  if (Sees("interval")) {
    const size_t unit = Sees("(", 1) ? tokens_.Partner(at_ + 1) + 1 : at_ + 2;
    const Kind count = tokens_.KindAt(at_ + 1);
    const bool is_postgresqls = count == Kind::kString && IntervalFieldsEnd(tokens_, unit) > unit;
    const bool has_count = count == Kind::kString || count == Kind::kNumber || Sees("(", 1);
    if (has_count && !is_postgresqls && IsIntervalUnit(tokens_, unit)) {
      at_++;
      const Term amount = count == Kind::kString ? String() : Primary();
      return MadeOf("(INTERVAL (" + amount.sql + ") " + TakeText() + ")", {amount}).Named("interval", true);
    }
  }

  if (!tokens_.IsName(at_) || tokens_.KindAt(TypeEnd(tokens_, at_)) != Kind::kString) return std::nullopt;
  TypeName type = ReadTypeName(tokens_, at_);
  if (type.type && type.type->element->oid == Oid::kBpchar && !tokens_.Is(type.end - 1, ")")) type.modifiers.clear();
  if (type.modifiers.empty()) type.bits = 0;
  const bool may_have_fields = Sees("interval");
  at_ = type.end;
  const Term text = String();
  if (may_have_fields && IntervalFieldsEnd(tokens_, at_) > at_) {
    ReadIntervalFields(tokens_, at_, type);
    at_ = IntervalFieldsEnd(tokens_, at_);
  }
  return CastTo(text, type);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)
