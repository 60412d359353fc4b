// A pattern, a newline and a text. Besides not crashing, the matcher must agree with itself.

#include "server/dialect/values/regex/regex.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/sql_error.hpp"
#include "fuzz/memory_file.hpp"
#include "server/dialect/values/regex/sql_patterns.hpp"
#include "server/dialect/values/unicode.hpp"

namespace {

using namespace duckseal::postgres;  // NOLINT(google-build-using-namespace)
using duckseal::Bytes;

void Require(bool condition) {
  if (!condition) std::abort();
}

void CheckMatches(Bytes pattern, Bytes text) {
  regex::Regex compiled(pattern, {});
  const bool is_found = compiled.IsFoundIn(text);
  std::optional<regex::TextSpan> last;
  compiled.Search(text);
  while (const std::optional<regex::TextSpan> match = compiled.NextMatch()) {
    Require(match->begin <= match->end && match->end <= text.size());
    Require(!last || (match->begin > last->begin && match->begin >= last->end));
    for (size_t number = 1; number <= compiled.GroupCount(); number++) {
      const std::optional<regex::TextSpan> group = compiled.Group(number);
      Require(!group || (match->begin <= group->begin && group->begin <= group->end && group->end <= match->end));
    }
    last = match;
  }
  Require(is_found == last.has_value());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input = duckseal::fuzz::Input(data, size);
  const Bytes pattern = input.substr(0, input.find('\n'));
  const Bytes text = input.substr(std::min(pattern.size() + 1, size));
  // Some patterns rightly take long. A loop that a cancel cannot stop shows as a timeout.
  const CancellationScope scope([checks = 0]() mutable { return ++checks > 2; });
  try {
    unicode::Decoded(input);
    CheckMatches(pattern, text);
    regex::WithBackslashAsEscape(pattern, "#");
    CheckMatches(regex::RegexForSimilar(pattern, "#"), text);
  } catch (const duckseal::SqlError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  } catch (const WorkCancelled&) {       // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
