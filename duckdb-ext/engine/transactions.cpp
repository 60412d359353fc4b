// Compiled without access control: DuckDB exports no function that reaches a connection's transaction.

#include "duckdb/main/capi_v2/capi_v2_internal.hpp"
#include "duckdb/transaction/meta_transaction.hpp"
#include "engine/hooks.hpp"

namespace duckseal {
namespace {

duckdb::MetaTransaction* OpenTransaction(void* factory) {
  duckdb::ClientContext& context = *static_cast<duckdb::capiv2::CV2Factory*>(factory)->TryGetClientContext();
  return context.transaction.IsAutoCommit() ? nullptr : context.transaction.current_transaction.get();
}

}  // namespace

std::optional<int64_t> TransactionStart(void* factory) {
  const duckdb::MetaTransaction* transaction = OpenTransaction(factory);
  return transaction == nullptr ? std::nullopt : std::optional(transaction->start_timestamp.value);
}

void SetTransactionStart(void* factory, int64_t micros) {
  if (duckdb::MetaTransaction* transaction = OpenTransaction(factory)) transaction->start_timestamp.value = micros;
}

void ReviveTransaction(void* factory) {
  if (duckdb::MetaTransaction* transaction = OpenTransaction(factory))
    transaction->transaction_validity.is_invalidated = false;
}

}  // namespace duckseal
