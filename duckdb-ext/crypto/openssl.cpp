#include "crypto/openssl.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <cstdlib>

namespace duckseal {

void Check(long result, const char* action) {
  if (result > 0) return;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  throw Error(std::string("OpenSSL could not ") + action + (reason != nullptr ? std::string(": ") + reason : ""));
}

void StartOpenSslWithoutConfiguration() { Check(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr), "start"); }

void FillRandom(char* out, size_t size) { Check(RAND_bytes_ex(nullptr, Unsigned(out), size, 0), "make random bytes"); }

std::string RandomBytes(size_t size) {
  std::string out(size, '\0');
  FillRandom(out.data(), size);
  return out;
}

Secret RandomKey(size_t size) {
  Secret key(size);
  Check(RAND_priv_bytes_ex(nullptr, Unsigned(key.Data()), size, 0), "make a key");
  return key;
}

std::string Sha256(Bytes bytes) {
  std::string out(32, '\0');
  Check(EVP_Digest(bytes.data(), bytes.size(), Unsigned(out.data()), nullptr, EVP_sha256(), nullptr), "hash");
  return out;
}

std::string OpenSslVersion() { return OpenSSL_version(OPENSSL_VERSION_STRING); }

bool UsesAesInstructions() {
  constexpr Bytes kLabel = "OPENSSL_ia32cap=";
  constexpr unsigned kAesNiBit = 57;
  const Bytes info = OpenSSL_version(OPENSSL_CPU_INFO);
  const size_t at = info.find(kLabel);
  return at != Bytes::npos && (std::strtoull(info.data() + at + kLabel.size(), nullptr, 16) >> kAesNiBit & 1U) != 0;
}

}  // namespace duckseal
