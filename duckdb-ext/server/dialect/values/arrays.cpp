#include "server/dialect/values/arrays.hpp"

#include "core/base/text.hpp"
#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {
namespace {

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

}  // namespace

std::optional<Elements> ParseArray(Bytes text) {
  text = Trim(text);
  if (!StartsWith(text, "{") || !EndsWith(text, "}")) return std::nullopt;
  Bytes rest = Trim(text.substr(1, text.size() - 2));
  Elements elements;
  if (rest.empty()) return elements;
  for (;; rest = Trim(rest.substr(1))) {
    if (StartsWith(rest, "\"")) {
      rest.remove_prefix(1);
      elements.emplace_back(TakeUntil(rest, "\""));
      if (rest.empty()) return std::nullopt;
      rest = Trim(rest.substr(1));
    } else {
      const std::string element(Trim(TakeUntil(rest, ",{}\"")));
      if (element.empty()) return std::nullopt;
      elements.push_back(IsNull(element) ? std::nullopt : std::optional(element));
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

void AppendElement(std::string& out, Bytes text) {
  if (text.empty() || IsNull(text) || text.find_first_of("{},\"\\ \t\n\r\v\f") != Bytes::npos) {
    AppendQuoted(out, text, '"');
  } else {
    out += text;
  }
}

}  // namespace duckseal::postgres
