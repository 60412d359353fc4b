#include "roles/pseudonym.hpp"

#include "crypto/encoding.hpp"
#include "crypto/hmac.hpp"

namespace duckseal::roles {
namespace {

constexpr size_t kPseudonymSize = 16;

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
  Run(connection, "CREATE MACRO pseudonym(value) AS _pseudonym(CAST(value AS VARCHAR))");
}

}  // namespace duckseal::roles
