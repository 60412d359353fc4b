// What the executor does around a statement that changes temporary tables.

#include <algorithm>

#include "core/base/text.hpp"
#include "server/pgwire/executor.hpp"
#include "server/pgwire/temporary_tables.hpp"

namespace duckseal::postgres {

void Executor::CreateTable(const NewTable& table, Portal& portal) {
  const bool is_there = table.is_optional && HasTemporaryTable(transaction_.MakeWay(), table.name);
  if (table.source != NewTable::Source::kColumns) {
    portal.counts_rows = table.source == NewTable::Source::kQuery && !is_there;
    portal.tag = portal.counts_rows ? "SELECT" : "CREATE TABLE AS";
  }
  if (is_there) return;
  BeforeBinding(portal.ItsStatement());
  const std::vector<std::string> owners = backend_.Snapshot()->Names();
  const auto has_its_name = [&](const std::string& name) { return Lower(name) == Lower(table.name); };
  if (has_own_state_ && std::any_of(owners.begin(), owners.end(), has_its_name) &&
      !HasTemporaryTable(transaction_.MakeWay(), table.name)) {
    RequireNoViewOver(Main(), table);
  }
  if (!table.sequences.empty()) {
    transaction_.BeforeWrite();
    MakeSequences(transaction_.MakeWay(), table);
  }
  RunQuery(portal, false);
  if (table.on_commit != NewTable::OnCommit::kPreserveRows) transaction_.NoteActionOnCommit();
  CompleteTable(transaction_.MakeWay(), table);
  // DuckDB gives no count for a statement that it makes several of.
  if (portal.counts_rows && portal.ItsStatement().expands) portal.changed_rows = CountRows(Main(), table);
}

void Executor::BeforeChangeBeneathViews(const ChangeBeneathViews& change) {
  if (change.kind == ChangeBeneathViews::Kind::kDropWithViews) transaction_.BeforeWrite();
  SettleViews(transaction_.MakeWay(), change);
}

void Executor::UpdateFromJoin(Portal& portal) {
  const Statement& update = portal.ItsStatement();
  Portal count(Prepare(update.repeated_matches, portal.prepared->ParameterIds()), portal.arguments, Formats());
  BeforeBinding(update);
  uint64_t repeats = 0;
  {
    cxx::QueryResult result = Plan(count, transaction_.MakeWay());
    repeats = ParseUnsigned(result.FetchChunk().GetVector(0).GetValue(0).ToText()).value_or(0);
    result.Drain();
  }
  if (repeats > 0 && update.has_returning) {
    throw SqlError("21000",
                   "UPDATE ... FROM matches a row more than once, and RETURNING would repeat it. Join so that each row "
                   "has one match, or use WHERE EXISTS");
  }
  RunQuery(portal, false);
  portal.changed_rows -= std::min(repeats, portal.changed_rows);
}

void Executor::Do(const command::Several& several, Portal& portal) {
  portal.tag = several.tag;
  for (const std::string& text : several.statements) {
    Portal part(Prepare(text, {}), Arguments(), Formats());
    Do(command::Query{}, part);
    if (part.rows) Skip(*part.rows, command::Fetch::kAll);
  }
}

}  // namespace duckseal::postgres
