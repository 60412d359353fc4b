#pragma once

// The end of a Parquet file: all that can be learned without a key. None of it is authenticated yet.

#include <optional>
#include <string>

#include "core/base/io.hpp"
#include "core/crypto/secret.hpp"
#include "core/parquet/thrift.hpp"

namespace duckseal::parquet {

enum class Protection {
  kNotParquet,
  kPlain,
  /// DuckDB's own `encryption_config`, which has no AAD.
  kDuckDb,
  kEncryptedFooter,
  kSignedFooter,
};

struct Algorithm {
  bool ctr_pages = false;
  std::optional<std::string> stored_prefix;
  bool supply_prefix = false;
  std::string file_id;

  const char* Name() const { return ctr_pages ? "AES_GCM_CTR_V1" : "AES_GCM_V1"; }
};

struct Trailer {
  Protection protection = Protection::kNotParquet;
  /// Where the data end.
  uint64_t offset = 0;
  Algorithm algorithm;
  /// The EncryptionAlgorithm as stored, for a rewrite that must not change it.
  thrift::Struct stored_algorithm;
  std::string key_metadata;
  /// FileMetaData, as a module if the footer is encrypted.
  std::string footer;
  /// The nonce and tag of a signed footer.
  std::string signature;

  bool IsStandardEncrypted() const {
    return protection == Protection::kEncryptedFooter || protection == Protection::kSignedFooter;
  }
};

/// The last bytes of a file. They hold the footer's tag, so they tell one encrypted file from any other.
std::string ReadTail(ByteSource& file);

Trailer ReadTrailer(ByteSource& file, Bytes tail);
inline Trailer ReadTrailer(ByteSource& file) { return ReadTrailer(file, ReadTail(file)); }

/// Everything from the end of the data to the end of the file.
std::string PlainTrailer(const thrift::Struct& metadata);
std::string SealedTrailer(Protection protection, const thrift::Struct& algorithm, Bytes file_aad, const Secret& key,
                          Bytes key_metadata, thrift::Struct metadata);

}  // namespace duckseal::parquet
