#pragma once

// What the command line does for data owners, outside any enclave. duckseal/base/binding.py calls it. Requests and
// answers are JSON, which never holds a key or an address.

#include <fcntl.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "core/base/host_file.hpp"
#include "core/dataset/catalog.hpp"
#include "core/dataset/seen_revisions.hpp"
#include "core/keys/key_ring.hpp"
#include "core/parquet/plain_view.hpp"

namespace duckseal::binding {

using Json = nlohmann::json;

struct BindingState {
  KeyRing ring;
  KeyWrapper wrapper;
  std::atomic<bool> cancelled{false};
  std::optional<SeenRevisions> seen;
};

/// The file that a request names with `path`, and optionally `aad_prefix` in hex or a catalog entry, `listed`.
class RequestedFile {
 public:
  RequestedFile(BindingState& state, const Json& request);

  ByteSource& Stored() { return *stored_; }
  const parquet::Trailer& Trailer() const { return trailer_; }
  const parquet::FooterOptions& Options() const { return options_; }
  const std::string& AadPrefix() const { return options_.aad_prefix; }
  /// Throws without the footer key, or if the file is not the listed one.
  parquet::Footer& Footer();

 private:
  std::shared_ptr<const KeySet> keys_;
  std::unique_ptr<ByteSource> stored_;
  parquet::Trailer trailer_;
  std::optional<Catalog::File> listed_;
  parquet::FooterOptions options_;
  std::optional<parquet::Footer> footer_;
};

/// The plain view of a file all of whose keys are there.
class Decrypted final : public ByteSource {
 public:
  explicit Decrypted(RequestedFile& file) : stored_(file.Stored()), view_(file.Footer(), false) {
    view_.RequireAllColumns();
  }

  uint64_t Size() const override { return view_.Size(); }
  void Read(char* out, uint64_t size, uint64_t offset) override { view_.Read(stored_, out, size, offset); }
  /// Authenticates every module on the way.
  void CopyTo(ByteSink& out);
  bool SawPlainLevels() const { return view_.SawPlainLevels(); }

 private:
  ByteSource& stored_;
  parquet::PlainView view_;
};

/// A file that Python is reading as a plain one.
struct OpenFile {
  OpenFile(BindingState& state, const Json& request) : file(state, request), plain(file) {}

  RequestedFile file;
  Decrypted plain;
};

Json DescribeKey(const KeyMaterial& material);
Json Describe(BindingState& state, const Json& request);
Json Rewrap(BindingState& state, const Json& request);
Json UseSeenRevisions(BindingState& state, const Json& request);

}  // namespace duckseal::binding
