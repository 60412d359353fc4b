#include "core/base/text.hpp"
#include "server/dialect/syntax/operands.hpp"
#include "server/dialect/syntax/rules.hpp"
#include "server/dialect/values/arrays.hpp"
#include "server/dialect/values/input.hpp"
#include "server/dialect/values/numbers.hpp"

namespace duckseal::postgres::rules {
namespace {

using Kind = Tokens::Kind;

bool IsPlainNumeric(const Tokens& tokens, const Cast& cast) {
  const size_t size = cast.type_end - cast.type_begin;
  return tokens.IsAny(cast.type_begin, {"numeric", "decimal"}) &&
         (size == 1 || (size == 3 && tokens.Is(cast.type_begin + 1, "[")));
}

/// SQL constants without a type, so that each takes the type of what it is compared with.
std::string Constants(const Elements& elements) {
  std::vector<std::string> constants;
  for (const auto& element : elements) constants.push_back(element ? SqlString(*element) : "NULL");
  return Join(constants, ", ");
}

void CompareWithEach(Pass& pass, size_t at, const Elements& elements) {
  const Tokens& tokens = pass.tokens;
  const bool is_in = tokens.Is(at - 3, "=") && !tokens.Is(at - 2, "all");
  const bool is_not_in = tokens.IsAny(at - 3, {"<>", "!="}) && tokens.Is(at - 2, "all");
  if ((is_in || is_not_in) && !elements.empty()) {
    pass.edits.Replace(at - 3, at + 1, (is_in ? " IN (" : " NOT IN (") + Constants(elements));
  } else {
    pass.edits.Replace(at, "[" + Constants(elements) + "]");
  }
}

}  // namespace

void ArrayConstants(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  const auto elements = tokens.KindAt(at) == Kind::kString ? ParseArray(tokens.String(at)) : std::nullopt;
  if (!elements) return;
  if (const auto cast = CastOf(tokens, at)) {
    if (!tokens.Is(cast->type_end - 1, "]")) return;
    const std::optional<WireType> type = TargetOf(tokens, *cast);
    const DecodedValue list = type ? Decode(*type, false, tokens.String(at)) : DecodedValue{"", ListText(*elements)};
    pass.edits.Replace(at, SqlString(list.text.value_or("")));
    if (IsPlainNumeric(tokens, *cast)) pass.edits.Replace(cast->type_begin, cast->type_end, list.type);
  } else if (tokens.IsAny(at - 2, {"any", "some", "all"}) && tokens.Is(at - 1, "(") && tokens.Is(at + 1, ")")) {
    CompareWithEach(pass, at, *elements);
  }
}

void TypedConstants(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  if (tokens.KindAt(at) != Kind::kString) return;
  const bool follows_type = tokens.IsName(at - 1) && OperandEnd(tokens, at - 1) > at;
  const auto cast = follows_type ? Cast{at - 1, at + 1, at - 1, at} : CastOf(tokens, at);
  const auto type = cast ? TargetOf(tokens, *cast) : std::nullopt;
  if (!type || type->is_array) return;
  const char category = type->element->category;
  if (category != 'D' && category != 'T' && category != 'B' && type->element->oid != Oid::kBytea) return;
  const std::string text = tokens.String(at);
  const std::string respelled = Decode(*type, false, text).text.value_or("");
  if (respelled != text) pass.edits.Replace(at, SqlString(respelled));
}

void ExactNumbers(Pass& pass, size_t at) {
  const Tokens& tokens = pass.tokens;
  const Kind kind = tokens.KindAt(at);
  const bool is_constant = kind == Kind::kString || kind == Kind::kNumber || kind == Kind::kParameter;
  const auto cast = is_constant ? CastOf(tokens, at) : std::nullopt;
  if (!cast || !IsPlainNumeric(tokens, *cast)) return;
  const WireType type{&TypeOf(Oid::kNumeric), tokens.Is(cast->type_end - 1, "]")};
  if (kind == Kind::kParameter) {
    pass.result.exact_parameters[tokens.ParameterNumber(at)] = type;
    pass.edits.Replace(cast->begin, cast->end, std::string(tokens.Text(at)) + " ");
  } else if (kind != Kind::kParameter && !type.is_array) {
    const DecodedValue number =
        Decode(type, false, kind == Kind::kString ? tokens.String(at) : std::string(tokens.Text(at)));
    pass.edits.Replace(at, SqlString(number.text.value_or("")));
    pass.edits.Replace(cast->type_begin, number.type);
  }
}

void UnicodeEscapes(Pass& pass, size_t at) {
  const Bytes text = pass.tokens.Text(at);
  const bool has_escapes = pass.tokens.KindAt(at) == Kind::kString && (text[0] == 'E' || text[0] == 'e');
  if (!has_escapes || Lower(text).find("\\u") == std::string::npos) return;
  pass.edits.Replace(at, " " + SqlString(pass.tokens.String(at)));
}

void PreparedTypes(Pass& pass, size_t at) {
  constexpr size_t kLongestType = 64;
  const Tokens& tokens = pass.tokens;
  if (at != 0 || !tokens.Is(0, "prepare") || !tokens.Is(2, "(") || !tokens.Is(tokens.Partner(2) + 1, "as")) return;
  std::vector<std::string> types;
  for (size_t end = 2; end < tokens.Partner(2);) {
    const size_t begin = end + 1;
    end = TypeEnd(tokens, begin);
    types.emplace_back(tokens.Text(begin, end));
    // PostgreSQL ignores a parameter's precision, and so rounds no argument to it.
    if (tokens.Is(begin + 1, "(") && tokens.Partner(begin + 1) < end &&
        tokens.IsAny(begin, {"numeric", "decimal", "timestamp", "timestamptz", "time"})) {
      const size_t rest = tokens.Partner(begin + 1) + 1;
      types.back() = std::string(tokens.Text(begin)) + " " + std::string(rest < end ? tokens.Text(rest, end) : "");
    }
    if (end == begin || types.back().size() > kLongestType) return;
  }
  pass.edits.Replace(2, tokens.Partner(2) + 1, " ");
  for (size_t use = 0; use < tokens.Size(); use++) {
    const size_t number = tokens.ParameterNumber(use);
    if (number == 0 || number > types.size()) continue;
    pass.edits.Replace(use, "CAST(" + std::string(tokens.Text(use)) + " AS " + types[number - 1] + ")");
  }
}

}  // namespace duckseal::postgres::rules
