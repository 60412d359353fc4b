#include "server/roles/grant.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/crypto/hmac.hpp"

namespace duckseal::roles {
namespace {

GrantedSqlByName GrantEach(const Grant::Whole& whole, const std::string& role,
                           const std::map<std::string, OwnerSql>& named) {
  GrantedSqlByName all_granted;
  for (const auto& [name, definition] : named) {
    if (!whole.pseudonym_key) throw Error("the key for pseudonyms is missing");
    auto source = std::make_shared<const ReadableData>(whole.catalog, whole.keys, role, definition.reads,
                                                       ReadableData::Others::kLocked);
    all_granted.try_emplace(name, definition, std::move(source), Share(Hmac(*whole.pseudonym_key).Of(role)),
                            whole.store_keys);
  }
  return all_granted;
}

bool KeepsTerms(const GrantedSqlByName& now, const GrantedSqlByName& earlier) {
  return std::all_of(earlier.begin(), earlier.end(), [&](const auto& before) {
    const auto found = now.find(before.first);
    return found != now.end() && found->second.Continues(before.second);
  });
}

}  // namespace

Grant::Grant(const Whole& whole, const std::string& role, const Rights& rights)
    : own(whole.catalog, whole.keys, role, rights.own, ReadableData::Others::kHidden),
      views(GrantEach(whole, role, rights.views)),
      queries(GrantEach(whole, role, rights.queries)),
      expects_lists(rights.expects_lists) {
  for (const auto& query : rights.queries) expects_lists = expects_lists || query.second.TakesList();
  for (const std::string& table : rights.own.tables) {
    if (!whole.resident || whole.resident->count(table) > 0) resident.insert(table);
    if (views.count(table) > 0) throw Error("role " + Quoted(role) + " has a table and a view named " + Quoted(table));
  }
}

Grant::Grant(const std::string& agreement, GrantedSqlByName its_views, GrantedSqlByName its_queries)
    : views(std::move(its_views)), queries(std::move(its_queries)) {
  own.catalog.id = agreement;
}

std::string Grant::Digest() const {
  std::string text = own.Digest() + Outline();
  for (const GrantedSqlByName* kind : {&views, &queries}) {
    for (const auto& [name, granted] : *kind) {
      text += granted.contents + granted.data->Digest();
      AppendField(text, granted.definition.description);
    }
  }
  for (const std::string& table : resident) AppendField(text, table);
  if (expects_lists) text += "lists";
  return Sha256(text);
}

std::string Grant::Outline() const {
  std::string text;
  const auto begin_entry = [&](const char* kind, const std::string& name, size_t parts) {
    AppendField(text, kind + name);
    Append(text, parts);
  };
  for (const auto& [name, table] : own.catalog.tables) {
    begin_entry("table ", name, table.columns.size());
    for (const std::string& column : table.columns) AppendField(text, column + '\0' + table.types.at(column));
  }
  for (const auto& [name, view] : views) {
    begin_entry("view ", name, view.definition.columns.size());
    for (const Column& column : view.definition.columns) AppendField(text, column.name + '\0' + column.type);
  }
  for (const auto& [name, query] : queries) {
    begin_entry("query ", name, query.definition.parameters.size());
    for (const Parameter& parameter : query.definition.parameters) AppendField(text, parameter.name);
  }
  return Sha256(text);
}

Purges Grant::ItsPurges() const {
  Purges purges;
  const auto add = [&](const ReadableData& data) {
    for (const auto& [name, table] : data.catalog.tables) {
      if (table.purged > 0) purges[name] = table.purged;
    }
  };
  add(own);
  for (const GrantedSqlByName* kind : {&views, &queries}) {
    for (const auto& granted : *kind) add(*granted.second.data);
  }
  return purges;
}

bool Grant::Continues(const Grant& earlier) const {
  return own.Continues(earlier.own) && KeepsTerms(views, earlier.views) && KeepsTerms(queries, earlier.queries);
}

}  // namespace duckseal::roles
