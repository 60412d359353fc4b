#include "core/parquet/trailer.hpp"

#include <algorithm>

#include "core/parquet/format.hpp"
#include "core/parquet/module.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

void SetAlgorithm(Trailer& trailer, Struct stored) {
  Algorithm& algorithm = trailer.algorithm;
  algorithm.ctr_pages = stored.Has(EncryptionAlgorithm::kAesGcmCtrV1);
  if (algorithm.ctr_pages == stored.Has(EncryptionAlgorithm::kAesGcmV1)) {
    throw Damaged("the encryption algorithm is neither AES_GCM_V1 nor AES_GCM_CTR_V1");
  }
  const Struct aes =
      stored.Child(algorithm.ctr_pages ? EncryptionAlgorithm::kAesGcmCtrV1 : EncryptionAlgorithm::kAesGcmV1);
  if (const Bytes prefix = aes.Binary(AesGcm::kAadPrefix, ""); !prefix.empty()) algorithm.stored_prefix = prefix;
  algorithm.supply_prefix = aes.Bool(AesGcm::kSupplyAadPrefix, false);
  algorithm.file_id = aes.Binary(AesGcm::kAadFileUnique, "");
  trailer.stored_algorithm = std::move(stored);
}

void ParseEncrypted(Trailer& trailer) {
  size_t used = 0;
  const Struct crypto = Struct::Parse(trailer.footer, &used);
  SetAlgorithm(trailer, crypto.Child(FileCryptoMetaData::kEncryptionAlgorithm));
  trailer.key_metadata = crypto.Binary(FileCryptoMetaData::kKeyMetadata, "");
  trailer.footer.erase(0, used);
  if (!IsModule(trailer.footer)) throw Damaged("the encrypted footer has the wrong length");
  const bool has_no_aad = trailer.algorithm.file_id.empty() && !trailer.algorithm.stored_prefix;
  trailer.protection = has_no_aad && trailer.key_metadata.empty() ? Protection::kDuckDb : Protection::kEncryptedFooter;
}

/// A flipped bit can hide a signed footer's algorithm, but not what it says of each encrypted column.
bool ShowsEncryption(const Struct& metadata) {
  if (metadata.Has(FileMetaData::kFooterSigningKeyMetadata) || !metadata.Has(FileMetaData::kRowGroups)) return true;
  for (const Struct& group : metadata.Children(FileMetaData::kRowGroups, kLargestOrdinal)) {
    for (const Struct& chunk : group.Children(RowGroup::kColumns, kLargestOrdinal)) {
      if (chunk.Has(ColumnChunk::kCryptoMetadata) || chunk.Has(ColumnChunk::kEncryptedColumnMetadata)) return true;
    }
  }
  return false;
}

void ParseReadable(Trailer& trailer) {
  size_t used = 0;
  const Struct metadata = Struct::Parse(trailer.footer, &used);
  const size_t left = trailer.footer.size() - used;
  trailer.protection = Protection::kPlain;
  // A footer ends with Thrift's stop byte, which is zero. Other bytes may be a signature, or what is left of an
  // earlier, longer footer, which fastparquet overwrites in place.
  const bool ends_cleanly = trailer.footer.find_first_not_of('\0', used - 1) == std::string::npos;
  if (!metadata.Has(FileMetaData::kEncryptionAlgorithm) && (ends_cleanly || !ShowsEncryption(metadata))) return;
  if (left != Gcm::kOverhead) throw Damaged("the footer is followed by bytes that are not a signature");
  trailer.protection = Protection::kSignedFooter;
  SetAlgorithm(trailer, metadata.Child(FileMetaData::kEncryptionAlgorithm));
  trailer.key_metadata = metadata.Binary(FileMetaData::kFooterSigningKeyMetadata, "");
  trailer.signature = trailer.footer.substr(used);
  trailer.footer.resize(used);
}

std::string Finish(std::string footer, Bytes magic) {
  if (footer.size() > kLargestFooter)
    throw Error("the footer would exceed 256 MiB; write larger row groups or more files");
  Append(footer, static_cast<uint32_t>(footer.size()));
  return footer.append(magic);
}

}  // namespace

std::string ReadTail(ByteSource& file) {
  const uint64_t size = std::min<uint64_t>(file.Size(), kTagSize + kTailSize);
  return file.ReadString(size, file.Size() - size);
}

Trailer ReadTrailer(ByteSource& file, Bytes tail) {
  Trailer trailer;
  const uint64_t size = file.Size();
  if (tail.size() < kPlainMagic.size() + kTailSize) return trailer;
  const Bytes magic = tail.substr(tail.size() - kPlainMagic.size());
  if (magic != kPlainMagic && magic != kEncryptedMagic) return trailer;
  const uint64_t length = Load<uint32_t>(tail, tail.size() - kTailSize);
  if (length > size - kTailSize - magic.size()) throw Damaged("the footer is longer than the file");
  if (length > kLargestFooter) throw Damaged("the footer is larger than the limit of 256 MiB");
  trailer.offset = size - kTailSize - length;
  trailer.footer = file.ReadString(length, trailer.offset);
  (magic == kEncryptedMagic ? ParseEncrypted : ParseReadable)(trailer);
  return trailer;
}

std::string PlainTrailer(const Struct& metadata) { return Finish(metadata.Serialize(), kPlainMagic); }

std::string SealedTrailer(Protection protection, const Struct& algorithm, Bytes file_aad, const Secret& key,
                          Bytes key_metadata, Struct metadata) {
  Gcm gcm(key);
  if (protection == Protection::kSignedFooter) {
    const std::string footer = metadata.SetBinary(FileMetaData::kFooterSigningKeyMetadata, key_metadata).Serialize();
    const std::string nonce = RandomBytes(kNonceSize);
    return Finish(footer + nonce + gcm.Tag(nonce, footer, FooterAad(file_aad)), kPlainMagic);
  }
  std::string footer = Struct()
                           .SetChild(FileCryptoMetaData::kEncryptionAlgorithm, algorithm)
                           .SetBinary(FileCryptoMetaData::kKeyMetadata, key_metadata)
                           .Serialize();
  AppendModule(footer, gcm, metadata.Serialize(), FooterAad(file_aad));
  return Finish(std::move(footer), kEncryptedMagic);
}

}  // namespace duckseal::parquet
