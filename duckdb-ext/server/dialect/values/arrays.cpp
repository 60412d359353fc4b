#include "server/dialect/values/arrays.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {
namespace {

constexpr Bytes kSpaces = " \t\n\r\v\f";

void AppendQuoted(std::string& out, Bytes text, char quote) {
  out += quote;
  for (const char c : text) {
    if (c == quote || c == '\\') out += '\\';
    out += c;
  }
  out += quote;
}

bool IsNull(Bytes text) { return text.size() == 4 && Lower(text) == "null"; }

/// Takes characters up to one of `ends` that no backslash escapes.
std::string TakeUntil(Bytes& rest, Bytes ends) {
  std::string text;
  while (!rest.empty() && ends.find(rest[0]) == Bytes::npos) {
    if (rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
    text += rest[0];
    rest.remove_prefix(1);
  }
  return text;
}

/// Takes an element without quotes, as it was written. The spaces after it are not part of it.
Bytes TakeUnquoted(Bytes& rest) {
  const Bytes start = rest;
  size_t size = 0;
  while (!rest.empty() && Bytes(",{}\"").find(rest[0]) == Bytes::npos) {
    const bool is_space = kSpaces.find(rest[0]) != Bytes::npos;
    if (rest == "\\") return "";
    rest.remove_prefix(rest[0] == '\\' ? 2 : 1);
    if (!is_space) size = start.size() - rest.size();
  }
  return start.substr(0, size);
}

Bytes AfterSpaces(Bytes text) { return text.substr(std::min(text.find_first_not_of(kSpaces), text.size())); }

}  // namespace

std::optional<Elements> ParseArray(Bytes text) {
  text = Trim(text);
  if (!StartsWith(text, "{") || !EndsWith(text, "}")) return std::nullopt;
  Bytes rest = AfterSpaces(text.substr(1, text.size() - 2));
  Elements elements;
  if (rest.empty()) return elements;
  for (;; rest = AfterSpaces(rest.substr(1))) {
    if (StartsWith(rest, "\"")) {
      rest.remove_prefix(1);
      elements.emplace_back(TakeUntil(rest, "\""));
      if (rest.empty()) return std::nullopt;
      rest = AfterSpaces(rest.substr(1));
    } else {
      Bytes written = TakeUnquoted(rest);
      if (written.empty()) return std::nullopt;
      elements.push_back(IsNull(written) ? std::nullopt : std::optional(TakeUntil(written, "")));
    }
    if (rest.empty()) return elements;
    if (rest[0] != ',') return std::nullopt;
  }
}

Elements ParseBinaryArray(Bytes bytes) {
  constexpr size_t kFlagsAndType = 8;
  constexpr size_t kSizeAndLowerBound = 8;
  BinaryReader reader(bytes);
  const auto dimensions = reader.Take<uint32_t>();
  if (dimensions > 1) throw SqlError("0A000", "an array may have only one dimension. Send JSON instead");
  reader.TakeBytes(kFlagsAndType + dimensions * kSizeAndLowerBound);
  Elements elements;
  while (!reader.AtEnd()) elements.push_back(reader.TakeValue());
  return elements;
}

std::string ListText(const Elements& elements) {
  std::string text = "[";
  for (const auto& element : elements) {
    if (text.size() > 1) text += ", ";
    if (element) {
      AppendQuoted(text, *element, '\'');
    } else {
      text += "NULL";
    }
  }
  return text + "]";
}

std::string ArrayText(const std::vector<std::optional<Bytes>>& elements) {
  std::string text = "{";
  for (const std::optional<Bytes>& element : elements) {
    if (text.size() > 1) text += ',';
    if (element) {
      AppendElement(text, *element);
    } else {
      text += "NULL";
    }
  }
  return text + "}";
}

std::string RowText(const std::vector<std::optional<Bytes>>& fields) {
  std::string text = "(";
  for (const std::optional<Bytes>& field : fields) {
    if (&field != &fields.front()) text += ',';
    if (!field) continue;
    const bool needs_quotes = field->empty() || field->find_first_of("(),\"\\ \t\n\r\v\f") != Bytes::npos;
    if (needs_quotes) text += '"';
    for (const char c : *field) text.append(c == '"' || c == '\\' ? 2 : 1, c);
    if (needs_quotes) text += '"';
  }
  return text + ")";
}

void AppendElement(std::string& out, Bytes text) {
  if (text.empty() || IsNull(text) || text.find_first_of("{},\"\\ \t\n\r\v\f") != Bytes::npos) {
    AppendQuoted(out, text, '"');
  } else {
    out += text;
  }
}

}  // namespace duckseal::postgres
