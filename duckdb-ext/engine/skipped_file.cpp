#include "engine/skipped_file.hpp"

#include "core/base/text.hpp"
#include "core/parquet/pruned_schema.hpp"
#include "core/parquet/trailer.hpp"
#include "engine/own_handle.hpp"

namespace duckseal {
namespace {

/// No path in a catalog has two slashes together.
constexpr std::string_view kEnding = "//skipped";

std::string FileWithoutRows() {
  using parquet::FileMetaData;
  thrift::Struct metadata;
  metadata.SetI32(FileMetaData::kVersion, 1)
      .SetChildren(FileMetaData::kSchema, {thrift::Struct().SetBinary(parquet::SchemaElement::kName, "schema")})
      .SetI64(FileMetaData::kNumRows, 0)
      .SetChildren(FileMetaData::kRowGroups, {});
  parquet::PrunedSchema(metadata, {}).ApplyTo(metadata);  // A schema needs a column, and this gives it the placeholder.
  return std::string(parquet::kPlainMagic) + parquet::PlainTrailer(metadata);
}

class SkippedHandle final : public OwnHandle {
 public:
  using OwnHandle::OwnHandle;

  uint64_t Size() override { return content_.size(); }
  void ReadAt(char* out, uint64_t size, uint64_t offset) override { Slice(content_, offset, size).copy(out, size); }

 private:
  const std::string content_ = FileWithoutRows();
};

}  // namespace

std::string SkippedUrl(const std::string& url) { return url + std::string(kEnding); }

bool IsSkippedUrl(std::string_view url) { return Datasets::IsUrl(url) && EndsWith(url, kEnding); }

Handle OpenSkipped(const std::string& url, const duckdb::FileOpenFlags& flags) {
  return duckdb::make_uniq<SkippedHandle>(url, flags, url);
}

}  // namespace duckseal
