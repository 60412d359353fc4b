// Operators, by PostgreSQL's precedence.

#include "core/base/text.hpp"
#include "server/dialect/syntax/translator.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Tokens::Kind;

Precedence Tighter(Precedence precedence) { return static_cast<Precedence>(static_cast<int>(precedence) + 1); }

Precedence PrecedenceOf(const Tokens& tokens, size_t at) {
  if (tokens.IsAny(at, {"=", "==", "<>", "!=", "<", ">", "<=", ">="})) return Precedence::kComparison;
  if (tokens.IsAny(at, {"+", "-"})) return Precedence::kSum;
  if (tokens.IsAny(at, {"*", "/", "//", "%"})) return Precedence::kProduct;
  return tokens.IsAny(at, {"^", "**"}) ? Precedence::kPower : Precedence::kOtherOperator;
}

/// Whoever writes `//` expects a field of a date to be an integer, as it is in DuckDB.
Term AsDuckDbsField(Term term) {
  const bool is_field =
      StartsWith(term.sql, TypedCallOpening("extract")) || StartsWith(term.sql, TypedCallOpening("date_part"));
  return is_field ? Typed("::int8", {Typed("trunc", {term})}) : std::move(term);
}

}  // namespace

Term Translator::Expression(Precedence loosest) {
  Level level(*this);
  const size_t size_before = size_so_far_;
  Term left = Prefixed();
  for (auto next = InfixPrecedence(); next && *next >= loosest; next = InfixPrecedence()) {
    level.Deepen();
    left = Bounded(Infix(std::move(left), *next));
  }
  size_so_far_ = size_before + left.sql.size();
  RequireInProportion(size_so_far_);
  return left;
}

Terms Translator::Expressions() {
  Terms terms;
  do {
    terms.push_back(Expression());
  } while (Take(",") && StartsExpression(at_));
  return terms;
}

Term Translator::Prefixed() {
  if (Take("not")) {
    const Term operand = Expression(Precedence::kNot);
    return MadeOf("(NOT " + operand.sql + ")", {operand});
  }
  if (tokens_.KindAt(at_) != Kind::kOperator || SeesAny({"*", "?"}) ||
      (Sees("#") && tokens_.KindAt(at_ + 1) == Kind::kNumber)) {
    return Operand();
  }
  const bool is_sign = SeesAny({"+", "-"});
  const std::string symbol = TakeText();
  // The smallest integer has no positive twin of its type.
  if (symbol == "-" && tokens_.KindAt(at_) == Kind::kNumber && !SeesAny({"::", "[", "."}, 1)) return Number(true);
  if (symbol == "-" && Sees("(") && tokens_.KindAt(at_ + 1) == Kind::kNumber && Sees(")", 2) &&
      !SeesAny({"::", "[", "."}, 3)) {
    Expect("(");
    Term number = Number(true);
    Expect(")");
    return number;
  }
  return Operator(symbol, {Expression(is_sign ? Precedence::kSign : Precedence::kSum)});
}

std::optional<Precedence> Translator::InfixPrecedence() const {
  if (tokens_.KindAt(at_) == Kind::kOperator) {
    if (Sees("%") && !StartsExpression(at_ + 1)) return std::nullopt;  // LIMIT 10%
    return PrecedenceOf(tokens_, at_);
  }
  if (Sees("or")) return Precedence::kOr;
  if (Sees("and")) return Precedence::kAnd;
  if (SeesAny({"is", "isnull", "notnull"}) || (Sees("not") && Sees("null", 1))) return Precedence::kIs;
  const size_t ahead = Sees("not") ? 1 : 0;
  if (SeesAny({"between", "in", "like", "ilike", "glob", "overlaps"}, ahead)) return Precedence::kPredicate;
  if (Sees("similar", ahead) && Sees("to", ahead + 1)) return Precedence::kPredicate;
  if (Sees("at") && Sees("time", 1)) return Precedence::kAtTimeZone;
  if (Sees("collate")) return Precedence::kCollate;
  return std::nullopt;
}

Term Translator::Infix(Term left, Precedence precedence) {
  if (precedence == Precedence::kOr) return Connected(left, "or", precedence);
  if (precedence == Precedence::kAnd) return Connected(left, "and", precedence);
  if (precedence == Precedence::kIs) return IsTest(left);
  if (precedence == Precedence::kPredicate) return Predicate(left);
  if (TakeAll({"at", "time", "zone"})) {
    return Typed("timezone", {Expression(Tighter(precedence)), std::move(left)}).Named("timezone");
  }
  if (Take("collate")) {
    std::string collation = TakeText();
    while (Sees(".")) collation += TakeText(2);
    return MadeOf("(" + left.sql + " COLLATE " + collation + ")", {left}).Named(left.name, left.has_weak_name);
  }
  if (tokens_.KindAt(at_) != Kind::kOperator) Fail();
  const std::string written = TakeText();
  const std::string symbol = written == "!=" ? "<>" : written == "==" ? "=" : written;
  if (symbol == "!" && !StartsExpression(at_)) return MadeOf("(" + left.sql + " !)", {left});
  if (SeesAny({"any", "some", "all"})) return Quantified(left, symbol);
  Term right = Expression(Tighter(precedence));
  if (precedence == Precedence::kComparison) return Comparison(symbol, left, right);
  if (symbol == "//") return Operator(symbol, {AsDuckDbsField(std::move(left)), AsDuckDbsField(std::move(right))});
  return Operator(symbol, {std::move(left), std::move(right)});
}

/// A long chain of them stays flat.
Term Translator::Connected(const Term& first, const char* word, Precedence precedence) {
  Term chain = MadeOf("(" + first.sql, {first});
  while (Take(word)) {
    const Term next = Expression(Tighter(precedence));
    chain.sql.append(" ").append(Upper(word)).append(" ").append(next.sql);
    chain.expands = chain.expands || next.expands;
  }
  chain.sql += ")";
  return chain;
}

Term Translator::Operator(const std::string& symbol, const Terms& operands) const {
  if (vocabulary_.typed.count(symbol) > 0 && operands[0].kind != Term::Kind::kStar) return Typed(symbol, operands);
  if (operands.size() == 1) return MadeOf("(" + symbol + " " + operands[0].sql + ")", operands);
  return MadeOf("(" + operands[0].sql + " " + symbol + " " + operands[1].sql + ")", operands);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)
