#include "roles/role_instance.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/sql_error.hpp"
#include "base/text.hpp"
#include "roles/functions.hpp"
#include "roles/names.hpp"
#include "roles/value_limits.hpp"

namespace duckseal::roles {
namespace {

constexpr uint64_t kLargestSpareHeap = uint64_t{256} << 20U;

std::string ByteCount(uint64_t bytes) { return SqlString(std::to_string(bytes) + "B"); }

std::string SpillLimit(const Resources& resources) {
  if (resources.spill_limit) return ByteCount(*resources.spill_limit);
  std::error_code failed;
  const uint64_t free = std::filesystem::space(resources.spill_folder, failed).available;
  return failed ? "'none'" : ByteCount(free / 10 * 9);
}

}  // namespace

/// Where each resident table is read from. The role's database is read-only, so its views cannot be replaced. They
/// name something that does not exist instead, and DuckDB asks here each time that it binds one.
class RoleInstance::Sources {
 public:
  static std::string NameOf(const std::string& table) { return "duckseal:" + table; }

  static void Replace(cxx::ReplacementScan::Input& input) {
    const Sources& self = *input.GetUserData<std::shared_ptr<Sources>>();
    const cxx::QualifiedName name = input.GetName();
    const std::lock_guard lock(self.mutex_);
    const auto found = self.sources_.find(std::string(name.GetPart(name.GetPartCount() - 1)));
    if (found != self.sources_.end()) input.SetSubquery(found->second.query);
  }

  void ReadFromParquet(const Catalog& catalog, const std::string& table) {
    const std::lock_guard lock(mutex_);
    sources_[NameOf(table)] = {Datasets::TableQuery(catalog, table), resident::Contents(catalog, table).Digest()};
  }

  bool Accepts(const resident::Store& store) const {
    const std::lock_guard lock(mutex_);
    const auto found = sources_.find(NameOf(store.table));
    return found != sources_.end() && found->second.contents == store.contents.Digest();
  }

  void ReadFromStore(const resident::Store& store) {
    const std::lock_guard lock(mutex_);
    sources_.at(NameOf(store.table)).query = "FROM " + store.RelationIn(store.name);
  }

 private:
  struct Source {
    std::string query;
    /// The digest that a store has to have.
    std::string contents;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Source> sources_;
};

RoleInstance::RoleInstance(const Resources& resources, Grant grant)
    : instance_(kDatabase, {resources.threads, resources.async_threads, resources.memory}, resources.spill_folder),
      sources_(std::make_shared<Sources>()),
      spare_heap_(std::min(resources.memory / 2, kLargestSpareHeap)),
      compatibility_(grant.compatibility) {
  cxx::Connection connection = instance_.Connect();
  instance_.State().ring.Add(grant.keys);
  const auto catalog = std::make_shared<const Catalog>(std::move(grant.catalog));
  instance_.State().datasets.Add(resources.dataset_folder, catalog);
  auto scan = cxx::ReplacementScan::Create(connection.GetFactory());
  instance_.Register(scan.SetCallback(Sources::Replace).SetUserData<std::shared_ptr<Sources>>(sources_));

  Run(connection, std::string("CREATE SCHEMA ") + kSchema);
  for (const auto& [table, entry] : catalog->tables) {
    std::string query = Datasets::TableQuery(*catalog, table);
    if (grant.resident.count(table) > 0) {
      sources_->ReadFromParquet(*catalog, table);
      query = "FROM " + SqlName(Sources::NameOf(table));
    }
    try {
      Run(connection, std::string("CREATE VIEW ") + kSchema + "." + SqlName(table) + " AS " + query);
    } catch (const cxx::Exception& error) {
      throw Error("table " + Quoted(table) + ": " + error.what());
    }
  }

  FunctionNames allowed = resources.add_catalog(connection, compatibility_);
  allowed.table.insert(AllowedFunctions().table.begin(), AllowedFunctions().table.end());
  allowed.other.insert(AllowedFunctions().other.begin(), AllowedFunctions().other.end());
  MarkAsInternal(RawHandle(connection.GetFactory()), {kCatalogSchema, kInformationSchema});

  const auto set = [&](const std::string& name, const std::string& value) {
    Run(connection, "SET GLOBAL " + name + " = " + value);
  };
  set("max_temp_directory_size", SpillLimit(resources));
  set("allowed_directories", "[" + SqlString(Datasets::UrlOf(*catalog)) + ", " + SqlString(kStoreFolder) + "]");
  set("allowed_configs", "['TimeZone']");
  set("enable_external_access", "false");
  set("lock_configuration", "true");
  LimitValues(connection);
  Confine(RawHandle(connection.GetFactory()), allowed);
}

bool RoleInstance::SwitchTo(const resident::Store& store) {
  if (!sources_->Accepts(store)) return false;
  cxx::Connection connection = instance_.Connect();
  Run(connection, store.Offer(instance_.State().stores, store.name));
  sources_->ReadFromStore(store);
  return true;
}

void RoleInstance::RequireSpareHeap() const {
  constexpr size_t kPieceSize = size_t{4} << 20U;
  std::vector<std::unique_ptr<char[]>> pieces(spare_heap_ / kPieceSize);
  for (auto& piece : pieces) {
    piece.reset(new (std::nothrow) char[kPieceSize]);
    if (piece) continue;
    pieces.clear();
    throw SqlError("53200",
                   "the server is short of memory, and keeps the rest for queries. Drop variables, prepared statements "
                   "or temporary objects, or try again later");
  }
}

cxx::Connection RoleInstance::Connect() {
  cxx::Connection connection = instance_.Connect();
  Run(connection,
      std::string("SET search_path = '") + kDatabase + "." + kSchema + "," + kDatabase + "." + kCatalogSchema + "'");
  return connection;
}

}  // namespace duckseal::roles
