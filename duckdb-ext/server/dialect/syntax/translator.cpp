#include "server/dialect/syntax/translator.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/query_outline.hpp"

namespace duckseal::postgres {
namespace {

/// DuckDB allows 1,000 levels, and a typed call takes two.
constexpr size_t kDeepest = 480;

}  // namespace

std::string Translator::Statement() {
  aliases_of_one_column_ = AliasesOfOneColumn(tokens_, vocabulary_);
  if (author_ == Author::kAnalyst) tables_ = NamesOfFromItems(tokens_);
  unites_by_name_ = UnitesByName(tokens_);
  return Clauses(tokens_.Size(), Place::kStatement);
}

Translator::Level::Level(Translator& translator, size_t levels)
    : translator_(translator), depth_before_(translator.depth_) {
  for (size_t i = 0; i < levels; i++) Deepen();
}

void Translator::Level::Deepen() {
  if (++translator_.depth_ <= kDeepest) return;
  throw SqlError("54001",
                 "the statement is nested too deeply: the server's limit is 480 levels of brackets and operators");
}

bool Translator::TakeAll(std::initializer_list<std::string_view> phrase) {
  size_t at = at_;
  for (const std::string_view word : phrase) {
    if (!tokens_.Is(at++, word)) return false;
  }
  at_ = at;
  return true;
}

void Translator::Expect(std::string_view word) {
  if (!Take(word)) Fail();
}

std::string Translator::TakeText(size_t count) {
  if (at_ + count > tokens_.Size()) Fail();
  at_ += count;
  return std::string(tokens_.Text(at_ - count, at_));
}

std::string Translator::TakeBracketed() {
  if (!SeesAny({"(", "[", "{"})) Fail();
  return TakeText(tokens_.Partner(at_) + 1 - at_);
}

void Translator::Fail() const {
  const bool is_at_end = at_ >= tokens_.Size();
  throw SqlError("42601",
                 is_at_end ? "syntax error at end of input" : "syntax error at or near " + Quoted(tokens_.Text(at_)));
}

bool Translator::StartsExpression(size_t at) const {
  using Kind = Tokens::Kind;
  if (tokens_.KindAt(at) == Kind::kPunctuation) return tokens_.IsAny(at, {"(", "[", "{", "$"});
  if (tokens_.KindAt(at) != Kind::kWord) return tokens_.KindAt(at) != Kind::kNone;
  static const std::set<std::string> kReserved = {
      "all",   "and",    "any",   "as",   "asc",   "collate", "desc",      "distinct", "do",        "else",
      "end",   "except", "fetch", "for",  "from",  "group",   "having",    "in",       "intersect", "into",
      "limit", "offset", "on",    "or",   "order", "qualify", "returning", "select",   "some",      "table",
      "then",  "union",  "using", "when", "where", "window",  "with"};
  return kReserved.count(tokens_.Name(at)) == 0;
}

bool Translator::OpensQuery(size_t open) const {
  // After a query in brackets of its own, only another part of a query can follow.
  for (; tokens_.Is(open, "(") && tokens_.Is(open + 1, "("); open++) {
    const size_t after = tokens_.Partner(open + 1) + 1;
    if (tokens_.IsAny(after, {"union", "intersect", "except", "order", "limit", "offset", "fetch"})) return true;
    if (!tokens_.Is(after, ")") || open - at_ > kDeepest + 2) return false;
  }
  if (!tokens_.Is(open, "(")) return false;
  return tokens_.IsAny(open + 1, {"select", "with", "from", "table", "pivot", "pivot_wider", "unpivot", "pivot_longer",
                                  "describe", "summarize", "show"}) ||
         (tokens_.Is(open + 1, "values") && tokens_.Is(open + 2, "("));
}

Term Translator::Bounded(Term term) const {
  RequireInProportion(term.sql.size());
  return term;
}

void Translator::RequireInProportion(size_t size) const {
  constexpr size_t kLargestGrowth = 100;
  constexpr size_t kAlwaysAllowed = size_t{1} << 20U;
  if (size > kLargestGrowth * tokens_.Sql().size() + kAlwaysAllowed) {
    throw SqlError("54001", "the statement is nested too deeply. Compute some of its parts in a subquery");
  }
}

}  // namespace duckseal::postgres
