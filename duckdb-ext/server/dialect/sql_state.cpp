#include "server/dialect/sql_state.hpp"

#include <vector>

#include "core/base/text.hpp"

namespace duckseal::postgres {
namespace {

constexpr std::string_view kMark = "SQLSTATE ";
constexpr size_t kStateSize = 5;

/// The SQLSTATE and the message that WithSqlState joined, or nothing.
std::string_view AfterMark(std::string_view message) {
  // DuckDB puts an error within a CHECK in brackets, after the translated expression.
  const size_t inner =
      StartsWith(message, "Constraint Error: CHECK") ? message.rfind("(Error: ") : std::string_view::npos;
  if (inner != std::string_view::npos) message = message.substr(inner, message.rfind(')') - inner);
  const size_t colon = message.find(": ");
  const std::string_view rest = colon == std::string_view::npos ? "" : message.substr(colon + 2);
  return StartsWith(rest, kMark) && rest.size() > kMark.size() + kStateSize ? rest.substr(kMark.size()) : "";
}

/// For what PostgreSQL has and the server lacks, DuckDB would suggest a name that only looks alike.
std::string AdviceOnMissing(std::string_view message) {
  constexpr std::string_view kBefore = " with name ";
  const size_t end = message.find(" does not exist!");
  const size_t begin = message.find(kBefore);
  const bool is_type_or_function =
      StartsWith(message, "Catalog Error: Type") || StartsWith(message, "Catalog Error: Scalar");
  if (!is_type_or_function || end == std::string_view::npos || begin > end) return "";
  const std::string name = Lower(message.substr(begin + kBefore.size(), end - begin - kBefore.size()));
  static const std::vector<std::pair<std::string_view, const char*>> kAdviceByEnding = {
      {"range", "Compare with its two ends, or use OVERLAPS"},
      {"money", "Use numeric, and to_char to show it"},
      {"tsvector", "Search with ILIKE or ~*"},
      {"tsquery", "Search with ILIKE or ~*"},
      {"citext", "Compare lower() of both texts"},
      {"varbit", "Use bitstring"},
      {"hashtext", "Use md5(), or hash() for a number"},
      {"hashtextextended", "Use md5(), or hash() for a number"}};
  for (const auto& [ending, advice] : kAdviceByEnding) {
    if (EndsWith(name, ending)) return Quoted(name) + " does not exist on this server. " + advice;
  }
  return "";
}

}  // namespace

std::string WithSqlState(const char* sqlstate, std::string_view message) {
  return std::string(kMark).append(sqlstate).append(" ").append(message);
}

std::string SqlState(std::string_view message) {
  if (const std::string_view marked = AfterMark(message); !marked.empty())
    return std::string(marked.substr(0, kStateSize));
  struct Rule {
    std::string_view start;
    std::string_view part;
    const char* state;
  };
  static const std::vector<Rule> kRules = {
      {"", "nested too deeply", "54001"},
      {"", "over this server's limit", "54000"},
      {"Catalog", " is not an table", "25006"},
      {"Binder Error: Can only", "base table", "25006"},
      {"Parser", "", "42601"},
      {"Syntax", "must not end with escape character", "22025"},
      {"Syntax", "", "42601"},
      {"Catalog", "already exists", "42P07"},
      {"Catalog", "Function with name", "42883"},
      {"Catalog", "Table with name", "42P01"},
      {"Catalog", "", "42704"},
      {"Binder", "Referenced column", "42703"},
      {"Binder", "No function matches", "42883"},
      {"", "read-only mode", "25006"},
      {"Binder", "", "42000"},
      {"Permission", "", "42501"},
      {"IO", "\" is locked: ", "42501"},
      {"IO", "", "58030"},
      {"Conversion", "value is out of range", "22003"},
      {"Conversion", "Failed to cast decimal value", "22003"},
      {"Conversion", "", "22P02"},
      {"Out of Range", "", "22003"},
      {"Divide by Zero", "", "22012"},
      {"", "ivision by zero", "22012"},
      {"Constraint", "NOT NULL", "23502"},
      {"Constraint", "uplicate key", "23505"},
      {"Constraint", "", "23000"},
      {"Out of Memory", "", "53200"},
      {"", "bad_alloc", "53200"},
      {"Transaction", "Failed to commit: could not allocate", "53200"},
      {"Transaction", "Failed to commit: failed to allocate", "53200"},
      {"Transaction", "Failed to commit: Failed to allocate", "53200"},
      {"Transaction", "Failed to commit: failed to pin", "53200"},
      {"Transaction", "Failed to commit: failed to offload", "53200"},
      {"Not implemented", "Unknown TimeZone", "22023"},
      {"Not implemented", "", "0A000"},
      {"Transaction", "", "25000"},
      {"Invalid Input Error: Failed to cast value", "", "22P02"},
      {"Invalid Input", "", "22023"},
  };
  for (const Rule& rule : kRules) {
    if (StartsWith(message, rule.start) && message.find(rule.part) != std::string_view::npos) return rule.state;
  }
  return "XX000";
}

std::string ForAnalyst(std::string_view message) {
  if (const std::string_view marked = AfterMark(message); !marked.empty()) message = marked.substr(kStateSize + 1);
  if (SqlState(message) == "53200" && message.find("max_temp_directory_size") != std::string_view::npos) {
    return "Out of Memory Error: your role's temporary tables and spilled data have reached the server's spill_limit. "
           "Drop temporary tables, or ask the operator for more disk";
  }
  if (EndsWith(message, "std::bad_alloc")) {
    return "Out of Memory Error: the server's memory is full. Try again, with smaller values or fewer queries at once";
  }
  if (SqlState(message) == "25006" && message.find("read-only") == std::string_view::npos) {
    return "the owner's tables are read-only, and so are views. Change a copy made with CREATE TEMP TABLE ... AS";
  }
  if (std::string advice = AdviceOnMissing(message); !advice.empty()) return advice;
  message = message.substr(0, message.find("\n\nStack Trace:"));
  // DuckDB shows a line of the statement as it was translated, which its writer would not know again.
  const size_t line = message.rfind("\n\nLINE ");
  const bool is_translated = line != std::string_view::npos && message.find("_pg_", line) != std::string_view::npos;
  return std::string(is_translated ? message.substr(0, line) : message);
}

}  // namespace duckseal::postgres
