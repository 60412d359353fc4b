#pragma once

#include <memory>
#include <string>

#include "core/crypto/secret.hpp"

namespace duckseal {

/// Throws unless an OpenSSL call reported success.
void Check(long result, const char* action);  // NOLINT(google-runtime-int): OpenSSL's own result type

template <auto Free>
struct FreeWith {
  template <class T>
  void operator()(T* object) const {
    Free(object);
  }
};

template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

/// Comes before any other use of OpenSSL. Its configuration file belongs to the host, and can make it load a library.
void StartOpenSslWithoutConfiguration();

void FillRandom(char* out, size_t size);
std::string RandomBytes(size_t size);
Secret RandomKey(size_t size = 32);
std::string Sha256(Bytes bytes);

std::string OpenSslVersion();

// These two ask OpenSSL, not the CPU: `OPENSSL_ia32cap` can turn instructions off, and so can an enclave.
bool UsesAesInstructions();
/// The code that OpenSSL chooses for AES-GCM: "VAES", "AES-NI" or "software".
std::string GcmCodePath();

}  // namespace duckseal
