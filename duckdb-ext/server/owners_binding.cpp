#include "server/owners_binding.hpp"

#include "engine/row_function.hpp"
#include "engine/second_connection.hpp"
#include "server/dialect/syntax/rewriter.hpp"
#include "server/dialect/typing/install.hpp"
#include "server/dialect/typing/meanings.hpp"
#include "server/dialect/values/types.hpp"

namespace duckseal::server {
namespace {

using Rows = std::vector<RowFunction::Row>;

Rows AddMeaning(cxx::Context& context, const RowFunction::Arguments& /*arguments*/) {
  WithSecondConnection(context, postgres::AddPostgresMeaning);
  return {};
}

Rows OneText(cxx::Context& context, const std::string& text) {
  Rows rows;
  rows.push_back(MakeRow(context.GetFactory(), text));
  return rows;
}

/// An evaluator has no pg_catalog.
Rows Translate(cxx::Context& context, const RowFunction::Arguments& arguments) {
  const postgres::Vocabulary& vocabulary = postgres::AllMeanings().ItsVocabulary();
  return OneText(context,
                 postgres::Rewrite(postgres::Tokens(arguments[0]), {}, vocabulary, postgres::Author::kOwner).sql);
}

Rows NameType(cxx::Context& context, const RowFunction::Arguments& arguments) {
  return OneText(context, postgres::WireTypeFor(arguments[0]).SqlName());
}

}  // namespace

void RegisterOwnersBinding(cxx::Extension& extension, cxx::Factory& factory) {
  RowFunction{"duckseal_add_postgres_meaning", {}, {{"never", "BOOLEAN"}}, AddMeaning}.Register(extension, factory);
  RowFunction{"duckseal_translate", {"sql"}, {{"sql", "VARCHAR"}}, Translate}.Register(extension, factory);
  RowFunction{"duckseal_postgres_type", {"type"}, {{"name", "VARCHAR"}}, NameType}.Register(extension, factory);
}

}  // namespace duckseal::server
