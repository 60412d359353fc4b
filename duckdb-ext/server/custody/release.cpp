#include "server/custody/release.hpp"

#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal::custody {
namespace {

constexpr size_t kShownDigits = 16;

template <class Value>
std::vector<std::string> NamesIn(const std::map<std::string, Value>& named) {
  std::vector<std::string> names;
  names.reserve(named.size());
  for (const auto& each : named) names.push_back(each.first);
  return names;
}

/// The ids of its rights change with the SQL of its views and queries.
std::string InWords(const PolicyRole& role) {
  const roles::Access& own = role.rights.own;
  const std::string rights = Sha256(Join({role.right_ids.begin(), role.right_ids.end()}, ""));
  return "tables [" + Join({own.tables.begin(), own.tables.end()}, ", ") + "], keys [" +
         Join({own.keys.begin(), own.keys.end()}, ", ") + "], views [" + Join(NamesIn(role.rights.views), ", ") +
         "], queries [" + Join(NamesIn(role.rights.queries), ", ") + "], terms " + Hex(rights).substr(0, kShownDigits);
}

std::string InWords(const roles::OwnerSql& sql) {
  std::string words = "SQL " + Hex(Sha256(sql.written)).substr(0, kShownDigits);
  for (const auto& [table, columns] : sql.columns_read) {
    words += ", reads " + table + " [" + Join({columns.begin(), columns.end()}, ", ") + "]";
  }
  if (sql.min_group > 0) words += ", min_group " + std::to_string(sql.min_group);
  if (sql.is_counted) words += ", max_calls " + std::to_string(sql.max_calls);
  return words;
}

}  // namespace

PolicyOutline OutlineOf(const Policy& policy) {
  PolicyOutline outline;
  for (const PolicyRole& role : policy.roles) {
    outline["role " + role.name] = InWords(role);
    for (const auto& [name, view] : role.rights.views) outline["view " + name + " of " + role.name] = InWords(view);
    for (const auto& [name, query] : role.rights.queries)
      outline["query " + name + " of " + role.name] = InWords(query);
  }
  for (const auto& [certificate_and_role, user] : policy.users) {
    std::string& words = outline["user " + user.name];
    if (words.empty()) {
      words = "certificate " + certificate_and_role.first.substr(0, kShownDigits);
      if (user.expires != User().expires) words += ", until Unix time " + std::to_string(user.expires / 1000);
    }
    words += ", role " + user.role;
  }
  for (const PolicyApproval& approval : policy.approvals) {
    outline["agreement " + approval.agreement.id] = "of " + Join(NamesIn(approval.agreement.parties), ", ");
  }
  for (const auto& [certificate, name] : policy.staff) {
    outline[name] = "certificate " + certificate.substr(0, kShownDigits);
  }
  return outline;
}

PolicyOutline Changes(const PolicyOutline& before, const PolicyOutline& now) {
  PolicyOutline changes;
  for (const auto& [subject, words] : now) {
    const auto earlier = before.find(subject);
    if (earlier == before.end() || earlier->second != words) changes[subject] = words;
  }
  for (const auto& earlier : before) {
    if (now.count(earlier.first) == 0) changes[earlier.first] = "";
  }
  return changes;
}

}  // namespace duckseal::custody
