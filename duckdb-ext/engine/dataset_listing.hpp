#pragma once

#include "duckdb/common/file_system.hpp"
#include "engine/errors.hpp"
#include "engine/hooks.hpp"

namespace duckseal {

/// Answers globs over `duckseal://` URLs. Opening them is the business of EncryptedFileSystem.
class DatasetListing final : public duckdb::FileSystem {
 public:
  explicit DatasetListing(std::shared_ptr<DatabaseState> state) : state_(std::move(state)) {}

  std::string GetName() const override { return "DucksealDatasets"; }
  bool CanHandleFile(const std::string& path) override { return Datasets::IsUrl(path); }

  duckdb::vector<duckdb::OpenFileInfo> Glob(const std::string& url, duckdb::FileOpener* /*opener*/) override {
    duckdb::vector<duckdb::OpenFileInfo> files;
    for (std::string& file : NamingFile("list", url, [&] { return state_->datasets.List(url); })) {
      files.emplace_back(std::move(file));
    }
    if (!state_->confined) {
      const auto [catalog, table] = state_->datasets.TableOf(url);
      state_->reads.AddTable(*catalog, table);
    }
    return files;
  }

 private:
  std::shared_ptr<DatabaseState> state_;
};

}  // namespace duckseal
