// duckseal.duckdb_extension, for a shell and for Python.

#include "duckdb_cpp_extension.hpp"
#include "engine/extension.hpp"
#include "shell/functions.hpp"
#include "shell/numa_warning.hpp"

DUCKDB_CPP_EXTENSION_ENTRYPOINT(duckdb::cxx::Extension& extension, duckdb::cxx::Context& context) {
  using namespace duckseal;  // NOLINT(google-build-using-namespace)
  cxx::Factory& factory = context.GetFactory();
  const std::shared_ptr<DatabaseState> state = StartExtension(extension, factory);
  RegisterSettings(extension, factory, state);
  RegisterInfo(extension, factory, state);
  RegisterKeyFunctions(extension, factory, state);
  RegisterGateway(extension, factory);
  RegisterDatasets(extension, factory, state);
  RegisterReadRecord(extension, factory, state);
  RegisterFileNames(extension, factory);
  WarnIfCpusSpanNodes();
}
