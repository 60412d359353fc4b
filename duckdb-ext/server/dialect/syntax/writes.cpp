#include "server/dialect/syntax/writes.hpp"

#include <map>
#include <set>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/syntax/table_names.hpp"

namespace duckseal::postgres {
namespace {

size_t Find(const Tokens& tokens, size_t begin, std::initializer_list<std::string_view> words) {
  return FindOutsideBrackets(tokens, begin, tokens.Size(), words);
}

/// The word that says what the statement does, after any WITH clause.
size_t Verb(const Tokens& tokens) { return Find(tokens, 0, {"select", "insert", "update", "delete", "merge"}); }

/// Whether the bracket opens a query of a WITH clause that writes.
bool OpensWrite(const Tokens& tokens, size_t at) {
  return tokens.Is(at, "(") && tokens.IsAny(at - 1, {"as", "materialized"}) &&
         tokens.IsAny(at + 1, {"insert", "update", "delete"});
}

bool HasWriteInWith(const Tokens& tokens) {
  for (size_t at = 0; at < tokens.Size(); at++) {
    if (OpensWrite(tokens, at)) return true;
  }
  return false;
}

/// In PostgreSQL, the rest of the statement sees the table as it was. In DuckDB, it sees the change.
void RefuseReadingOwnWrite(const Tokens& tokens) {
  if (!HasWriteInWith(tokens)) return;
  std::map<std::string, std::set<size_t>> places;
  for (const TableName& table : TablesNamedIn(tokens)) places[Lower(table.name)].insert(table.begin);
  for (size_t open = 0; open < tokens.Size(); open++) {
    if (!OpensWrite(tokens, open)) continue;
    const std::string target = Lower(TableNameAt(tokens, open + (tokens.Is(open + 1, "update") ? 2 : 3)).name);
    const std::set<size_t>& named = places[target];
    if (named.empty() || (*named.begin() > open && *named.rbegin() < tokens.Partner(open))) continue;
    throw SqlError("0A000",
                   "a statement cannot both change " + Quoted(target) +
                       " in its WITH clause and use it elsewhere. Use the rows of RETURNING, or two statements");
  }
}

/// DuckDB's `*` has only the columns of the table that is changed.
void RefuseReturningAllOfJoin(const Tokens& tokens) {
  const size_t verb = Verb(tokens);
  const size_t returning = Find(tokens, verb, {"returning"});
  const bool is_join = (tokens.Is(verb, "update") && Find(tokens, verb, {"from"}) < returning) ||
                       (tokens.Is(verb, "delete") && Find(tokens, verb, {"using"}) < returning);
  for (size_t at = returning; is_join && at < tokens.Size(); at = Find(tokens, at + 1, {","})) {
    if (!tokens.Is(at + 1, "*")) continue;
    throw SqlError("0A000",
                   "RETURNING * cannot give the columns of the joined tables. Name the changed table's columns");
  }
}

/// DuckDB makes one call for many rows before it makes the next call.
void RefuseInterleavedSequenceCalls(const Tokens& tokens) {
  std::map<std::string, size_t> calls;
  std::set<std::string> advanced;
  bool has_rows = false;
  for (size_t at = 0; at < tokens.Size(); at++) {
    has_rows = has_rows || tokens.IsAny(at, {"from", "update", "generate_series", "unnest"});
    if (!tokens.IsAny(at, {"nextval", "currval", "setval"}) || !tokens.Is(at + 1, "(")) continue;
    const std::string sequence = Lower(tokens.String(at + 2));
    calls[sequence]++;
    if (!tokens.Is(at, "currval")) advanced.insert(sequence);
  }
  for (const std::string& sequence : advanced) {
    if (!has_rows || calls[sequence] == 1) continue;
    throw SqlError("0A000", "a query over rows may use the sequence " + Quoted(sequence) +
                                " only once. Call nextval in a subquery, and use its column");
  }
}

}  // namespace

void RefuseUnlikeWrites(const Tokens& tokens) {
  RefuseReadingOwnWrite(tokens);
  RefuseReturningAllOfJoin(tokens);
  RefuseInterleavedSequenceCalls(tokens);
  const size_t overriding = Find(tokens, 0, {"overriding"});
  if (tokens.Is(overriding + 1, "user") && tokens.Is(overriding + 2, "value")) {
    throw SqlError("0A000", "OVERRIDING USER VALUE is not supported. Leave the identity column out of the INSERT");
  }
}

bool HasReturning(const Tokens& tokens) { return Find(tokens, 0, {"returning"}) < tokens.Size(); }

std::string QueryForRepeatedMatches(const Tokens& tokens) {
  const size_t verb = Verb(tokens);
  // A write in the WITH clause must not run twice.
  if (!tokens.IsAny(0, {"update", "with"}) || !tokens.Is(verb, "update") || HasWriteInWith(tokens)) return "";
  const size_t set = Find(tokens, verb, {"set"});
  const size_t from = Find(tokens, set, {"from"});
  if (from == tokens.Size()) return "";
  const std::string alias(tokens.Text(set - 1));
  return std::string(tokens.Text(0, verb)) + " SELECT count(*) - count(DISTINCT " + alias + ".rowid) FROM " +
         std::string(tokens.Text(verb + 1, set)) + ", " +
         std::string(tokens.Text(from + 1, Find(tokens, from, {"returning"})));
}

}  // namespace duckseal::postgres
