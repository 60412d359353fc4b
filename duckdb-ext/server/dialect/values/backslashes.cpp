#include "server/dialect/values/backslashes.hpp"

#include "core/base/sql_error.hpp"

namespace duckseal::postgres {
namespace {

constexpr Bytes kControls = "\b\f\n\r\t\v";
constexpr Bytes kControlLetters = "bfnrtv";
constexpr const char* kHexDigits = "0123456789abcdefABCDEF";

/// Takes `\u00e9` or `\U0001f600`, and returns its size.
size_t AppendCharacter(std::string& out, Bytes escape) {
  const size_t size = escape[1] == 'u' ? 4 : 8;
  const Bytes digits = escape.substr(2, size);
  const bool is_hex = digits.size() == size && digits.find_first_not_of(kHexDigits) == Bytes::npos;
  const uint32_t code = is_hex ? std::stoul(std::string(digits), nullptr, 16) : 0;
  if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
    throw SqlError("22025", "invalid Unicode escape. Write \\uXXXX, or \\UXXXXXXXX beyond FFFF");
  }
  // UTF-8 has six bits in each byte that follows the first.
  const uint32_t following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((following == 0 ? 0 : 0xff80U >> following) | code >> (6 * following));
  for (uint32_t byte = following; byte-- > 0;) out += static_cast<char>(0x80U | (code >> (6 * byte) & 0x3fU));
  return size + 2;
}

}  // namespace

void AppendWithBackslashes(std::string& out, Bytes text, char delimiter) {
  for (const char c : text) {
    const size_t control = static_cast<unsigned char>(c) < ' ' ? kControls.find(c) : Bytes::npos;
    if (control != Bytes::npos || c == '\\' || c == delimiter) out += '\\';
    out += control == Bytes::npos ? c : kControlLetters[control];
  }
}

std::string WithoutBackslashes(Bytes escaped, bool has_unicode) {
  std::string text;
  for (size_t i = 0; i < escaped.size(); i++) {
    if (escaped[i] != '\\' || i + 1 == escaped.size()) {
      text += escaped[i];
      continue;
    }
    if (has_unicode && (escaped[i + 1] == 'u' || escaped[i + 1] == 'U')) {
      i += AppendCharacter(text, escaped.substr(i)) - 1;
      continue;
    }
    const bool is_hex = escaped[++i] == 'x';
    const Bytes next = is_hex ? escaped.substr(i + 1, 2) : escaped.substr(i, 3);
    const Bytes digits = next.substr(0, next.find_first_not_of(is_hex ? kHexDigits : "01234567"));
    if (digits.empty()) {
      const size_t control = kControlLetters.find(escaped[i]);
      text += control == Bytes::npos ? escaped[i] : kControls[control];
    } else {
      text += static_cast<char>(std::stoi(std::string(digits), nullptr, is_hex ? 16 : 8));
      i += is_hex ? digits.size() : digits.size() - 1;
    }
  }
  return text;
}

}  // namespace duckseal::postgres
