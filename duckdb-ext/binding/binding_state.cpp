#include "binding/binding_state.hpp"

#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog_json.hpp"
#include "core/dataset/stored_files.hpp"

namespace duckseal::binding {

RequestedFile::RequestedFile(BindingState& state, const Json& request)
    : keys_(state.ring.Current().keys),
      stored_(OpenStored(request.at("path"))),
      trailer_(parquet::ReadTrailer(*stored_)) {
  options_.aad_prefix = FromHex(request.value("aad_prefix", "")).value().Reveal();
  options_.external_material = [path = ExternalMaterialPath(request.at("path"))]() -> std::optional<std::string> {
    if (!IsStored(path)) return std::nullopt;
    const std::unique_ptr<ByteSource> file = OpenStored(path);
    if (file->Size() > kLargestExternalMaterial) throw Damaged("its external key material is larger than 64 MiB");
    return file->ReadString(file->Size(), 0);
  };
  if (request.contains("listed")) {
    listed_ = ParseCatalogFile(request["listed"]);
    options_.aad_prefix = listed_->aad_prefix;
    options_.file_keys = &listed_->keys;
  }
}

parquet::Footer& RequestedFile::Footer() {
  if (footer_) return *footer_;
  if (!trailer_.IsStandardEncrypted()) throw Error("it is not a standard encrypted Parquet file");
  footer_.emplace(trailer_, *keys_, options_);
  if (listed_ && footer_->Identity() != listed_->identity) {
    footer_.reset();
    throw Damaged("it is not the file that the dataset's catalog lists");
  }
  return *footer_;
}

void Decrypted::CopyTo(ByteSink& out) {
  std::string step(std::min<uint64_t>(Size(), uint64_t{32} << 20U), '\0');
  for (uint64_t offset = 0; offset < Size(); offset += step.size()) {
    step.resize(std::min<uint64_t>(step.size(), Size() - offset));
    Read(step.data(), step.size(), offset);
    out.Write(step);
  }
}

}  // namespace duckseal::binding
