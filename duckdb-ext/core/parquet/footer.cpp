#include "core/parquet/footer.hpp"

#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"
#include "core/parquet/format.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

constexpr size_t kMostPerFile = kLargestOrdinal + 1;

std::string ChoosePrefix(const Algorithm& algorithm, const std::string& supplied) {
  if (algorithm.stored_prefix) {
    if (supplied.empty() || supplied == *algorithm.stored_prefix) return *algorithm.stored_prefix;
    throw Error("its AAD prefix is " + Quoted(*algorithm.stored_prefix) + ", but " + Quoted(supplied) +
                " was supplied. Check that this is the right file, or RESET duckseal_aad_prefix");
  }
  if (algorithm.supply_prefix && supplied.empty()) {
    throw Error(
        "it needs an AAD prefix that it does not store. Supply it with SET duckseal_aad_prefix = '...' "
        "or --aad-prefix");
  }
  if (!algorithm.supply_prefix && !supplied.empty()) {
    throw Error("it has no AAD prefix, but " + Quoted(supplied) +
                " was supplied. Check that this is the right file, or RESET duckseal_aad_prefix");
  }
  return supplied;
}

std::optional<std::string> OpenFooter(const Trailer& trailer, const Secret& key, Bytes aad) {
  Gcm gcm(key);
  if (trailer.protection == Protection::kEncryptedFooter) return OpenModule(gcm, trailer.footer, aad);
  const std::string tag = gcm.Tag(Slice(trailer.signature, 0, kNonceSize), trailer.footer, aad);
  if (CRYPTO_memcmp(tag.data(), Slice(trailer.signature, kNonceSize, kTagSize).data(), kTagSize) != 0) return {};
  return trailer.footer;
}

}  // namespace

std::optional<std::string> ColumnKeyMetadata(const Struct& column_chunk) {
  if (!column_chunk.Has(ColumnChunk::kCryptoMetadata)) return std::nullopt;
  const Struct crypto = column_chunk.Child(ColumnChunk::kCryptoMetadata);
  if (crypto.Has(ColumnCryptoMetaData::kWithFooterKey)) return std::nullopt;
  return std::string(
      crypto.Child(ColumnCryptoMetaData::kWithColumnKey).Binary(EncryptionWithColumnKey::kKeyMetadata, ""));
}

void SetColumnKeyMetadata(Struct& column_chunk, Bytes key_metadata) {
  Struct crypto = column_chunk.Child(ColumnChunk::kCryptoMetadata);
  Struct with_key = crypto.Child(ColumnCryptoMetaData::kWithColumnKey);
  with_key.SetBinary(EncryptionWithColumnKey::kKeyMetadata, key_metadata);
  column_chunk.SetChild(ColumnChunk::kCryptoMetadata, crypto.SetChild(ColumnCryptoMetaData::kWithColumnKey, with_key));
}

Footer::Footer(const Trailer& trailer, const KeySet& keys, const FooterOptions& options)
    : trailer_(trailer),
      keys_(keys),
      file_keys_(options.file_keys),
      materials_(options.external_material),
      file_aad_(ChoosePrefix(trailer.algorithm, options.aad_prefix) + trailer.algorithm.file_id) {
  DataKey key{materials_.Parse(file_keys_ != nullptr ? file_keys_->footer : trailer.key_metadata), nullptr, {}};
  std::optional<std::string> plain;
  try {
    key.secret = FindDataKey(keys, key.material, [&](const Secret& candidate) {
      plain = OpenFooter(trailer, candidate, FooterAad(file_aad_));
      return plain.has_value();
    });
  } catch (const KeyUnavailable& error) {
    if (!trailer.algorithm.supply_prefix) throw;
    throw KeyUnavailable(std::string(error.what()) + ". A wrong AAD prefix has the same effect");
  }
  key_ = std::make_shared<const DataKey>(std::move(key));
  metadata_ = Struct::Parse(*plain);
  leaves_ = LeavesOf(metadata_);
}

std::optional<std::string> Footer::OpenColumnMetadata(const Chunk& chunk, const Secret& key) const {
  Gcm gcm(key);
  return OpenModule(gcm, chunk.stored.Binary(ColumnChunk::kEncryptedColumnMetadata),
                    chunk.place.Aad(file_aad_, ModuleType::kColumnMetaData));
}

