// The ways in which a name in a FROM clause leads to Parquet files: a dataset's views, and file name endings.

#include <filesystem>

#include "base/text.hpp"
#include "sql/row_function.hpp"

namespace duckseal {
namespace {

std::string OpenDataset(cxx::PragmaFunction::QueryInput& input) {
  Seal& seal = *input.GetUserData<std::shared_ptr<Seal>>();
  cxx::Context& context = input.GetContext();
  std::string folder = context.GetFileSystem().Expand(input.GetConstantArgument(0).ToText());
  if (folder.find("://") == std::string::npos) folder = std::filesystem::absolute(folder);
  while (EndsWith(folder, "/")) folder.pop_back();
  const std::string path = folder + "/" + kCatalogName;
  std::shared_ptr<const Catalog> catalog;
  try {
    const Secret stored = ReadWholeFile(context, path, kLargestCatalog);
    catalog = std::make_shared<const Catalog>(
        Catalog::Open(stored.Reveal(), *seal.ring.Current().keys, input.GetConstantArgument(1).ToText()));
  } catch (const Error& error) {
    throw cxx::InvalidInputException("Cannot open the catalog " + Quoted(path) + ": " + error.what());
  }
  seal.datasets.Add(folder, catalog);
  // Deferred, so that opening reads no file, and one damaged table leaves the others usable.
  const bool is_temporary = input.GetConstantArgument(2).ToText() == "true";
  std::string sql;
  for (const auto& table : catalog->tables) {
    sql += (is_temporary ? "CREATE OR REPLACE TEMP VIEW " : "CREATE OR REPLACE VIEW ") + SqlName(table.first) +
           " WITH (DEFER_BINDING) AS " + Datasets::TableQuery(*catalog, table.first) + ";";
  }
  return sql;
}

void ReplaceFileName(cxx::ReplacementScan::Input& input) {
  const cxx::QualifiedName name = input.GetName();
  std::vector<std::string> parts;
  for (size_t i = 0; i < name.GetPartCount(); i++) parts.emplace_back(name.GetPart(i));
  const std::string path = Join(parts, ".");
  if (!EndsWith(Lower(path), ".parq") && !EndsWith(Lower(path), ".parquet.encrypted")) return;
  input.SetFunctionName("read_parquet");
  input.AddArgument(TextValue(input.GetContext().GetFactory(), path));
  const std::string file = path.substr(path.rfind('/') + 1);
  if (file[0] != '.') input.SetAlias(file.substr(0, file.find('.')));
}

}  // namespace

void RegisterDatasets(cxx::Extension& extension, cxx::Factory& factory, const std::shared_ptr<Seal>& seal) {
  auto pragma = cxx::PragmaFunction::Create(factory);
  pragma.SetName("duckseal_open_dataset").SetUserData<std::shared_ptr<Seal>>(seal).SetQueryCallback(OpenDataset);
  pragma.GetSignature()
      .AddParameter("folder", factory.ParseType("VARCHAR"))
      .AddParameter("digest", factory.ParseType("VARCHAR"), TextValue(factory, ""))
      .AddParameter("temporary", factory.ParseType("BOOLEAN"), cxx::Value::Create(factory, true));
  extension.Register(pragma);
}

void RegisterFileNames(cxx::Extension& extension, cxx::Factory& factory) {
  auto scan = cxx::ReplacementScan::Create(factory);
  extension.Register(scan.SetCallback(ReplaceFileName));
}

}  // namespace duckseal
