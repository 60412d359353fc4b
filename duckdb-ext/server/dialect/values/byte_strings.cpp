#include "server/dialect/values/byte_strings.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::postgres {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

/// Blanks may stand before each group of `group` digits.
std::string WithoutBlanks(Bytes text, size_t group) {
  std::string digits;
  for (const char c : text) {
    if (!IsBlank(c) || digits.size() % group != 0) digits += c;
  }
  return digits;
}

std::string Revealed(const std::optional<Secret>& bytes, const std::string& format, Bytes text) {
  if (!bytes) throw SqlError("22023", "invalid " + format + " data: " + Quoted(text));
  return std::string(bytes->Reveal());
}

std::string Unescaped(Bytes text) {
  std::string bytes;
  for (Bytes rest = text; !rest.empty();) {
    const std::string octal(rest[0] == '\\' ? rest.substr(1, 3) : "");
    if (octal.size() == 3 && octal[0] < '4' && octal.find_first_not_of("01234567") == std::string::npos) {
      bytes += static_cast<char>(std::stoi(octal, nullptr, 8));
      rest.remove_prefix(4);
    } else if (rest[0] != '\\' || StartsWith(octal, "\\")) {
      bytes += rest[0];
      rest.remove_prefix(rest[0] == '\\' ? 2 : 1);
    } else {
      throw SqlError("22P02", "invalid input syntax for type bytea: " + Quoted(text));
    }
  }
  return bytes;
}

std::string Escaped(Bytes bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte == 0 || byte > 0x7F) {
      text += '\\';
      for (const unsigned shift : {6U, 3U, 0U}) text += static_cast<char>('0' + ((unsigned{byte} >> shift) & 7U));
    } else {
      text.append(byte == '\\' ? 2 : 1, static_cast<char>(byte));
    }
  }
  return text;
}

/// Each full line ends in a line break, even the last.
std::string Base64Lines(Bytes bytes) {
  constexpr size_t kBytesOfLine = 57;
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += kBytesOfLine) {
    text += Base64(bytes.substr(at, kBytesOfLine));
    if (at + kBytesOfLine <= bytes.size()) text += '\n';
  }
  return text;
}

[[noreturn]] void UnknownFormat(Bytes format) {
  throw SqlError("22023", "unrecognized encoding: " + Quoted(format) + ". Write 'hex', 'base64' or 'escape'");
}

}  // namespace

std::string ParseBytea(Bytes text) {
  return StartsWith(text, "\\x") ? DecodeBytes(text.substr(2), "hex") : Unescaped(text);
}

std::string EncodeBytes(Bytes bytes, Bytes format) {
  const std::string name = Lower(format);
  if (name == "hex") return Hex(bytes);
  if (name == "base64") return Base64Lines(bytes);
  if (name == "escape") return Escaped(bytes);
  UnknownFormat(format);
}

std::string DecodeBytes(Bytes text, Bytes format) {
  const std::string name = Lower(format);
  if (name == "hex") return Revealed(FromHex(WithoutBlanks(text, 2)), "hexadecimal", text);
  if (name == "base64") return Revealed(FromBase64(WithoutBlanks(text, 1)), name, text);
  if (name == "escape") return Unescaped(text);
  UnknownFormat(format);
}

void RequireUuidGroups(Bytes text) {
  constexpr size_t kDigitsOfGroup = 4;
  const Bytes groups = text.size() > 1 && text.front() == '{' ? text.substr(1, text.size() - 2) : text;
  for (const Bytes group : Split(groups, '-')) {
    if (!group.empty() && group.size() % kDigitsOfGroup == 0) continue;
    throw SqlError("22P02", "invalid input syntax for type uuid: " + Quoted(text));
  }
}

}  // namespace duckseal::postgres
