#include "server/roles/granted_sql.hpp"

#include <algorithm>
#include <optional>

#include "core/crypto/openssl.hpp"
#include "core/keys/key_set.hpp"
#include "stores/contents.hpp"

namespace duckseal::roles {
namespace {

std::string TermsOf(const OwnerSql& definition, const Secret& pseudonym_key) {
  std::string text;
  AppendField(text, definition.written);
  AppendField(text, Fingerprint(pseudonym_key));
  Append(text, definition.is_counted);
  Append(text, definition.min_group);
  for (const Parameter& parameter : definition.parameters) {
    AppendField(text, parameter.name);
    AppendField(text, parameter.type);
    for (const auto& bound : {parameter.min, parameter.max}) AppendField(text, bound ? "=" + *bound : "");
    Append(text, parameter.choices.size());
    for (const std::string& choice : parameter.choices) AppendField(text, choice);
    Append(text, parameter.min_rows);
    for (const Column& column : parameter.columns) AppendField(text, column.name + '\0' + column.type);
  }
  return Sha256(text);
}

/// The type in which the owner's SQL sees a table's column, if it sees that column.
std::optional<std::string> ShownType(const GrantedSql& granted, const std::string& table, const std::string& name) {
  const auto shown = granted.definition.shown.find(table);
  if (shown == granted.definition.shown.end()) return granted.data->catalog.tables.at(table).types.at(name);
  for (const Column& column : shown->second) {
    if (column.name == name) return column.type;
  }
  return std::nullopt;
}

/// Whether `now` is kept from a column, or from some of its fields, that `earlier` saw.
bool HidesMore(const GrantedSql& now, const GrantedSql& earlier, const std::string& table) {
  if (now.definition.shown.count(table) == 0) return false;
  const auto& types = now.data->catalog.tables.at(table).types;
  const std::vector<std::string>& columns = earlier.data->catalog.tables.at(table).columns;
  return std::any_of(columns.begin(), columns.end(), [&](const std::string& column) {
    const std::optional<std::string> before = ShownType(earlier, table, column);
    const std::optional<std::string> after = ShownType(now, table, column);
    const auto whole = types.find(column);
    return before && whole != types.end() && after != whole->second && after != before;
  });
}

}  // namespace

GrantedSql::GrantedSql(OwnerSql owners_sql, std::shared_ptr<const ReadableData> its_data, SharedSecret key,
                       stores::StoreKeys its_store_keys)
    : definition(std::move(owners_sql)),
      data(std::move(its_data)),
      pseudonym_key(std::move(key)),
      store_keys(std::move(its_store_keys)),
      terms(TermsOf(definition, *pseudonym_key)),
      contents(ContentsOver(data->catalog)) {}

std::string GrantedSql::ContentsOver(const Catalog& catalog) const {
  std::string text = terms;
  AppendField(text, definition.sql);
  for (const Column& column : definition.columns) AppendField(text, column.name + '\0' + column.type);
  for (const auto& [table, columns] : definition.shown) {
    for (const Column& column : columns) AppendField(text, table + '\0' + column.name + '\0' + column.type);
  }
  for (const auto& table : catalog.tables) text += stores::Contents(catalog, table.first).Digest();
  return Sha256(text);
}

bool GrantedSql::Continues(const GrantedSql& earlier) const {
  const auto& tables = earlier.data->catalog.tables;
  const auto hides_more = [&](const auto& table) { return HidesMore(*this, earlier, table.first); };
  return terms == earlier.terms && std::none_of(tables.begin(), tables.end(), hides_more);
}

}  // namespace duckseal::roles
