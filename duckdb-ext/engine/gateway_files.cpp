#include "engine/gateway_files.hpp"

#include "core/dataset/catalog.hpp"
#include "engine/errors.hpp"

namespace duckseal {
namespace {

using gateway::RemoteFile;

std::unique_ptr<RemoteFile> OpenUnlisted(const std::string& url) {
  return NamingFile("read", url, [&] {
    const bool is_catalog = EndsWith(url, std::string("/") + kCatalogName);
    return is_catalog ? RemoteFile::OpenWhole(url, kLargestCatalog) : RemoteFile::Open(url, gateway::Mode::kUncached);
  });
}

}  // namespace

duckdb::FileMetadata RemoteHandle::Describe() {
  duckdb::FileMetadata metadata = OwnHandle::Describe();
  metadata.version_tag = std::to_string(file_->Version());
  return metadata;
}

/// DuckDB reads across a gap that is smaller than the product of these two. Left to measure them, it would fetch
/// megabytes of unwanted columns to save a wait that reading ahead has already hidden.
bool RemoteHandle::Throughput(duckdb::NetworkThroughputEstimate& out) {
  constexpr double kLargestGap = 32 << 10;
  out.latency_seconds = 0.001;
  out.bandwidth_bytes_per_s = kLargestGap / out.latency_seconds;
  return true;
}

duckdb::unique_ptr<duckdb::FileHandle> GatewayFiles::OpenFile(const std::string& url, duckdb::FileOpenFlags flags,
                                                              Opener /*opener*/) {
  if (flags.OpenForWriting()) {
    ThrowToEngine("Permission", "SQL cannot write to " + Quoted(url) + ". Store it there with `duckseal encrypt`");
  }
  std::unique_ptr<RemoteFile> file = OpenUnlisted(url);
  if (file) return duckdb::make_uniq<RemoteHandle>(url, flags, std::move(file));
  if (flags.ReturnNullIfNotExists()) return nullptr;
  ThrowToEngine("IO", "Cannot read " + Quoted(url) + ": " + gateway::Missing().what());
}

bool GatewayFiles::FileExists(const std::string& url, Opener /*opener*/) { return OpenUnlisted(url) != nullptr; }

duckdb::vector<duckdb::OpenFileInfo> GatewayFiles::Glob(const std::string& pattern, duckdb::FileOpener* /*opener*/) {
  duckdb::vector<duckdb::OpenFileInfo> files;
  if (const auto client = gateway::Client::Serving(pattern)) {
    for (std::string& url : NamingFile("list", pattern, [&] { return client->Glob(pattern); })) {
      files.emplace_back(std::move(url));
    }
  }
  return files;
}

}  // namespace duckseal
