// Functions of bytea, and those between it and text.

#include <openssl/evp.h>

#include <algorithm>
#include <bitset>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "core/crypto/openssl.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/byte_strings.hpp"
#include "server/dialect/values/strings.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::functions {
namespace {

using strings::Unit;
using Bytea = const ByteaValue&;
using ByteSet = std::bitset<256>;

constexpr int64_t kBitsOfByte = 8;

ByteaValue Trimmed(Bytes bytes, Bytes unwanted, bool at_start, bool at_end) {
  ByteSet is_unwanted;
  for (const unsigned char byte : unwanted) is_unwanted.set(byte);
  while (at_start && !bytes.empty() && is_unwanted[static_cast<unsigned char>(bytes.front())]) bytes.remove_prefix(1);
  while (at_end && !bytes.empty() && is_unwanted[static_cast<unsigned char>(bytes.back())]) bytes.remove_suffix(1);
  return {std::string(bytes)};
}

void AddParts(Meanings& meanings) {
  meanings.Sql("||(bytea, bytea)", "$1 || $2");
  for (const std::string name : {"length", "octet_length"}) {
    meanings.Sql(name + "(bytea)", "CAST(octet_length($1) AS INTEGER)");
  }
  meanings.Sql("bit_length(bytea)", "CAST(octet_length($1) * 8 AS INTEGER)");
  meanings.Native("substr", [](Bytea whole, int32_t start) {
    return ByteaValue{std::string(strings::Substring(Unit::kByte, whole.bytes, start, {}))};
  });
  meanings.Native("substr", [](Bytea whole, int32_t start, int32_t count) {
    return ByteaValue{std::string(strings::Substring(Unit::kByte, whole.bytes, start, count))};
  });
  meanings.Sql("substring(bytea, int4)", "pg.substr($1, $2)");
  meanings.Sql("substring(bytea, int4, int4)", "pg.substr($1, $2, $3)");
  meanings.Native("overlay", [](Bytea whole, Bytea part, int32_t start) {
    return ByteaValue{strings::Overlay(Unit::kByte, whole.bytes, part.bytes, start, {})};
  });
  meanings.Native("overlay", [](Bytea whole, Bytea part, int32_t start, int32_t count) {
    return ByteaValue{strings::Overlay(Unit::kByte, whole.bytes, part.bytes, start, count)};
  });
  meanings.Native("position", [](Bytea whole, Bytea part) {
    return static_cast<int32_t>(strings::Find(whole.bytes, part.bytes) + 1);
  });
  for (const std::string name : {"btrim", "ltrim", "rtrim"}) {
    meanings.Native(name, [at_start = name != "rtrim", at_end = name != "ltrim"](Bytea whole, Bytea unwanted) {
      return Trimmed(whole.bytes, unwanted.bytes, at_start, at_end);
    });
  }
}

/// The byte that has the part of that index, if each byte has `parts`.
size_t ByteWith(Bytea value, int64_t index, int64_t parts) {
  const int64_t count = static_cast<int64_t>(value.bytes.size()) * parts;
  if (index >= 0 && index < count) return index / parts;
  throw SqlError("2202E", "index " + std::to_string(index) + " out of valid range, 0.." + std::to_string(count - 1));
}

void AddBytesAndBits(Meanings& meanings) {
  using Bits = std::bitset<kBitsOfByte>;
  meanings.Native("bit_count", [](Bytea value) {
    int64_t count = 0;
    for (const unsigned char byte : value.bytes) count += static_cast<int64_t>(Bits(byte).count());
    return count;
  });
  meanings.Native("get_byte", [](Bytea value, int32_t index) -> int32_t {
    return static_cast<unsigned char>(value.bytes[ByteWith(value, index, 1)]);
  });
  meanings.Native("set_byte", [](ByteaValue value, int32_t index, int32_t byte) {
    value.bytes[ByteWith(value, index, 1)] = static_cast<char>(byte);
    return value;
  });
  meanings.Native("get_bit", [](Bytea value, int64_t index) -> int32_t {
    const Bits bits(value.bytes[ByteWith(value, index, kBitsOfByte)]);
    return bits[index % kBitsOfByte] ? 1 : 0;
  });
  meanings.Native("set_bit", [](ByteaValue value, int64_t index, int32_t bit) {
    char& byte = value.bytes[ByteWith(value, index, kBitsOfByte)];
    if (bit != 0 && bit != 1) throw SqlError("22023", "new bit must be 0 or 1");
    byte = static_cast<char>(Bits(byte).set(index % kBitsOfByte, bit == 1).to_ulong());
    return value;
  });
}

/// The only other one is UTF-8.
bool IsLatin1(Bytes encoding) {
  std::string name = Lower(encoding);
  name.erase(std::remove_if(name.begin(), name.end(), [](char c) { return c == '-' || c == '_'; }), name.end());
  if (name == "utf8" || name == "unicode" || name == "sqlascii") return false;
  if (name == "latin1" || name == "iso88591") return true;
  throw SqlError("0A000", "the encoding " + Quoted(encoding) + " is not supported. Write 'UTF8' or 'LATIN1'");
}

std::string ConvertedFrom(Bytea value, Bytes encoding) {
  const bool is_latin1 = IsLatin1(encoding);
  std::string text;
  for (Bytes rest = value.bytes; !rest.empty();) {
    const char32_t character = is_latin1 ? static_cast<unsigned char>(rest[0]) : unicode::TakeCharacter(rest);
    if (is_latin1) rest.remove_prefix(1);
    if (character == 0) throw SqlError("22021", "invalid byte sequence for encoding " + Quoted(encoding) + ": 0x00");
    unicode::AppendCharacter(text, character);
  }
  return text;
}

ByteaValue ConvertedTo(Bytes text, Bytes encoding) {
  if (!IsLatin1(encoding)) return {std::string(text)};
  ByteaValue value;
  while (!text.empty()) {
    const char32_t character = unicode::TakeCharacter(text);
    if (character > UINT8_MAX) throw SqlError("22P05", "a character has no equivalent in encoding \"LATIN1\"");
    value.bytes += static_cast<char>(character);
  }
  return value;
}

void AddEncodings(Meanings& meanings) {
  meanings.Native("encode", [](Bytea value, Bytes format) { return EncodeBytes(value.bytes, format); });
  meanings.Native("decode", [](Bytes text, Bytes format) { return ByteaValue{DecodeBytes(text, format)}; });
  meanings.Native("convert_from", ConvertedFrom);
  meanings.Native("convert_to", ConvertedTo);
  meanings.Sql("convert(bytea, text, text)", "pg.convert_to(pg.convert_from($1, $2), $3)");
  meanings.Sql("length(bytea, text)", "pg.length(pg.convert_from($1, $2))");
}

void AddDigests(Meanings& meanings) {
  meanings.Sql("md5(text)", "md5($1)");
  meanings.Sql("md5(bytea)", "md5($1)");
  for (const auto& [name, algorithm] : {std::pair{"sha224", &EVP_sha224}, std::pair{"sha256", &EVP_sha256},
                                        std::pair{"sha384", &EVP_sha384}, std::pair{"sha512", &EVP_sha512}}) {
    meanings.Native(name, [algorithm = algorithm](Bytea value) {
      std::string digest(EVP_MAX_MD_SIZE, '\0');
      unsigned size = 0;
      Check(EVP_Digest(value.bytes.data(), value.bytes.size(), Unsigned(digest.data()), &size, algorithm(), nullptr),
            "hashing");
      return ByteaValue{digest.substr(0, size)};
    });
  }
}

}  // namespace

void AddBytea(Meanings& meanings) {
  AddParts(meanings);
  AddBytesAndBits(meanings);
  AddEncodings(meanings);
  AddDigests(meanings);
}

}  // namespace duckseal::postgres::functions
