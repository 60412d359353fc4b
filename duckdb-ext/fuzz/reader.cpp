// Encrypted files as a host could forge them. This target is built so that every tag verifies, which takes the fuzzer
// past the cryptography, to the parsers that a writer with the key could reach.

#include "core/parquet/encryptor.hpp"
#include "core/parquet/plain_view.hpp"
#include "fuzz/memory_file.hpp"

// The linker sends the check of every tag here.
extern "C" int __wrap_EVP_CipherFinal_ex(void* /*context*/, unsigned char* /*out*/, int* size) {  // NOLINT
  *size = 0;
  return 1;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
// With the cipher turned into a copy as well, a mutation of the input is the same mutation of the metadata.
extern "C" int __wrap_EVP_CipherUpdate(void* /*context*/, unsigned char* out, int* written, const unsigned char* in,
                                       int size) {
  if (out != nullptr) std::memmove(out, in, size);
  *written = size;
  return 1;
}

extern "C" int __wrap_EVP_CIPHER_CTX_ctrl(void* /*context*/, int /*type*/, int /*size*/, void* /*tag*/) { return 1; }
// NOLINTEND(bugprone-reserved-identifier)

/// Seeds are plain files. This turns one into an encrypted file under the cipher above, and otherwise mutates as usual.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  fuzz::MemoryFile plain(fuzz::Input(data, size));
  fuzz::MemoryFile encrypted;
  try {
    KeyWrapper wrapper;
    parquet::Encrypt(plain, encrypted, parquet::WriteKeys::Parse(seed % 2 == 0 ? "k" : "k; k: a"), fuzz::TestKeys(),
                     wrapper, 1);
  } catch (const Error&) {
    return LLVMFuzzerMutate(data, size, room);
  }
  if (encrypted.Size() > room) return LLVMFuzzerMutate(data, size, room);
  encrypted.Read(reinterpret_cast<char*>(data), encrypted.Size(), 0);
  return encrypted.Size();
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  fuzz::MemoryFile file(fuzz::Input(data, size));
  try {
    const parquet::Trailer trailer = parquet::ReadTrailer(file);
    if (!trailer.IsStandardEncrypted()) return 0;
    const KeySet keys = fuzz::TestKeys();
    parquet::Footer footer(trailer, keys, {});
    footer.Identity();
    const parquet::PlainView view(footer, false, {parquet::StatisticsReview(), {}, {}, {}});
    for (const uint64_t step : {uint64_t{size}, uint64_t{size / 7 + 1}}) {
      std::string out(step, '\0');
      for (uint64_t offset = 0; offset < size; offset += step) {
        try {
          view.Read(file, out.data(), step, offset);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next range may be whole
        }
      }
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
