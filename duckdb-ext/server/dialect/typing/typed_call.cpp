#include "server/dialect/typing/typed_call.hpp"

#include <algorithm>
#include <map>

#include "core/base/text.hpp"
#include "engine/typed_calls.hpp"
#include "server/dialect/syntax/terms.hpp"
#include "server/dialect/syntax/tokens.hpp"

namespace duckseal::postgres {
namespace {

std::string WithConversions(const TypedCall& call, const Tokens& tokens) {
  Edits edits;
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (const size_t number = tokens.ParameterNumber(at); number > 0) {
      edits.Replace(at, " " + call.As(number, call.Converted(number)));
    }
  }
  return edits.Apply(tokens);
}

/// The number of the argument whose `given(n)` begins here, or 0.
size_t GivenAt(const Tokens& tokens, size_t at) {
  return tokens.Is(at, "given") && tokens.Is(at + 1, "(") ? ParseUnsigned(tokens.Text(at + 2)).value() : 0;
}

std::string HandedBack(size_t number, bool leaves_copy) {
  return std::string(typed_calls::kArgument) + "(" + std::to_string(number) + (leaves_copy ? ", 1)" : ", 0)");
}

void SpellTypedCalls(const Tokens& tokens, Edits& edits) {
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (!tokens.Is(at, "pg") || !tokens.Is(at + 1, ".") || !tokens.Is(at + 3, "(")) continue;
    edits.Replace(at, at + 4, TypedCallOpening(tokens.Name(at + 2)) + (tokens.Is(at + 4, ")") ? "" : ", "));
    edits.Replace(tokens.Partner(at + 3), TypedCallClosing());
  }
}

}  // namespace

SqlTypes TypedCall::Types() const {
  SqlTypes types;
  types.reserve(Count());
  for (const Argument& argument : arguments_) types.push_back(argument.type);
  return types;
}

std::optional<std::string> TypedCall::Constant(size_t number) {
  has_read_constant_ = true;
  return At(number).is_constant ? evaluate_(number) : std::nullopt;
}

std::string TypedCall::As(size_t number, const SqlType& type) const {
  const SqlType& given = Type(number);
  if (given.holder == type.holder || (type.Is(Oid::kText) && StartsWith(given.holder, "VARCHAR"))) return Given(number);
  if (given.Is(Oid::kBpchar) && type.Is(Oid::kText)) return "pg.\"::text\"(" + Given(number) + ")";
  // DuckDB rounds twice when it makes a float of a whole number of 128 bits.
  if (type.IsFloat() && given.Is(Oid::kNumeric) && given.places == 0 && given.whole_digits > 18) {
    return "CAST(CAST(" + Given(number) + " AS " + TypeOf(Oid::kNumeric).holder + ") AS " + type.holder + ")";
  }
  if (given.Is(Oid::kTime) && type.Is(Oid::kInterval)) return "pg.\"::interval\"(" + Given(number) + ")";
  // DuckDB would round nanoseconds, which can move a moment to the next day.
  const std::string cut = given.HasNanoseconds() ? "pg._without_nanoseconds" : "";
  return "CAST(" + cut + "(" + Given(number) + ") AS " + type.holder + ")";
}

std::string TypedCall::AsDuckDbs() const {
  std::vector<std::string> arguments;
  // DuckDB's function may be a macro that repeats an argument.
  for (size_t number = 1; number <= Count(); number++) arguments.push_back(HandedBack(number, !IsOperator(name_)));
  if (!IsOperator(name_)) return SqlName(name_) + "(" + Join(arguments, ", ") + ")";
  return Count() == 1 ? name_ + " " + arguments[0] : Join(arguments, " " + name_ + " ");
}

std::string Expanded(const TypedCall& call, const std::string& sql_template) {
  const Tokens tokens(WithConversions(call, Tokens(sql_template)));
  std::map<size_t, size_t> uses;
  bool needs_names = false;
  for (size_t at = 0; at < tokens.Size(); at++) {
    const size_t number = GivenAt(tokens, at);
    // A lambda can have no subquery in it, and would evaluate an argument once for each element.
    needs_names = needs_names || tokens.Is(at, "lambda");
    if (number > 0 && ++uses[number] > 1 && !call.At(number).may_repeat) needs_names = true;
  }

  // The arguments then become the parameters of a lambda around it all.
  // A parameter of the statement stays in its place, where it can learn its type.
  const auto is_named = [&](size_t number) {
    return needs_names && !call.At(number).is_bare_constant && !call.Type(number).IsUnknown();
  };
  const auto name_of = [](size_t number) { return "_pg_" + std::to_string(number); };
  Edits edits;
  SpellTypedCalls(tokens, edits);
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (const size_t number = GivenAt(tokens, at); number > 0) {
      edits.Replace(at, at + 4, is_named(number) ? name_of(number) : HandedBack(number, uses[number] > 1));
    }
  }
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const auto& use : uses) {
    if (!is_named(use.first)) continue;
    names.push_back(name_of(use.first));
    values.push_back(HandedBack(use.first, false));
  }
  if (names.empty()) return edits.Apply(tokens);
  return "system.main.invoke(lambda " + Join(names, ", ") + ": " + edits.Apply(tokens) + ", " + Join(values, ", ") +
         ")";
}

}  // namespace duckseal::postgres
