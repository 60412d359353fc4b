// A name in an expression: a column, a table's whole row, or a star.

#include "core/base/text.hpp"
#include "server/dialect/syntax/clause_state.hpp"
#include "server/dialect/syntax/query_outline.hpp"

// NOLINTBEGIN(misc-no-recursion): `Level` bounds it
namespace duckseal::postgres {
namespace {

using Kind = Term::Kind;

bool HasSeveralColumns(const Vocabulary& vocabulary, const std::string& function) {
  const auto found = vocabulary.giving_rows.find(function);
  return found != vocabulary.giving_rows.end() && found->second.size() > 1;
}

/// `sql` stands for the bare name `column`, which it keeps for GROUP BY and ORDER BY.
Term StandingIn(Term column, std::string sql) {
  column.parts = {column};
  column.sql = std::move(sql);
  return column;
}

}  // namespace

/// Or the call that a name begins.
Term Translator::Column() {
  if (!tokens_.IsName(at_)) Fail();
  size_t last = at_;
  while (tokens_.Is(last + 1, ".") && tokens_.IsName(last + 2)) last += 2;
  if (tokens_.Is(last + 1, "(")) return BeginsAggregateOfSubquery() ? OwnAggregate() : Call(ReadCall());
  if (tokens_.Is(last + 1, ".") && tokens_.Is(last + 2, "*")) {
    at_ = last;  // DuckDB takes no schema here.
    return Star(TakeText(3));
  }
  const std::string name = tokens_.Name(last);
  columns_read_++;
  if (query_->aggregated_columns) query_->aggregated_columns->emplace_back(std::string(tokens_.Text(at_, last + 1)));
  column_spellings_[Lower(name)].insert(name);
  if (last > at_) return Term(TakeText(last + 1 - at_), Kind::kColumn).Named(name);
  const bool needs_quotes = IsReservedOnlyByDuckDb(tokens_, at_);
  const std::string written = TakeText();
  return BareColumn(Term(needs_quotes ? SqlName(name) : written, Kind::kColumn).Named(name));
}

Term Translator::BareColumn(const Term& column) {
  if (aliases_of_one_column_.count(column.name) > 0) return StandingIn(column, Typed("_only column", {column}).sql);
  if (author_ == Author::kOwner || query_->is_in_from) return column;
  const auto joined = query_->join_columns.typed.find(column.name);
  if (joined != query_->join_columns.typed.end()) {
    Term typed = StandingIn(column, joined->second);
    typed.is_of_using = true;
    return typed;
  }
  // What is grouped has to be written alike in the select list and in GROUP BY.
  const bool may_be_neighbours = query_->has_neighbours && (query_->is_in_where || query_->is_in_plain_select_list);
  const std::string sql = may_be_neighbours ? Typed("_own column", {column, SqlString(column.name)}).sql : column.sql;
  if (tables_.all.count(column.name) > 0) return ColumnOrRow(column, sql);
  return may_be_neighbours ? StandingIn(column, sql) : column;
}

Term Translator::ColumnOrRow(const Term& column, std::string sql) {
  // These calls are from whole_rows.cpp.
  const std::string function = tokens_.Is(at_ - 2, "(") ? tokens_.Name(at_ - 3) : "";
  const bool is_from_star = function == "row of star" || function == "require filled row";
  const bool is_made_null =
      is_from_star || function == "joined row" || function == "filled row" || function == "complete row";
  const bool may_be_row = tables_.rows.count(column.name) > 0 && query_->plain_names.count(column.name) == 0;
  if (may_be_row && query_->has_outer_columns && !is_from_star) {
    sql = Typed("_inner row", {sql, SqlString(column.name)}).sql;
  }
  const std::string whole_row = sql;
  if (may_be_row && tables_.outer_joined.count(column.name) > 0 && !is_made_null) {
    joined_rows_.insert(column.name);
    sql = Typed("_row or null", {sql}).sql;
  }
  Term term = sql == column.sql ? column : StandingIn(column, sql);
  term.whole_row = whole_row;
  return term;
}

Term Translator::Star(std::string sql) {
  const auto names = [&] { return Sees("(") ? TakeBracketed() : Column().sql; };
  if (Take("exclude") || (Sees("except") && Sees("(", 1) && !OpensQuery(at_ + 1) && Take("except"))) {
    sql += " EXCLUDE " + names();
  }
  if (Take("replace")) {
    const bool is_list = Take("(");
    std::vector<std::string> replacements;
    do {
      const Term value = Expression();
      Expect("as");
      replacements.push_back(value.sql + " AS " + TakeText());
    } while (is_list && Take(",") && !Sees(")"));
    if (is_list) Expect(")");
    sql += " REPLACE (" + Join(replacements, ", ") + ")";
  }
  if (Take("rename")) sql += " RENAME " + (Sees("(") ? TakeBracketed() : TakeText(3));
  Term star(std::move(sql), Kind::kStar);
  star.expands = true;
  return star;
}

Term Translator::AsRecord(const Term& value) {
  if (author_ == Author::kAnalyst && value.kind == Kind::kRows && HasSeveralColumns(vocabulary_, value.name)) {
    return Typed("_record of fields", {value}).Named(value.name);
  }
  if (value.whole_row.empty()) return value;
  const bool may_be_missing = tables_.outer_joined.count(value.name) > 0;
  if (may_be_missing) joined_rows_.insert(value.name);
  return Typed(may_be_missing ? "_record of joined row" : "_record of row", {value.whole_row}).Named(value.name);
}

Term Translator::Cast(const Term& value, const TypeName& type) {
  if (!type.type || !type.type->IsText()) return CastTo(value, type);
  const bool has_star = value.kind == Kind::kStar || (value.kind == Kind::kRow && value.expands);
  if (!has_star) return CastTo(AsRecord(value), type);
  Terms fields = value.kind == Kind::kStar ? Terms{value} : value.parts;
  for (Term& field : fields) {
    if (field.kind == Kind::kStar) field.sql = "*COLUMNS(" + field.sql + ")";
  }
  return CastTo(Term("row(" + SqlOf(fields) + ")").Named(value.name), type);
}

}  // namespace duckseal::postgres
// NOLINTEND(misc-no-recursion)
