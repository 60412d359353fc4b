#include "core/crypto/openssl.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <cstdlib>

#include "core/base/text.hpp"

namespace duckseal {
namespace {

constexpr uint64_t Bit(unsigned number) { return uint64_t{1} << number; }

constexpr uint64_t kAesNi = Bit(57);
/// AVX-512's F, DQ, BW and VL, then VAES and VPCLMULQDQ. OpenSSL's VAES code needs them all.
constexpr uint64_t kForVaes = Bit(16) | Bit(17) | Bit(30) | Bit(31) | Bit(41) | Bit(42);
constexpr uint64_t kFirstWithVaes = 0x30100000;

/// One of the words of CPUID bits that OpenSSL goes by.
uint64_t Capabilities(size_t word) {
  constexpr Bytes kLabel = "OPENSSL_ia32cap=";
  const Bytes info = OpenSSL_version(OPENSSL_CPU_INFO);
  const size_t at = info.find(kLabel);
  if (at == Bytes::npos) return 0;
  const auto words = Split(info.substr(at + kLabel.size()), ':');
  return word < words.size() ? std::strtoull(std::string(words[word]).c_str(), nullptr, 16) : 0;
}

}  // namespace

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

bool UsesAesInstructions() { return (Capabilities(0) & kAesNi) != 0; }

std::string GcmCodePath() {
  if (!UsesAesInstructions()) return "software";
  const bool has_vaes_code = OpenSSL_version_num() >= kFirstWithVaes;
  return has_vaes_code && (Capabilities(1) & kForVaes) == kForVaes ? "VAES" : "AES-NI";
}

}  // namespace duckseal
