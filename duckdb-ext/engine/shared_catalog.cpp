// Compiled without access control: DuckDB exports no function that changes a database's catalog.

#include "engine/shared_catalog.hpp"

#include "duckdb/catalog/catalog_transaction.hpp"
#include "duckdb/function/macro_function.hpp"
#include "duckdb/main/client_data.hpp"
#include "duckdb/parser/parsed_data/create_function_info.hpp"
#include "duckdb/parser/parsed_data/create_macro_info.hpp"
#include "duckdb/parser/parsed_data/create_view_info.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/transaction/meta_transaction.hpp"
#include "duckdb/transaction/transaction.hpp"
#include "engine/errors.hpp"
#include "engine/hooks.hpp"
#include "engine/overloads.hpp"

namespace duckseal {
namespace {

using duckdb::CatalogEntry;
using duckdb::CatalogType;
using duckdb::ClientContext;
using duckdb::SchemaCatalogEntry;

/// DuckDB does not export the hash of a name, so this looks at each.
duckdb::AttachedDatabase& Attached(void* factory, const std::string& name) {
  duckdb::DatabaseManager& manager = *Unwrap(factory).GetDatabase().db_manager;
  const std::lock_guard lock(manager.databases_lock);
  for (const auto& entry : manager.databases) {
    if (entry.first.GetIdentifierName() == name) return *entry.second.get();
  }
  throw Error("there is no database " + Quoted(name));
}

/// This also begins the connection's transaction in that database.
SchemaCatalogEntry& SchemaOf(ClientContext& context, duckdb::AttachedDatabase& database, const std::string& name) {
  SchemaCatalogEntry* found = nullptr;
  database.catalog->ScanSchemas(context, [&](SchemaCatalogEntry& schema) {
    if (schema.name.GetIdentifierName() == name) found = &schema;
  });
  if (found == nullptr) throw Error("there is no schema " + Quoted(name));
  return *found;
}

/// By name.
std::map<std::string, CatalogEntry*> EntriesOf(ClientContext& context, SchemaCatalogEntry& schema, CatalogType type) {
  std::map<std::string, CatalogEntry*> entries;
  schema.Scan(context, type, [&](CatalogEntry& entry) {
    if (entry.type == type && !entry.internal) entries[entry.name.GetIdentifierName()] = &entry;
  });
  return entries;
}

duckdb::Transaction& TransactionIn(ClientContext& context, duckdb::AttachedDatabase& database) {
  for (const auto& entry : context.transaction.current_transaction.get()->transactions) {
    if (&entry.first.get() == &database) return entry.second.transaction;
  }
  throw Error("the transaction has not used the database");
}

/// What DuckDB does for a statement that writes, once it has found that the database is not read-only.
void AllowWriting(ClientContext& context, duckdb::AttachedDatabase& database) {
  using Change = duckdb::DatabaseModificationType;
  duckdb::Transaction& transaction = TransactionIn(context, database);
  transaction.SetReadWrite();
  transaction.SetModifications(Change(Change::CREATE_CATALOG_ENTRY | Change::DROP_CATALOG_ENTRY));
  context.transaction.current_transaction.get()->modified_database = &database;
}

CatalogEntry& CopyInto(ClientContext& context, SchemaCatalogEntry& schema, const CatalogEntry& entry) {
  const duckdb::unique_ptr<duckdb::CreateInfo> owned = entry.GetInfo();
  duckdb::CreateInfo& info = *owned.get();
  info.temporary = false;
  info.on_conflict = duckdb::OnCreateConflict::REPLACE_ON_CONFLICT;
  const duckdb::CatalogTransaction transaction(schema.catalog, context);
  auto made = entry.type == CatalogType::VIEW_ENTRY
                  ? schema.CreateView(transaction, static_cast<duckdb::CreateViewInfo&>(info))
                  : schema.CreateFunction(transaction, static_cast<duckdb::CreateFunctionInfo&>(info));
  if (!made) throw Error("DuckDB did not take " + Quoted(entry.name.GetIdentifierName()));
  return *made.get();
}

/// Binding resolves the types of a macro's parameters, and computes their defaults.
bool NeedsBinding(const duckdb::CreateInfo& info) {
  if (info.type == CatalogType::VIEW_ENTRY) {
    return static_cast<const duckdb::CreateViewInfo&>(info).binding_mode != duckdb::CreateViewBindingMode::SKIP_BINDING;
  }
  if (info.type != CatalogType::MACRO_ENTRY && info.type != CatalogType::TABLE_MACRO_ENTRY) return true;
  for (const auto& macro : static_cast<const duckdb::CreateMacroInfo&>(info).macros) {
    if (!macro.get()->default_parameters.empty()) return true;
    for (const duckdb::LogicalType& type : macro.get()->types) {
      if (type.id() != duckdb::LogicalTypeId::UNKNOWN) return true;
    }
  }
  return false;
}

}  // namespace

bool DefineWithoutBinding(void* factory, void* statement, const std::string& database, const std::string& schema_name) {
  auto& parsed = *static_cast<duckdb::capiv2::CV2SQLStatement*>(statement);
  if (parsed.type != duckdb::StatementType::CREATE_STATEMENT) return false;
  duckdb::CreateInfo& info = *static_cast<duckdb::CreateStatement&>(parsed).info.get();
  if (NeedsBinding(info)) return false;
  Unwrap(factory).WithTransaction([&](ClientContext& context) {
    duckdb::AttachedDatabase& attached = Attached(factory, database);
    SchemaCatalogEntry& schema = SchemaOf(context, attached, schema_name);
    AllowWriting(context, attached);
    const duckdb::CatalogTransaction transaction(schema.catalog, context);
    const auto made = info.type == CatalogType::VIEW_ENTRY
                          ? schema.CreateView(transaction, static_cast<duckdb::CreateViewInfo&>(info))
                          : schema.CreateFunction(transaction, static_cast<duckdb::CreateFunctionInfo&>(info));
    if (!made) throw Error("DuckDB did not take a definition of pg_catalog");
  });
  return true;
}

void MarkInternal(void* factory, const std::string& database, const std::string& schema_name) {
  Unwrap(factory).WithTransaction([&](ClientContext& context) {
    SchemaCatalogEntry& schema = SchemaOf(context, Attached(factory, database), schema_name);
    schema.internal = true;
    for (const auto type : {CatalogType::TABLE_ENTRY, CatalogType::MACRO_ENTRY, CatalogType::TABLE_MACRO_ENTRY,
                            CatalogType::TYPE_ENTRY}) {
      schema.Scan(type, [](CatalogEntry& entry) { entry.internal = true; });
    }
  });
}

void AddSystemFunction(void* factory, duckdb::CreateFunctionInfo& info) {
  Unwrap(factory).WithTransaction([&](ClientContext& context) {
    duckdb::AttachedDatabase& system = *Unwrap(factory).GetDatabase().db_manager->system;
    SchemaCatalogEntry& schema = SchemaOf(context, system, "main");
    info.internal = true;
    // As DuckDB's own transaction for built-in functions, this one is before all others.
    duckdb::CatalogTransaction transaction(schema.catalog, context);
    transaction.context = nullptr;
    transaction.transaction = nullptr;
    transaction.view = {duckdb::SYSTEM_TRANSACTION_TIMESTAMP,
                        duckdb::VisibilityBound::Through(duckdb::SYSTEM_TRANSACTION_TIMESTAMP)};
    if (!schema.CreateFunction(transaction, info)) throw Error("DuckDB did not take one of the server's functions");
  });
}

void ShareTemporaryObjects(void* factory, const std::string& database, const std::string& schema_name) {
  Unwrap(factory).WithTransaction([&](ClientContext& context) {
    duckdb::AttachedDatabase& attached = Attached(factory, database);
    SchemaCatalogEntry& own = SchemaOf(context, *context.client_data.get()->temporary_objects.get(), "main");
    SchemaCatalogEntry& shared = SchemaOf(context, attached, schema_name);
    AllowWriting(context, attached);
    for (const CatalogType type : {CatalogType::VIEW_ENTRY, CatalogType::TABLE_MACRO_ENTRY}) {
      const std::map<std::string, CatalogEntry*> earlier = EntriesOf(context, shared, type);
      for (const auto& [name, entry] : EntriesOf(context, own, type)) {
        CatalogEntry& copy = CopyInto(context, shared, *entry);
        if (const auto replaced = earlier.find(name); replaced != earlier.end()) copy.oid = replaced->second->oid;
      }
    }
  });
}

}  // namespace duckseal

/// The official binary does not export this. Ours needs a transaction that has already used the catalog.
duckdb::CatalogTransaction::CatalogTransaction(Catalog& catalog, ClientContext& context)
    : db(context.db.get()),
      context(&context),
      transaction(&duckseal::TransactionIn(context, catalog.db)),
      view(transaction.get()->GetSnapshotView()) {}

/// Nor this.
const duckdb::transaction_t duckdb::SYSTEM_TRANSACTION_TIMESTAMP = 1;
