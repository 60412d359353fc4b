#include "roles/derivation.hpp"

#include "crypto/openssl.hpp"
#include "keys/key_set.hpp"
#include "resident/contents.hpp"

namespace duckseal::roles {
namespace {

std::string TermsOf(const OwnerSql& definition, const Secret& pseudonym_key) {
  std::string text;
  AppendField(text, definition.sql);
  AppendField(text, Fingerprint(pseudonym_key));
  Append(text, definition.is_counted);
  for (const Parameter& parameter : definition.parameters) {
    AppendField(text, parameter.name);
    AppendField(text, parameter.type);
    for (const auto& bound : {parameter.min, parameter.max}) AppendField(text, bound ? "=" + *bound : "");
    Append(text, parameter.choices.size());
    for (const std::string& choice : parameter.choices) AppendField(text, choice);
  }
  return Sha256(text);
}

}  // namespace

Derivation::Derivation(OwnerSql owners_sql, std::shared_ptr<const Excerpt> its_source, SharedSecret key)
    : definition(std::move(owners_sql)),
      source(std::move(its_source)),
      pseudonym_key(std::move(key)),
      terms(TermsOf(definition, *pseudonym_key)) {
  std::string text = terms;
  for (const Column& column : definition.columns) AppendField(text, column.name + '\0' + column.type);
  for (const auto& table : source->catalog.tables) text += resident::Contents(source->catalog, table.first).Digest();
  contents = Sha256(text);
}

}  // namespace duckseal::roles
