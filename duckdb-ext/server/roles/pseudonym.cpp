#include "server/roles/pseudonym.hpp"

#include "core/crypto/encoding.hpp"
#include "core/crypto/hmac.hpp"

namespace duckseal::roles {
namespace {

constexpr size_t kPseudonymSize = 16;

/// An append may widen a column. So a number loses the zeros after its point, and a timestamp at midnight its time.
/// TRY_CAST writes a value as DuckDB does, where CAST has PostgreSQL's spelling. Stored pseudonyms rest on the former.
constexpr const char* kMacro = R"(
  CREATE MACRO pseudonym(value) AS _pseudonym(CASE
    WHEN regexp_full_match(typeof(value), 'FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|pg_numeric')
      THEN regexp_replace(TRY_CAST(value AS VARCHAR), '(\.\d*[1-9])0+$|\.0+$', '\1')
    WHEN regexp_full_match(typeof(value), 'TIMESTAMP(_S|_MS|_NS)?')
      THEN regexp_replace(TRY_CAST(value AS VARCHAR), ' 00:00:00$', '')
    ELSE TRY_CAST(value AS VARCHAR) END))";

void Execute(cxx::ScalarFunction::ExecInput& input) {
  Hmac hmac(*input.GetUserData<SharedSecret>());
  const cxx::Vector argument = input.GetArg(0);
  const cxx::VectorView texts = FlatView(argument);
  cxx::Vector results = input.GetResult();
  results.SetSize(input.GetRowCount());
  for (size_t row = 0; row < input.GetRowCount(); row++) {
    if (texts.IsValid(row)) {
      const Secret code = hmac.Of(texts.Data<cxx::varchar_t>()[texts.SelAt(row)].view());
      results.AssignString(row, Hex(code.Reveal().substr(0, kPseudonymSize)));
    } else {
      results.SetNull(row);
    }
  }
}

}  // namespace

void AddPseudonym(cxx::Connection& connection, SharedSecret key) {
  const cxx::LogicalType text = connection.GetFactory().CreateType(cxx::LogicalTypeId::VARCHAR);
  auto function = cxx::ScalarFunction::Create(connection.GetFactory());
  function.SetName("_pseudonym").SetUserData<SharedSecret>(std::move(key)).SetExecCallback(Execute);
  function.GetSignature().AddParameter("text", text).SetReturnType(text);
  connection.Register(function);
  Run(connection, kMacro);
}

}  // namespace duckseal::roles
