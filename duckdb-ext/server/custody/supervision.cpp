#include "server/custody/supervision.hpp"

#include "core/base/sql_error.hpp"

namespace duckseal::custody {
namespace {

/// A list of what may stay, so that a new field is left out until someone has thought about it.
audit::Fields WithoutValues(const audit::Fields& fields) {
  audit::Fields kept;
  for (const char* name : {"event", "user", "role", "query"}) {
    if (const auto found = fields.find(name); found != fields.end()) kept.insert(*found);
  }
  return kept;
}

}  // namespace

void Supervision::Spend() const {
  for (const Supervisor& party : parties_) party.lease->Spend();
  if (!IsInForce()) throw SqlError("57P03", "nothing was run, because the agreement is no longer in force");
}

void Supervision::ObtainPermits(const User& user, const std::string& query,
                                const std::function<void()>& while_waiting) const {
  // Otherwise each attempt would use up a call with the parties whose services do answer.
  if (parties_.size() > 1) {
    for (const Supervisor& party : parties_) {
      if (!party.permits->AwaitService(while_waiting)) RefuseForNow(query, party);
    }
  }
  for (const Supervisor& party : parties_) {
    const Permits::Verdict verdict = party.permits->Ask(user, query, while_waiting);
    if (verdict == Permits::Verdict::kUsedUp) {
      const char* const advice = is_in_force_ ? "Ask the parties for a new agreement" : "Ask the data owner for more";
      throw SqlError("53400", "you have used all your calls of " + Quoted(query) + ". " + advice);
    }
    if (verdict != Permits::Verdict::kGranted) RefuseForNow(query, party);
  }
}

void Supervision::RefuseForNow(const std::string& query, const Supervisor& party) const {
  const std::string who = is_in_force_ ? party.party : "the data owner";
  throw SqlError("57P03", Quoted(query) + " did not run, because " + who +
                              "'s service has not permitted the call. Try again, or ask " + who);
}

/// A party's own tables, by the names that it knows them by.
ColumnsByTable Supervision::PartOf(const ColumnsByTable& beneath, const Supervisor& party) const {
  if (!is_in_force_) return beneath;
  ColumnsByTable own;
  for (const auto& [table, columns] : beneath) {
    if (StartsWith(table, party.party + ".")) own[table.substr(party.party.size() + 1)] = columns;
  }
  return own;
}

Supervision::Numbers Supervision::Record(const audit::Fields& fields, const ColumnsByTable& beneath) const {
  Numbers numbers;
  for (const Supervisor& party : parties_) {
    audit::Fields record = is_discreet_ ? WithoutValues(fields) : fields;
    if (const ColumnsByTable own = PartOf(beneath, party); !own.empty()) record["beneath"] = audit::AsField(own);
    numbers.push_back(party.log->Record(record));
  }
  return numbers;
}

void Supervision::RecordReads(const Numbers& statement, const ColumnsByTable& reads,
                              const ColumnsByTable& beneath) const {
  ColumnsByTable shown = reads;
  // A view that has failed gives no plan, and so no columns. Whether it has is for the recipient alone.
  if (is_discreet_) {
    for (auto& [view, columns] : shown) columns.clear();
  }
  for (size_t i = 0; i < parties_.size(); i++) {
    audit::Fields record = {{"event", "reads"}, {"of", std::to_string(statement.at(i))}};
    record["reads"] = audit::AsField(shown);
    if (const ColumnsByTable own = PartOf(beneath, parties_[i]); !own.empty()) record["beneath"] = audit::AsField(own);
    parties_[i].log->RecordWhenPossible(record);
  }
}

void Supervision::RecordEnd(const Numbers& statement, audit::Fields fields) const {
  if (is_discreet_) return;
  for (size_t i = 0; i < parties_.size(); i++) {
    if (!statement.empty()) fields["of"] = std::to_string(statement.at(i));
    parties_[i].log->RecordWhenPossible(fields);
  }
}

}  // namespace duckseal::custody
