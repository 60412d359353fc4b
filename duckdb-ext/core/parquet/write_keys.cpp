#include "core/parquet/write_keys.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace duckseal::parquet {
namespace {

[[noreturn]] void Malformed() {
  throw Error(
      "duckseal_write_keys takes key ids, as in 'footer_key' or 'footer_key; pii: email, phone; finance: salary'");
}

/// Splits at each separator that is outside double quotes.
std::vector<std::string_view> SplitOutsideQuotes(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); i++) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted || text[i] != separator) continue;
    parts.push_back(Trim(text.substr(start, i - start)));
    start = i + 1;
  }
  if (quoted) Malformed();
  parts.push_back(Trim(text.substr(start)));
  return parts;
}

std::string Unquote(std::string_view text) {
  if (text.empty()) Malformed();
  if (text.size() < 3 || text.front() != '"' || text.back() != '"') return std::string(text);
  std::string name;
  for (size_t i = 1; i + 1 < text.size(); i += text[i] == '"' ? 2 : 1) name += text[i];
  return name;
}

/// DuckDB ignores letter case in column names, so this does too.
bool Covers(const std::string& name, const Leaf& leaf) {
  std::string prefix;
  for (const std::string& part : leaf.path) {
    prefix += Lower(part);
    if (prefix == Lower(name)) return true;
    prefix += '.';
  }
  return false;
}

}  // namespace

WriteKeys WriteKeys::Parse(std::string_view text) {
  WriteKeys keys;
  for (const std::string_view entry : SplitOutsideQuotes(text, ';')) {
    if (entry.empty()) continue;
    const auto parts = SplitOutsideQuotes(entry, ':');
    if (parts.size() != (keys.footer.empty() ? 1U : 2U)) Malformed();
    if (keys.footer.empty()) {
      keys.footer = Unquote(entry);
      continue;
    }
    for (const auto column : SplitOutsideQuotes(parts[1], ','))
      keys.columns.push_back({Unquote(column), Unquote(parts[0])});
  }
  if (keys.footer.empty()) Malformed();
  return keys;
}

std::vector<std::string> WriteKeys::Assign(const std::vector<Leaf>& leaves) const {
  std::vector<std::string> ids(leaves.size());
  for (const Column& column : columns) {
    bool found = false;
    for (size_t i = 0; i < leaves.size(); i++) {
      if (!Covers(column.name, leaves[i])) continue;
      if (!ids[i].empty() && ids[i] != column.key_id) {
        throw Error("column " + Quoted(leaves[i].Name()) + " is given two keys; keep one");
      }
      ids[i] = column.key_id;
      found = true;
    }
    if (found) continue;
    std::vector<std::string> names(leaves.size());
    std::transform(leaves.begin(), leaves.end(), names.begin(), [](const Leaf& leaf) { return leaf.Name(); });
    throw Error("key " + Quoted(column.key_id) + " is for column " + Quoted(column.name) +
                ", which does not exist. The columns are " + Quoted(Join(names, ", ")));
  }
  return ids;
}

}  // namespace duckseal::parquet
