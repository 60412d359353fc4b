// Plain files as a user could supply them. Whatever the encryptor accepts has to read back.

#include "core/parquet/encryptor.hpp"

#include "core/parquet/plain_view.hpp"
#include "fuzz/memory_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  const KeySet keys = fuzz::TestKeys();
  fuzz::MemoryFile plain(fuzz::Input(data, size));
  fuzz::MemoryFile encrypted;
  try {
    KeyWrapper wrapper;
    parquet::Encrypt(plain, encrypted, parquet::WriteKeys::Parse(size % 2 == 0 ? "k" : "k; k: a"), keys, wrapper, 1);
  } catch (const Error&) {
    return 0;
  }
  const parquet::Trailer trailer = parquet::ReadTrailer(encrypted);
  parquet::Footer footer(trailer, keys, {});
  const parquet::PlainView view(footer, true);
  std::string out(view.Size(), '\0');
  view.Read(encrypted, out.data(), out.size(), 0);
  return 0;
}