std::shared_ptr<const DataKey> Footer::ColumnKey(const Chunk& chunk, Bytes key_metadata) {
  if (file_keys_ != nullptr) {
    const auto listed = file_keys_->columns.find(chunk.place.column);
    if (listed == file_keys_->columns.end()) throw Damaged("a column has a key that the catalog does not list");
    if (std::holds_alternative<Withheld>(listed->second)) {
      return std::make_shared<const DataKey>(DataKey{{}, nullptr, "your role lacks its key. Ask the data owner"});
    }
    key_metadata = std::get<std::string>(listed->second);
  }
  auto& known = column_keys_[{chunk.place.column, std::string(key_metadata)}];
  if (known) return known;
  DataKey key{materials_.Parse(key_metadata), nullptr, {}};
  try {
    key.secret = FindDataKey(keys_, key.material,
                             [&](const Secret& candidate) { return OpenColumnMetadata(chunk, candidate).has_value(); });
  } catch (const KeyUnavailable& error) {
    key.problem = error.what();
  }
  return known = std::make_shared<const DataKey>(std::move(key));
}

Chunk Footer::OpenChunk(Struct stored, ChunkPlace place) {
  Chunk chunk{place, Chunk::Cover::kNone, nullptr, std::move(stored), std::nullopt};
  if (const auto key_metadata = ColumnKeyMetadata(chunk.stored)) {
    chunk.cover = Chunk::Cover::kColumnKey;
    chunk.key = ColumnKey(chunk, *key_metadata);
    if (!chunk.key->secret) return chunk;
  } else if (chunk.stored.Has(ColumnChunk::kCryptoMetadata)) {
    chunk.cover = Chunk::Cover::kFooterKey;
    chunk.key = key_;
  }
  if (chunk.key && chunk.stored.Has(ColumnChunk::kEncryptedColumnMetadata)) {
    const auto plain = OpenColumnMetadata(chunk, *chunk.key->secret);
    if (!plain)
      throw Damaged("the metadata of column " + Quoted(leaves_[place.column].Name()) + " fails authentication");
    chunk.meta = Struct::Parse(*plain);
  } else {
    chunk.meta = chunk.stored.Child(ColumnChunk::kMetaData);
  }
  return chunk;
}

Struct Footer::Rewrite(const std::function<void(Struct&, std::vector<Chunk>&)>& visit) {
  std::vector<Struct> groups = metadata_.Children(FileMetaData::kRowGroups, kMostPerFile);
  for (size_t index = 0; index < groups.size(); index++) {
    Struct& group = groups[index];
    const auto ordinal = static_cast<uint16_t>(group.Integer(RowGroup::kOrdinal, static_cast<int64_t>(index)));
    std::vector<Struct> columns = group.Children(RowGroup::kColumns, kMostPerFile);
    if (columns.size() != leaves_.size()) throw Damaged("a row group does not match the schema");
    std::vector<Chunk> chunks;
    chunks.reserve(columns.size());
    for (Struct& column : columns) {
      chunks.push_back(OpenChunk(std::move(column), {ordinal, static_cast<uint16_t>(chunks.size())}));
    }
    visit(group, chunks);
    columns.clear();
    for (Chunk& chunk : chunks) columns.push_back(std::move(chunk.stored));
    group.SetChildren(RowGroup::kColumns, columns);
  }
  Struct metadata = metadata_;
  metadata.SetChildren(FileMetaData::kRowGroups, groups);
  return metadata;
}

std::string Footer::Identity() const {
  std::vector<Struct> groups = metadata_.Children(FileMetaData::kRowGroups, kMostPerFile);
  for (Struct& group : groups) {
    std::vector<Struct> columns = group.Children(RowGroup::kColumns, kMostPerFile);
    for (Struct& column : columns) {
      if (ColumnKeyMetadata(column)) SetColumnKeyMetadata(column, "");
    }
    group.SetChildren(RowGroup::kColumns, columns);
  }
  Struct metadata = metadata_;
  metadata.SetChildren(FileMetaData::kRowGroups, groups).Erase(FileMetaData::kFooterSigningKeyMetadata);
  const std::string& file_id = trailer_.algorithm.file_id;
  const Bytes prefix = Bytes(file_aad_).substr(0, file_aad_.size() - file_id.size());
  Struct parts;
  parts.SetBinary(1, trailer_.algorithm.Name()).SetBinary(2, prefix).SetBinary(3, file_id).SetChild(4, metadata);
  return Hex(Sha256(parts.Serialize()));
}

}  // namespace duckseal::parquet
