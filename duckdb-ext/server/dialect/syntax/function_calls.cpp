#include <algorithm>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/clause_state.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

/// `date(x)` is `x::date`.
bool IsCastByName(const FunctionCall& call) {
  static const std::set<std::string> kTypes = {"bool",        "int2",      "int4", "int8",    "float4",
                                               "float8",      "numeric",   "text", "name",    "date",
                                               "timestamptz", "timestamp", "time", "interval"};
  return call.arguments.size() == 1 && kTypes.count(call.name) > 0;
}

bool BeginsCondition(const Tokens& tokens, size_t at) {
  while (tokens.Is(at - 1, "(")) at--;
  return tokens.IsAny(at - 1, {"where", "having", "qualify", "on", "when", "if", "and", "or", "not"}) &&
         !(tokens.Is(at - 1, "on") && tokens.Is(at - 2, "distinct"));
}

/// The arguments of `make_interval` have names, and are 0 unless they are given.
void OrderIntervalParts(FunctionCall& call) {
  static const std::vector<std::string> kNames = {"years", "months", "weeks", "days", "hours", "mins", "secs"};
  Terms parts(kNames.size());
  for (size_t i = 0; i < call.arguments.size(); i++) {
    const std::string name = Tokens(call.argument_names[i]).Name(0);
    const size_t place = name.empty() ? i : std::find(kNames.begin(), kNames.end(), name) - kNames.begin();
    if (place >= parts.size() || !parts[place].sql.empty()) {
      throw SqlError("42883", "make_interval takes " + Join(kNames, ", ") + ", each at most once");
    }
    parts[place] = call.arguments[i];
  }
  for (Term& part : parts) {
    if (part.sql.empty()) part = Term("0");
  }
  call.arguments = std::move(parts);
  call.argument_names.clear();
}

/// A kernel drops the collation of its arguments. In PostgreSQL, one that is written anywhere in them holds for all.
bool NamesCollationC(const FunctionCall& call) {
  if (call.arguments.size() != 1) return false;
  const Tokens tokens(call.arguments[0].sql);
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (tokens.Is(at, "collate") && (tokens.Name(at + 1) == "C" || tokens.Name(at + 1) == "POSIX")) return true;
  }
  return false;
}

}  // namespace

std::string OrderBy(const SortKeys& keys) {
  std::string sql;
  for (const SortKey& key : keys) sql += (sql.empty() ? " ORDER BY " : ", ") + key.value.sql + key.order;
  return sql;
}

bool FunctionCall::HasNamedArguments() const {
  return std::any_of(argument_names.begin(), argument_names.end(),
                     [](const std::string& each) { return !each.empty(); });
}

bool FunctionCall::HasAggregateClauses() const {
  return is_distinct || !order.empty() || !nulls.empty() || !within_group.empty() || filter || exports_state ||
         !window.empty();
}

Term FunctionCall::AsWritten() const {
  std::string sql = written_name + (is_distinct ? "(DISTINCT " : "(");
  for (size_t i = 0; i < arguments.size(); i++) {
    const bool is_named = i < argument_names.size() && !argument_names[i].empty();
    sql += (i > 0 ? ", " : "") + (is_named ? argument_names[i] + " := " : "") + arguments[i].AsList();
  }
  sql += OrderBy(order) + nulls + ")";
  if (!within_group.empty()) sql += " WITHIN GROUP (" + OrderBy(within_group) + ")";
  if (filter) sql += " FILTER (WHERE " + filter->sql + ")";
  if (exports_state) sql += " EXPORT_STATE";
  if (!window.empty()) sql += " OVER " + window;
  Term term = MadeOf(std::move(sql), arguments);
  if (arguments.size() == 1 && arguments[0].kind == Term::Kind::kStar) term.expands = false;
  // `unnest` makes columns of a struct, and DuckDB calls that of a list as PostgreSQL does, apart from its argument.
  term.expands = term.expands || name == "columns" || name == "unpack" || (name == "unnest" && HasNamedArguments());
  return std::move(term).Named(name.empty() ? Lower(written_name.substr(written_name.rfind('.') + 1)) : name);
}

