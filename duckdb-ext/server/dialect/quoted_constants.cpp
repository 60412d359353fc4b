#include "server/dialect/quoted_constants.hpp"

#include "core/base/text.hpp"
#include "server/dialect/parameter_types.hpp"
#include "server/dialect/syntax/operands.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/input.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres {
namespace {

enum class Look { kHarmless, kFraction, kArray, kBytes, kMoment, kSpan };

bool IsMomentWithMore(const std::string& text) {
  constexpr size_t kDateSize = 10;
  const bool has_date = text.size() > kDateSize && IsDigits(text.substr(0, 4)) && text[4] == '-';
  return has_date && text.find_first_not_of(" T:.0123456789", kDateSize) != std::string::npos;
}

Look LookOf(const std::string& text) {
  if (const auto number = Decimal::Parse(text)) return number->IsIntegral() ? Look::kHarmless : Look::kFraction;
  if (ParseArray(text)) return Look::kArray;
  if (StartsWith(text, "\\x")) return Look::kBytes;
  if (StartsWith(text, "P") && IsDigits(text.substr(StartsWith(text, "PT") ? 2 : 1, 1))) return Look::kSpan;
  return IsMomentWithMore(text) ? Look::kMoment : Look::kHarmless;
}

bool Fits(Look look, const WireType& type) {
  const PgType& element = *type.element;
  if (type.is_array) return look == Look::kArray;
  if (element.category == 'N')
    return look == Look::kFraction && element.oid != Oid::kFloat4 && element.oid != Oid::kFloat8;
  if (element.oid == Oid::kInterval) return look == Look::kSpan;
  return element.category == 'D' ? look == Look::kMoment : look == Look::kBytes && element.oid == Oid::kBytea;
}

std::string Respelled(Look look, const WireType& type, const std::string& text) {
  if (look == Look::kFraction) return Decimal::Parse(text)->Text();
  const DecodedValue value = Decode(type, false, text);
  const std::string quoted = SqlString(value.text.value_or(""));
  return look == Look::kArray ? "CAST(" + quoted + " AS " + value.type + ")" : quoted;
}

}  // namespace

void RespellQuotedConstants(cxx::Connection& connection, Rewritten& statement) {
  if (statement.sql.find('\'') == std::string::npos) return;
  const Tokens tokens(statement.sql);
  size_t parameters = 0;
  std::map<size_t, Look> suspects;
  for (size_t at = 0; at < tokens.Size(); at++) {
    parameters = std::max(parameters, tokens.ParameterNumber(at));
    if (tokens.KindAt(at) != Tokens::Kind::kString || CastOf(tokens, at)) continue;
    if (tokens.IsName(at - 1) && OperandEnd(tokens, at - 1) > at) continue;  // As in DATE '2024-01-01'.
    if (const Look look = LookOf(tokens.String(at)); look != Look::kHarmless) suspects[at] = look;
  }
  if (suspects.empty()) return;

  Edits as_parameters;
  size_t count = parameters;
  for (const auto& suspect : suspects) as_parameters.Replace(suspect.first, " $" + std::to_string(++count) + " ");
  const std::vector<ParameterType> types = InferParameterTypes(connection, as_parameters.Apply(tokens), count);
  Edits respelled;
  for (const auto& [at, look] : suspects) {
    const ParameterType& type = types[parameters++];
    if (!type.is_guess && Fits(look, type.wire))
      respelled.Replace(at, " " + Respelled(look, type.wire, tokens.String(at)) + " ");
  }
  statement.sql = respelled.Apply(tokens);
}

}  // namespace duckseal::postgres
