// Messages as a client could send them, the parameters in them, and the catalog queries that are recognised by text.

#include "postgres/wire.hpp"

#include <functional>

#include "fuzz/memory_file.hpp"
#include "postgres/client_catalog.hpp"
#include "postgres/pg_types.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace duckseal::postgres;  // NOLINT(google-build-using-namespace)
  const duckseal::Bytes body = duckseal::fuzz::Input(data, size);
  std::vector<std::function<void()>> parsers = {
      [&] { Startup::Parse(body); }, [&] { ParseMessage::Parse(body); },   [&] { BindMessage::Parse(body); },
      [&] { Target::Parse(body); },  [&] { TranslateCatalogQuery(body); },
  };
  for (const PgType& type : PgTypes()) {
    for (const uint32_t oid : {static_cast<uint32_t>(type.oid), type.array_oid}) {
      for (const bool is_binary : {false, true})
        parsers.emplace_back([=] { DecodeParameter(oid, is_binary, std::string(body)); });
    }
  }
  for (const auto& parse : parsers) {
    try {
      parse();
    } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
  return 0;
}