std::optional<Term> Translator::SpecialCall() {
  if (TakeAll({"*", "columns"})) {
    Term columns("*COLUMNS(" + Bracketed().sql + ")");
    columns.expands = true;
    return columns;
  }
  if (!Sees("(", 1) || !SeesAny({"cast", "try_cast", "extract", "position", "substring", "trim", "overlay"})) {
    return std::nullopt;
  }
  const std::string name = tokens_.Name(at_);
  at_ += 2;
  Term term;
  if (name == "cast" || name == "try_cast") {
    const Term value = Expression();
    Expect("as");
    const TypeName type = ReadTypeName(tokens_, at_);
    at_ = type.end;
    term = name == "cast" ? Cast(value, type) : TryCastTo(value, type);
  } else if (name == "extract") {
    const std::string field = tokens_.IsName(at_) ? tokens_.Name(at_) : tokens_.String(at_);
    at_++;
    Expect("from");
    const Term moment = Expression();
    term = Typed(name, {Term(SqlString(field)), moment}).Named(name);
    if (query_->is_in_where && Lower(field) == "year" && moment.kind == Term::Kind::kColumn) term.year_of = moment.sql;
  } else if (name == "position") {
    const Term part = Expression(Precedence::kOtherOperator);
    const bool is_reversed = Take("in");
    if (!is_reversed) Expect(",");
    const Term whole = Expression();
    term = Typed(name, is_reversed ? Terms{whole, part} : Terms{part, whole}).Named(name);
  } else if (name == "overlay") {
    Terms arguments = {Expression()};
    while (Take("placing") || Take("from") || Take("for") || Take(",")) arguments.push_back(Expression());
    term = Typed(name, arguments).Named(name);
  } else {
    term = name == "trim" ? Trimmed() : Substring();
  }
  Expect(")");
  return term;
}

Term Translator::Substring() {
  Terms arguments = Expressions();
  if (Take("similar")) {
    arguments.push_back(Expression());
    Expect("escape");
    arguments.push_back(Expression());
  }
  std::optional<Term> count = Take("for") ? std::optional(Expression()) : std::nullopt;
  if (Take("from")) {
    arguments.push_back(Expression());
  } else if (count) {
    arguments.emplace_back("1");
  }
  if (!count && Take("for")) count = Expression();
  if (count) arguments.push_back(*count);
  return Typed("substring", arguments).Named("substring");
}

Term Translator::Trimmed() {
  const std::string name = Take("leading") ? "ltrim" : Take("trailing") ? "rtrim" : "btrim";
  Take("both");
  Terms arguments = Sees("from") ? Terms() : Expressions();
  if (Take("from")) {
    const Terms texts = Expressions();
    arguments.insert(arguments.begin(), texts.begin(), texts.end());
  }
  return Typed(name, arguments).Named(name);
}

FunctionCall Translator::ReadCall(bool is_of_table) {
  FunctionCall call;
  if (Sees("(", 1)) call.name = tokens_.Name(at_);
  if (call.name == "regexp_matches" && BeginsCondition(tokens_, at_)) {
    throw SqlError("42804", "regexp_matches() gives rows, as in PostgreSQL. For a condition, write text ~ pattern");
  }
  while (!Sees("(")) call.written_name += TakeText();
  const size_t columns_before = columns_read_;
  ReadArguments(call, is_of_table);
  if (call.name == "ntile" && columns_read_ > columns_before) {
    throw SqlError("0A000", "ntile cannot take a column. Give it a constant, a parameter or a subquery");
  }
  if (TakeAll({"within", "group", "(", "order", "by"})) {
    call.within_group = ReadSortKeys();
    Expect(")");
  }
  if (TakeAll({"filter", "("})) {
    Take("where");
    call.filter = Expression();
    Expect(")");
  }
  call.exports_state = Take("export_state");
  if (Take("over")) {
    // DuckDB does not know the names of WINDOW in ORDER BY.
    const auto named = query_->windows.find(tokens_.Name(at_));
    call.window = Sees("(") ? Window() : TakeText();
    if (named != query_->windows.end()) call.window = named->second;
  }
  if (call.name == "unnest" || vocabulary_.giving_rows.count(call.name) > 0) row_calls_read_++;
  return call;
}

