#include "server/dialect/values/strings.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/sql_error.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::strings {
namespace {

constexpr char32_t kLastOfAscii = 0x7F;

size_t SizeOfFirst(Unit unit, Bytes whole, int64_t count) {
  const auto wanted = static_cast<size_t>(std::max<int64_t>(count, 0));
  return unit == Unit::kByte ? std::min(wanted, whole.size()) : unicode::SizeOfFirst(whole, wanted);
}

/// Calls `visit` with each field in turn, for as long as that returns true. An empty separator is found nowhere.
template <class Visit>
void ForEachField(Bytes text, Bytes separator, const Visit& visit) {
  for (;;) {
    const size_t end = separator.empty() ? Bytes::npos : Find(text, separator);
    if (!visit(text.substr(0, end)) || end == Bytes::npos) return;
    text.remove_prefix(end + separator.size());
  }
}

}  // namespace

void RequireRoomFor(size_t bytes) {
  constexpr size_t kLongest = size_t{256} << 20U;
  if (bytes > kLongest) throw SqlError("54000", "the result would be too long: the server's limit is 256 MiB");
}

Bytes Substring(Unit unit, Bytes whole, int32_t start, std::optional<int32_t> count) {
  if (count && *count < 0) throw SqlError("22011", "negative substring length not allowed");
  if (count) whole = whole.substr(0, SizeOfFirst(unit, whole, int64_t{start} + *count - 1));
  return whole.substr(SizeOfFirst(unit, whole, int64_t{start} - 1));
}

std::string Overlay(Unit unit, Bytes whole, Bytes part, int32_t start, std::optional<int32_t> count) {
  if (start < 1) throw SqlError("22011", "negative substring length not allowed");
  const auto length = static_cast<int64_t>(unit == Unit::kByte ? part.size() : unicode::Length(part));
  const int64_t end = start + (count ? int64_t{*count} : length);
  if (end > INT32_MAX) throw SqlError("22003", "integer out of range");
  return std::string(Substring(unit, whole, 1, start - 1))
      .append(part)
      .append(Substring(unit, whole, static_cast<int32_t>(end), std::nullopt));
}

size_t Find(Bytes whole, Bytes part) {
  if (part.empty()) return 0;
  const void* found = whole.empty() ? nullptr : memmem(whole.data(), whole.size(), part.data(), part.size());
  return found == nullptr ? Bytes::npos : static_cast<const char*>(found) - whole.data();
}

std::string Padded(Bytes text, int32_t length, Bytes fill, bool is_at_left) {
  text = text.substr(0, SizeOfFirst(Unit::kCharacter, text, length));
  if (fill.empty() || length < 1) return std::string(text);
  const size_t missing = length - unicode::Length(text);
  const size_t fill_length = unicode::Length(fill);
  const size_t size = missing / fill_length * fill.size() + unicode::SizeOfFirst(fill, missing % fill_length);
  RequireRoomFor(size);
  std::string padded(is_at_left ? "" : text);
  padded.reserve(text.size() + size);
  for (size_t added = 0; added < size; added += fill.size()) padded += fill.substr(0, size - added);
  if (is_at_left) padded += text;
  return padded;
}

Bytes WithoutPadding(Bytes text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

std::string Reversed(Bytes text) {
  std::string reversed(text.size(), ' ');
  while (!text.empty()) {
    const size_t size = unicode::SizeOfFirst(text, 1);
    text.copy(&reversed[text.size() - size], size);
    text.remove_prefix(size);
  }
  return reversed;
}

std::string Capitals(Bytes text) {
  std::string capitals;
  capitals.reserve(text.size());
  while (!text.empty()) {
    const char first = text[0];
    if (static_cast<unsigned char>(first) > kLastOfAscii) {
      unicode::AppendCharacter(capitals, unicode::ToUpper(unicode::TakeCharacter(text)));
    } else {
      capitals += first >= 'a' && first <= 'z' ? static_cast<char>(first - 'a' + 'A') : first;
      text.remove_prefix(1);
    }
  }
  return capitals;
}

std::string WithInitialCapitals(Bytes text, bool is_ascii_only) {
  std::string result;
  for (bool is_in_word = false; !text.empty();) {
    char32_t character = unicode::TakeCharacter(text);
    const bool is_known = !is_ascii_only || character <= kLastOfAscii;
    if (is_known) character = is_in_word ? unicode::ToLower(character) : unicode::ToUpper(character);
    is_in_word = is_known && unicode::IsAlnum(character);
    unicode::AppendCharacter(result, character);
  }
  return result;
}

Bytes Field(Bytes text, Bytes separator, int32_t number) {
  if (number == 0) throw SqlError("22023", "field position must not be zero");
  int64_t left = number;
  if (number < 0) {
    left++;
    ForEachField(text, separator, [&](Bytes /*field*/) {
      left++;
      return true;
    });
  }
  Bytes found = "";
  ForEachField(text, separator, [&](Bytes field) {
    if (--left == 0) found = field;
    return left > 0;
  });
  return found;
}

Elements Fields(Bytes text, std::optional<Bytes> separator, std::optional<Bytes> null_text) {
  Elements fields;
  const auto add = [&](Bytes field) {
    NoteWork(1);
    fields.push_back(field == null_text ? std::nullopt : std::optional<std::string>(field));
    return true;
  };
  if (separator && !text.empty()) ForEachField(text, *separator, add);
  while (!separator && !text.empty()) {
    const size_t size = unicode::SizeOfFirst(text, 1);
    add(text.substr(0, size));
    text.remove_prefix(size);
  }
  return fields;
}

std::string Joined(const std::vector<std::optional<Bytes>>& fields, Bytes separator, std::optional<Bytes> null_text) {
  std::string text;
  Bytes before;
  for (const std::optional<Bytes>& field : fields) {
    const std::optional<Bytes> shown = field ? field : null_text;
    if (!shown) continue;
    RequireRoomFor(text.size() + before.size() + shown->size());
    text.append(before).append(*shown);
    before = separator;
  }
  return text;
}

}  // namespace duckseal::postgres::strings
