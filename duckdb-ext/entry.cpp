#include <cstdlib>

#include "core/crypto/openssl.hpp"
#include "duckdb_cpp_extension.hpp"
#include "engine/assumptions.hpp"
#include "server/server.hpp"
#include "shell/functions.hpp"
#include "shell/numa_warning.hpp"

DUCKDB_CPP_EXTENSION_ENTRYPOINT(duckdb::cxx::Extension& extension, duckdb::cxx::Context& context) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  if (cxx::LibraryVersion() != assumptions::kDuckDbVersion) {
    throw cxx::InvalidInputException(std::string("duckseal works with DuckDB ") + assumptions::kDuckDbVersion +
                                     " only, and this is " + cxx::LibraryVersion());
  }
  StartOpenSslWithoutConfiguration();
  [[maybe_unused]] static const int kOnce = std::atexit(ScratchSpace::LeaveNothingBehind);
  cxx::Factory& factory = context.GetFactory();
  const std::shared_ptr<DatabaseState> state = SetUpDatabase(factory);
  RegisterSettings(extension, factory, state);
  RegisterInfo(extension, factory, state);
  RegisterKeyFunctions(extension, factory, state);
  RegisterGateway(extension, factory);
  RegisterDatasets(extension, factory, state);
  RegisterReadRecord(extension, factory, state);
  RegisterFileNames(extension, factory);
  server::RegisterServe(extension, factory);
  WarnIfCpusSpanNodes();
}