void Translator::ReadArguments(FunctionCall& call, bool is_of_table) {
  Expect("(");
  call.is_distinct = Take("distinct");
  Take("all");
  while (!SeesAny({")", "order"})) {
    const size_t sign = !tokens_.IsName(at_) ? 0 : Sees("=>", 1) ? 1 : Sees(":", 1) && Sees("=", 2) ? 2 : 0;
    call.argument_names.push_back(sign > 0 ? TakeText() : "");
    at_ += sign;
    call.is_variadic = Take("variadic");
    // A table function of DuckDB's also takes `name = value`.
    const std::string option = is_of_table && tokens_.IsName(at_) && Sees("=", 1) ? TakeText(2) + " " : "";
    call.arguments.push_back(Expression());
    call.arguments.back().sql.insert(0, option);
    if (!Take(",")) break;
  }
  if (TakeAll({"order", "by"})) call.order = ReadSortKeys();
  if (SeesAny({"ignore", "respect"})) call.nulls = " " + TakeText(2);
  Expect(")");
}

Term Translator::Call(FunctionCall call) {
  if (call.name == "joined row" && call.arguments.size() == 1) joined_rows_.insert(call.arguments[0].name);
  if (call.name == "row of star" && call.arguments.size() == 1) {
    const Term& table = call.arguments[0];
    return Typed(call.name, {table, SqlString(table.name)}).Named(table.name);
  }
  if (std::optional<Term> aggregate = Aggregate(call)) return Bounded(std::move(*aggregate));
  if (call.name == "make_interval") OrderIntervalParts(call);
  const std::string name = call.is_variadic ? call.name + " variadic" : call.name;
  const bool is_plain = !call.HasAggregateClauses() && !call.HasNamedArguments();
  if (is_plain && name == "unnest" && call.arguments.size() == 1) call.arguments = {ElementsOf(call.arguments[0])};
  if (is_plain && IsCastByName(call)) return Typed("::" + (name == "name" ? "text" : name), call.arguments).Named(name);
  if (!is_plain || vocabulary_.typed.count(name) == 0) {
    if (call.is_variadic) throw SqlError("0A000", "VARIADIC is not supported here. Give the arguments one by one");
    return call.AsWritten();
  }
  const bool is_ascii_only = vocabulary_.typed.count(name + " collate c") > 0 && NamesCollationC(call);
  if (name == "concat" || name == "concat_ws" || name == "format") {
    for (Term& argument : call.arguments) argument = AsRecord(argument);
  }
  Term typed = Typed(is_ascii_only ? name + " collate c" : name, call.arguments);
  if (vocabulary_.giving_rows.count(name) == 0) return std::move(typed).Named(call.name);
  Term rows("unnest(" + typed.sql + ")", Term::Kind::kRows);
  rows.parts = {std::move(typed)};
  return std::move(rows).Named(call.name);
}

SortKeys Translator::ReadSortKeys() {
  SortKeys keys;
  do {
    SortKey key{Sees("all") ? Term(TakeText()) : Expression(), ""};
    if (TakeAll({"using", "<"})) key.order = " ASC";
    if (TakeAll({"using", ">"})) key.order = " DESC";
    if (SeesAny({"asc", "desc", "ascending", "descending"})) key.order = " " + TakeText();
    if (Sees("nulls")) key.order += " " + TakeText(2);
    keys.push_back(std::move(key));
  } while (Take(",") && StartsExpression(at_));
  return keys;
}

std::string Translator::Window() {
  Expect("(");
  std::string sql = "(";
  if (tokens_.IsName(at_) && !SeesAny({"partition", "order", "rows", "range", "groups"})) sql += TakeText();
  if (TakeAll({"partition", "by"})) sql += " PARTITION BY " + SqlOf(Expressions());
  SortKeys keys = TakeAll({"order", "by"}) ? ReadSortKeys() : SortKeys();
  const bool is_range = Sees("range");
  bool has_distance = false;
  std::string frame;
  while (!Take(")")) {
    const bool has_offset =
        SeesAny({"rows", "range", "groups", "between", "and"}) && !SeesAny({"between", "unbounded", "current"}, 1);
    frame += " " + TakeText();
    if (!has_offset) continue;
    const Term offset = Expression(Precedence::kNot);
    frame += " " + (is_range ? Typed("_range offset", {offset}) : offset).sql;
    has_distance = is_range;
  }
  if (has_distance && keys.size() == 1) keys[0].value = Typed("_range key", {keys[0].value});
  return sql + OrderBy(keys) + frame + ")";
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)
