#include "engine/second_connection.hpp"

#include <utility>

#include "duckdb/main/capi_v2/capi_v2_internal.hpp"

namespace duckseal {
namespace {

struct Untyped {
  using handle = void*;
};

}  // namespace

/// The C API connects only to an instance that it has made. So one of those stands for the database for a moment.
void WithSecondConnection(cxx::Context& context, const std::function<void(cxx::Connection&)>& work) {
  cxx::Environment environment;
  cxx::Instance stand_in(environment, cxx::StartupOptions());
  auto& its_database = static_cast<duckdb::capiv2::CV2Instance*>(stand_in.handle<Untyped>())->GetDatabase().instance;
  auto* const factory = static_cast<duckdb::capiv2::CV2Factory*>(RawHandle(context.GetFactory()));
  auto own = std::exchange(its_database, factory->GetDatabase().shared_from_this());
  cxx::Connection connection = stand_in.Connect();
  its_database = std::move(own);
  work(connection);
}

}  // namespace duckseal
