#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/keys/key_material.hpp"
#include "core/parquet/module.hpp"
#include "core/parquet/schema.hpp"
#include "core/parquet/trailer.hpp"

namespace duckseal::parquet {

/// In place of the key metadata of a column that a server's role is not granted.
struct Withheld {};

/// Key metadata that stands in for a file's own. A catalog keeps it, so that a dataset reads the same at every point of
/// a rotation.
struct FileKeys {
  std::string footer;
  /// By column ordinal.
  std::map<size_t, std::variant<std::string, Withheld>> columns;
};

struct FooterOptions {
  /// Empty if none was supplied.
  std::string aad_prefix;
  ExternalMaterial external_material;
  const FileKeys* file_keys = nullptr;
};

struct DataKey {
  KeyMaterial material;
  /// Null if the key is unavailable; `problem` then says why.
  SharedSecret secret;
  std::string problem;
};

/// One column of one row group.
struct Chunk {
  enum class Cover { kNone, kFooterKey, kColumnKey };

  ChunkPlace place;
  Cover cover = Cover::kNone;
  /// Null for a plaintext chunk.
  std::shared_ptr<const DataKey> key;
  /// The ColumnChunk as stored.
  thrift::Struct stored;
  /// Its ColumnMetaData, decrypted. Missing if the key is unavailable.
  std::optional<thrift::Struct> meta;
};

/// The authenticated footer of a standard encrypted file.
class Footer {
 public:
  /// Throws KeyUnavailable without the footer key. A missing column key only leaves that column without `meta`.
  Footer(const Trailer& trailer, const KeySet& keys, const FooterOptions& options);

  /// Calls `visit` with each RowGroup and its chunks, and returns FileMetaData with the row groups as it left them.
  /// It may remove chunks. Only one row group is held in parsed form at a time.
  thrift::Struct Rewrite(const std::function<void(thrift::Struct&, std::vector<Chunk>&)>& visit);

  /// A digest of the algorithm, the AAD and the footer without key metadata: what rotation leaves alone.
  std::string Identity() const;

  const Trailer& Stored() const { return trailer_; }
  const std::string& FileAad() const { return file_aad_; }
  const DataKey& Key() const { return *key_; }
  const std::vector<Leaf>& Leaves() const { return leaves_; }
  const thrift::Struct& Metadata() const { return metadata_; }

 private:
  Chunk OpenChunk(thrift::Struct stored, ChunkPlace place);
  std::shared_ptr<const DataKey> ColumnKey(const Chunk& chunk, Bytes key_metadata);
  std::optional<std::string> OpenColumnMetadata(const Chunk& chunk, const Secret& key) const;

  const Trailer& trailer_;
  const KeySet& keys_;
  const FileKeys* file_keys_;
  MaterialParser materials_;
  std::string file_aad_;
  std::shared_ptr<const DataKey> key_;
  thrift::Struct metadata_;
  std::vector<Leaf> leaves_;
  std::map<std::pair<uint16_t, std::string>, std::shared_ptr<const DataKey>> column_keys_;
};

/// The key metadata of a ColumnChunk that has a key of its own.
std::optional<std::string> ColumnKeyMetadata(const thrift::Struct& column_chunk);
void SetColumnKeyMetadata(thrift::Struct& column_chunk, Bytes key_metadata);

}  // namespace duckseal::parquet
