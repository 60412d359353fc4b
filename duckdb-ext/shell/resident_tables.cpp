#include "shell/resident_tables.hpp"

#include <array>
#include <chrono>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "core/base/text.hpp"
#include "stores/loader.hpp"

namespace duckseal {
namespace {

using Json = nlohmann::json;

struct Interrupted {};

/// The launcher draws the progress bar, since under Gramine the shell has neither a terminal nor a stderr of its own.
class Report {
 public:
  Report(cxx::Context& context, const std::string& path) {
    if (path.empty()) return;
    file_.emplace(context.GetFileSystem().OpenFile(path, {cxx::FileFlags::READ, cxx::FileFlags::WRITE}));
    // Gramine remembers a file's size, and would miss the reader's answer to an earlier report.
    for (std::array<char, 4096> earlier{}; file_->Read(earlier.data(), earlier.size()) > 0;) {
    }
  }

  bool IsOpen() const { return file_.has_value(); }

  void Write(const Json& event) {
    if (!file_) return;
    const std::string line = event.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
    file_->Write(line.data(), line.size());
  }

  /// Waits a moment for the reader's answer, so that the bar is done before the shell prints anything.
  void Finish(const std::set<std::string>& tables) {
    Write({{"finished", tables}});
    char answer = 0;
    for (int tries = 0; file_ && tries < 100 && file_->Read(&answer, 1) == 0; tries++) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

 private:
  std::optional<cxx::FileHandle> file_;
};

std::set<std::string> Resolve(const std::vector<std::string>& names, const Catalog& catalog) {
  std::set<std::string> tables;
  for (const std::string& name : names) {
    bool is_known = name == "*";
    for (const auto& table : catalog.tables) {
      if (name != "*" && Lower(name) != Lower(table.first)) continue;
      tables.insert(table.first);
      is_known = true;
    }
    if (!is_known) throw cxx::InvalidInputException("The dataset has no table " + Quoted(name) + " to make resident");
  }
  return tables;
}

std::string Setting(cxx::Context& context, const char* name) {
  return context.GetConfig().GetOption(name).value.ToText();
}

std::string InFull(cxx::Context& context, const std::string& folder) {
  return std::filesystem::absolute(context.GetFileSystem().Expand(folder));
}

/// Empty if the connection may not write there.
std::string SpillFolderOf(cxx::Context& context) {
  const std::string folder = Setting(context, "temp_directory");
  if (folder.empty() || Setting(context, "enable_external_access") != "true") return "";
  return InFull(context, folder);
}

stores::JobResources JobResourcesOf(cxx::Context& context, const std::string& dataset_folder,
                                    const std::shared_ptr<StoreFolder>& store_folder) {
  if (!store_folder)
    throw cxx::InvalidInputException("Resident tables need a temp_directory, and enable_external_access");
  const size_t threads = std::stoul(Setting(context, "threads"));
  const uint64_t memory = stores::MemoryForLoading(MemoryLimitOf(RawHandle(context.GetFactory())), threads);
  return {dataset_folder, SpillFolderOf(context), {threads, memory}, std::nullopt, store_folder};
}

}  // namespace

/// Null if the connection may have none.
std::shared_ptr<StoreFolder> ResidentTables::FolderFor(cxx::Context& context) {
  const std::string spill_folder = SpillFolderOf(context);
  if (spill_folder.empty()) return nullptr;
  const std::string chosen = Setting(context, kStoreFolderSetting);
  const std::string path = chosen.empty() ? spill_folder + "/stores" : InFull(context, chosen);
  return folders_.try_emplace(path, std::make_shared<StoreFolder>(path, nullptr)).first->second;
}

std::string ResidentTables::Unload(DatabaseState& state, Tables& tables, const std::string& table) {
  const auto unloaded = tables.extract(table);
  if (!unloaded || !unloaded.mapped().store) return "";
  state.stores.Remove(unloaded.mapped().store->Path());
  return "DETACH DATABASE IF EXISTS " + unloaded.mapped().database + ";";
}

ResidentTables::Outcome ResidentTables::Load(cxx::Context& context, DatabaseState& state, const Request& request) {
  std::set<std::string> tables = Resolve(request.tables, *request.catalog);
  Outcome outcome;
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<StoreFolder> folder = FolderFor(context);
  if (folder && request.catalog->last_purge > 0) folder->RemovePurged(request.catalog->id, request.catalog->purges);
  Tables& loaded = by_dataset_[request.catalog->id];
  for (const auto& entry : Tables(loaded)) {
    if (request.catalog->tables.count(entry.first) == 0) {
      outcome.attach += Unload(state, loaded, entry.first);
    } else if (entry.second.store) {
      tables.insert(entry.first);
    }
  }
  if (tables.empty()) return outcome;

  const stores::JobResources resources = JobResourcesOf(context, request.folder, folder);
  void* const factory = RawHandle(context.GetFactory());
  TakeInterrupt(factory);  // One that is left from an earlier statement.
  Report report(context, request.report);
  std::vector<std::string> problems;
  for (const std::string& table : tables) {
    int reported = -1;
    const auto on_progress = [&](double done) {
      if (TakeInterrupt(factory)) throw Interrupted();
      const int percent = static_cast<int>(done * 100);
      if (std::exchange(reported, percent) != percent) report.Write({{"table", table}, {"percent", percent}});
    };
    try {
      Resident& current = loaded[table];
      const auto earlier = current.store;
      const stores::TableJob job(request.catalog, state.ring.Current().keys, table, stores::StoreKeys(), false);
      if (!earlier || earlier->file->IsDamaged() || earlier->contents.Digest() != job.contents->Digest()) {
        current.store = stores::Load(job, earlier, resources, on_progress);
      }
      if (earlier) {
        state.stores.Remove(earlier->Path());
      } else {
        current.database = current.store->name;
      }
      outcome.attach += current.store->Offer(state.stores, current.database);
      outcome.queries[table] = current.store->QueryIn(current.database);
      report.Write({{"table", table}, {"percent", 100}});
    } catch (const Interrupted&) {
      throw cxx::InterruptException("Interrupted");
    } catch (const std::exception& error) {
      const std::string reason = Printable(stores::ReasonOf(error));
      outcome.attach += Unload(state, loaded, table);
      report.Write({{"table", table}, {"problem", reason}});
      if (!report.IsOpen()) problems.push_back("(" + SqlString(table) + ", " + SqlString(reason) + ")");
    }
  }
  // Nobody looks after this folder, so it keeps only so much that is not in use.
  folder->TrimTo(stores::StoreLimit(resources, false) / 4);
  report.Finish(tables);
  if (!problems.empty())
    outcome.tell = "FROM (VALUES " + Join(problems, ", ") + ") problems(stays_on_parquet, reason);";
  return outcome;
}

}  // namespace duckseal
