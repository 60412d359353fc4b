#include "core/crypto/encoding.hpp"

#include <openssl/evp.h>

#include <climits>

namespace duckseal {

std::string Hex(Bytes bytes) {
  constexpr Bytes kDigits = "0123456789abcdef";
  std::string out;
  for (const unsigned char byte : bytes) out += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  return out;
}

std::string Base64(Bytes bytes) {
  if (bytes.size() > INT_MAX / 2) throw Error("too much data to encode");
  std::string out((bytes.size() + 2) / 3 * 4 + 1, '\0');
  out.resize(EVP_EncodeBlock(Unsigned(out.data()), Unsigned(bytes.data()), static_cast<int>(bytes.size())));
  return out;
}

std::optional<Secret> FromHex(Bytes text) {
  if (text.size() % 2 != 0) return std::nullopt;
  Secret out(text.size() / 2);
  for (size_t i = 0; i < out.Size(); i++) {
    const int high = OPENSSL_hexchar2int(text[2 * i]);
    const int low = OPENSSL_hexchar2int(text[2 * i + 1]);
    if (high < 0 || low < 0) return std::nullopt;
    out.Data()[i] = static_cast<char>(high * 16 + low);
  }
  return out;
}

std::optional<Secret> FromBase64(Bytes text) {
  // OpenSSL reads "=" anywhere as zero bits and skips white space, which would give a key nobody wrote.
  const size_t digits = text.find_last_not_of('=') + 1;
  const size_t padding = text.size() - digits;
  const bool stray = text.substr(0, digits).find_first_of("=- \t\r\n") != Bytes::npos;
  if (text.size() % 4 != 0 || padding > 2 || stray || text.size() > INT_MAX) return std::nullopt;
  Secret padded(text.size() / 4 * 3);
  const int size = EVP_DecodeBlock(Unsigned(padded.Data()), Unsigned(text.data()), static_cast<int>(text.size()));
  if (size != static_cast<int>(padded.Size())) return std::nullopt;
  return Secret(padded.Reveal().substr(0, padded.Size() - padding));
}

}  // namespace duckseal
