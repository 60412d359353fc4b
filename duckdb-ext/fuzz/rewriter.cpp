// Any text as a statement. Besides not crashing, the rewriter must keep text as text, and its output in proportion.

#include "server/dialect/syntax/rewriter.hpp"

#include <cstdlib>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "fuzz/memory_file.hpp"
#include "server/dialect/syntax/commands.hpp"
#include "server/dialect/syntax/type_names.hpp"

namespace {

using namespace duckseal::postgres;  // NOLINT(google-build-using-namespace)

void Require(bool condition) {
  if (!condition) std::abort();
}

std::string Rewritten(const std::string& sql) {
  static const PgCatalogNames kCatalog = {{"pg_class", "pg_policy"}, {"format_type"}};
  static const Vocabulary kVocabulary = {{"+", "/", "||", "round", "generate_series"}, {{"generate_series", {}}}};
  return Rewrite(Tokens(sql), kCatalog, kVocabulary).sql;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kLargestGrowth = 1000;
  constexpr size_t kAlwaysAllowed = size_t{8} << 20U;
  const std::string text(duckseal::fuzz::Input(data, size));
  for (const std::string& quoted : {duckseal::SqlString(text), duckseal::SqlName(text)}) {
    if (text.find('\0') != std::string::npos) break;  // No message can carry that.
    const std::string statement = "INSERT INTO t VALUES (" + quoted + ")";
    Require(duckseal::Trim(::Rewritten(statement)) == statement);
  }
  Require(Tokens(duckseal::SqlString(text)).String(0) == text);

  const Tokens tokens(text);
  for (size_t at = 0; at < std::min<size_t>(tokens.Size(), 64); at++) {
    Require(TypeEnd(tokens, at) >= at && TypeEnd(tokens, at) <= tokens.Size());
  }
  try {
    Require(::Rewritten(text).size() <= kLargestGrowth * size + kAlwaysAllowed);
    ParseCommand(tokens);
  } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
