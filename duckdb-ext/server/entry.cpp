// duckseal_server.duckdb_extension. SQL can do nothing with it but choose the allocator, start the server, and try out
// its dialect. It installs no `FileWriter`, so the database that loads it writes no file, as the roles' databases write
// none.

#include "duckdb_cpp_extension.hpp"
#include "engine/extension.hpp"
#include "server/owners_binding.hpp"
#include "server/server.hpp"

DUCKDB_CPP_EXTENSION_ENTRYPOINT(duckdb::cxx::Extension& extension, duckdb::cxx::Context& context) {
  const auto state = duckseal::StartExtension(extension, context.GetFactory());
  duckseal::server::RegisterServe(extension, context.GetFactory(), state);
  duckseal::server::RegisterOwnersBinding(extension, context.GetFactory());
}
