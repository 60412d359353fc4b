#include <algorithm>

#include "binding/binding_state.hpp"
#include "core/base/text.hpp"
#include "core/crypto/encoding.hpp"

namespace duckseal::binding {
namespace {

using parquet::Chunk;
using parquet::Protection;
using thrift::Struct;

const char* NameOf(Protection protection) {
  constexpr std::array<const char*, 5> kNames = {"not_parquet", "plain", "duckdb", "encrypted_footer", "signed_footer"};
  return kNames.at(static_cast<size_t>(protection));
}

/// Readers go by the row groups, and some writers leave the file's own count wrong.
uint64_t CountRows(const Struct& metadata) {
  uint64_t rows = 0;
  for (const Struct& group : metadata.Children(parquet::FileMetaData::kRowGroups, parquet::kLargestFooter)) {
    rows += group.Size(parquet::RowGroup::kNumRows);
  }
  return rows;
}

/// What a footer says of its columns. A signed footer can be read this far without any key.
Json DescribeColumns(const Struct& metadata, MaterialParser& materials) {
  const auto groups = metadata.Children(parquet::FileMetaData::kRowGroups, parquet::kLargestOrdinal + 1);
  const auto leaves = parquet::LeavesOf(metadata);
  Json columns = Json::array();
  if (groups.empty()) return columns;
  for (const Struct& chunk : groups[0].Children(parquet::RowGroup::kColumns, leaves.size())) {
    const auto key_metadata = parquet::ColumnKeyMetadata(chunk);
    const bool is_encrypted = chunk.Has(parquet::ColumnChunk::kCryptoMetadata);
    columns.push_back({{"name", Printable(leaves[columns.size()].Name())},
                       {"path", leaves[columns.size()].path},
                       {"protection", key_metadata   ? "column_key"
                                      : is_encrypted ? "footer_key"
                                                     : "plaintext"},
                       {"key", key_metadata ? DescribeKey(materials.Parse(*key_metadata)) : Json()}});
  }
  return columns;
}

/// Adds what takes keys: the catalog entry, and which columns are locked.
void DescribeUnlocked(RequestedFile& file, Json& out) {
  parquet::Footer& footer = file.Footer();
  Json column_keys = Json::object();
  std::vector<std::shared_ptr<const parquet::DataKey>> first_keys;
  bool is_regular = true;
  footer.Rewrite([&](Struct&, std::vector<Chunk>& chunks) {
    for (const Chunk& chunk : chunks) {
      if (first_keys.size() > chunk.place.column) {
        is_regular = is_regular && first_keys[chunk.place.column] == chunk.key;
        continue;
      }
      first_keys.push_back(chunk.key);
      if (chunk.cover != Chunk::Cover::kColumnKey) continue;
      column_keys[std::to_string(chunk.place.column)] = chunk.key->material.Serialize(false);
      Json& key = out["columns"][chunk.place.column]["key"];
      key = DescribeKey(chunk.key->material);
      if (!chunk.key->secret) key["problem"] = chunk.key->problem;
    }
  });
  out["footer_key"] = DescribeKey(footer.Key().material);
  out["same_keys_in_all_row_groups"] = is_regular;
  out["entry"] = {{"identity", footer.Identity()},
                  {"aad_prefix", Hex(file.AadPrefix())},
                  {"footer_key", footer.Key().material.Serialize(true)},
                  {"column_keys", column_keys}};
}

void Verify(BindingState& state, RequestedFile& file, Json& out) {
  struct Discard final : ByteSink {
    explicit Discard(BindingState& owner) : state(owner) {}
    void Write(Bytes /*bytes*/) override {
      if (state.cancelled) throw Error("interrupted");
    }
    BindingState& state;
  } discard(state);
  const bool is_signed = file.Trailer().protection == Protection::kSignedFooter;
  if (file.Stored().ReadString(4, 0) != (is_signed ? parquet::kPlainMagic : parquet::kEncryptedMagic)) {
    throw Damaged("the file does not begin with Parquet's magic bytes");
  }
  Decrypted plain(file);
  plain.CopyTo(discard);
  out["plain_levels"] = plain.SawPlainLevels();
  out["verified"] = true;
}

/// Looks at the first page of each encrypted column that can be read: a writer uses one layout throughout.
bool HasPlainLevels(RequestedFile& file) {
  parquet::FileCipher cipher;
  cipher.aad = file.Footer().FileAad();
  cipher.ctr_pages = file.Trailer().algorithm.ctr_pages;
  bool is_first_group = true;
  file.Footer().Rewrite([&](Struct&, std::vector<Chunk>& chunks) {
    if (!std::exchange(is_first_group, false)) return;
    for (const Chunk& chunk : chunks) {
      if (!chunk.key || !chunk.meta || cipher.saw_plain_levels) continue;
      const parquet::EncryptedChunk encrypted{
          chunk.place, false, true, chunk.key->secret, parquet::PagesOf(*chunk.meta), {}};
      parquet::Window window(file.Stored(), 0);
      parquet::ChunkReader(cipher, encrypted, window).ReadFirstDataPage();
    }
  });
  return cipher.saw_plain_levels;
}

}  // namespace

Json DescribeKey(const KeyMaterial& material) {
  return {{"id", Printable(material.id)},
          {"wrapping", material.IsDirect()            ? "none"
                       : material.wrapped_kek.empty() ? "single"
                                                      : "double"},
          {"external", !material.reference.empty()},
          {"wrapped", material.UnderMaster().ciphertext}};
}

Json Describe(BindingState& state, const Json& request) {
  RequestedFile file(state, request);
  const parquet::Trailer& trailer = file.Trailer();
  Json out = {{"protection", NameOf(trailer.protection)}};
  if (trailer.protection == Protection::kPlain && request.value("count", false)) {
    out["rows"] = CountRows(Struct::Parse(trailer.footer));
  }
  if (!trailer.IsStandardEncrypted()) return out;

  const parquet::Algorithm& algorithm = trailer.algorithm;
  out["algorithm"] = algorithm.Name();
  out["aad_prefix"] = algorithm.stored_prefix ? Json(Printable(*algorithm.stored_prefix)) : Json();
  out["needs_aad_prefix"] = algorithm.supply_prefix && !algorithm.stored_prefix;
  MaterialParser materials(file.Options().external_material);
  const auto describe_footer = [&](const Struct& metadata) {
    out["rows"] = CountRows(metadata);
    out["created_by"] = Printable(metadata.Binary(parquet::FileMetaData::kCreatedBy, ""));
    out["columns"] = DescribeColumns(metadata, materials);
  };
  try {
    out["footer_key"] = DescribeKey(materials.Parse(trailer.key_metadata));
    if (trailer.protection == Protection::kSignedFooter) describe_footer(Struct::Parse(trailer.footer));
    describe_footer(file.Footer().Metadata());
    DescribeUnlocked(file, out);
    if (request.value("probe", false)) out["plain_levels"] = HasPlainLevels(file);
    if (request.value("verify", false)) Verify(state, file, out);
  } catch (const Error& error) {
    out["problem"] = error.what();
  }
  return out;
}

}  // namespace duckseal::binding
