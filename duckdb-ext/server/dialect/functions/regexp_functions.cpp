// regexp_replace and its kin, and substring with a pattern.

#include <memory>

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/functions/patterns.hpp"
#include "server/dialect/values/regex/regex.hpp"
#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::functions {
namespace {

using regex::Regex;
using regex::TextSpan;
using Texts = ArrayOf<std::string>;

/// As in PostgreSQL.
constexpr size_t kLongestResult = size_t{1} << 30U;

/// The patterns that a kernel has met in one chunk of rows.
class RecentPatterns {
 public:
  /// Refuses the flag g.
  Regex& Get(Bytes pattern, Bytes flags) {
    if (IsGlobal(flags)) {
      throw SqlError("22023", "only regexp_matches() and regexp_replace() support the \"global\" option. Drop the g");
    }
    return GetWithAnyFlags(pattern, flags);
  }

  Regex& GetWithAnyFlags(Bytes pattern, Bytes flags) {
    constexpr size_t kMostKept = 16;
    NoteWork(pattern.size() + flags.size());
    for (const Kept& kept : kept_) {
      if (kept.pattern == pattern && kept.flags == flags) return *kept.regex;
    }
    if (kept_.size() == kMostKept) kept_.pop_back();
    auto regex = std::make_shared<Regex>(pattern, regex::RegexOptions::OfFlags(flags));
    return *kept_.emplace_back(Kept{std::string(pattern), std::string(flags), std::move(regex)}).regex;
  }

  static bool IsGlobal(Bytes flags) { return flags.find('g') != Bytes::npos; }

 private:
  struct Kept {
    std::string pattern;
    std::string flags;
    std::shared_ptr<Regex> regex;
  };
  std::vector<Kept> kept_;
};

/// Makes a kernel of a function whose first parameter is the patterns.
template <class Result, class... Arguments>
auto WithPatterns(Result (*function)(RecentPatterns&, Arguments...)) {
  return [function, patterns = RecentPatterns()](Arguments... arguments) mutable {
    return function(patterns, arguments...);
  };
}

void RequireWithin(const char* parameter, int32_t value, int32_t least, int32_t most = INT32_MAX) {
  if (value >= least && value <= most) return;
  throw SqlError("22023", "invalid value for parameter " + Quoted(parameter) + ": " + std::to_string(value));
}

/// The place of a character, which counts from 1. A search from beyond the text finds not even an empty match.
size_t PlaceOf(Bytes text, int32_t start) {
  RequireWithin("start", start, 1);
  const size_t before = start - 1;
  return before > 0 && before > unicode::Length(text) ? text.size() + 1 : unicode::SizeOfFirst(text, before);
}

Bytes Between(Bytes text, size_t begin, size_t end) { return Slice(text, begin, end - begin); }

std::optional<std::string> TextOf(Bytes text, std::optional<TextSpan> span) {
  return span ? std::optional<std::string>(Between(text, span->begin, span->end)) : std::nullopt;
}

/// Without groups, the whole match counts as the first.
std::optional<TextSpan> GroupOrMatch(Regex& regex, size_t number) {
  return regex.Group(number == 1 && regex.GroupCount() == 0 ? 0 : number);
}

Texts GroupsOf(Regex& regex, Bytes text) {
  Texts groups = {TextOf(text, GroupOrMatch(regex, 1))};
  for (size_t number = 2; number <= regex.GroupCount(); number++) groups.push_back(TextOf(text, regex.Group(number)));
  return groups;
}

std::optional<TextSpan> GroupOfMatch(Regex& regex, Bytes text, int32_t start, int32_t match, int32_t group) {
  RequireWithin("n", match, 1);
  RequireWithin("subexpr", group, 0);
  regex.Search(text, PlaceOf(text, start));
  for (int32_t count = 0; count < match; count++) {
    if (!regex.NextMatch()) return std::nullopt;
  }
  return GroupOrMatch(regex, group);
}

/// `\1` to `\9` are groups, `\&` is the match and `\\` a backslash. Any other backslash stays.
void AppendReplacement(std::string& out, Regex& regex, Bytes text, Bytes replacement) {
  for (size_t at = 0; at < replacement.size(); at++) {
    const char escaped = replacement[at] == '\\' && at + 1 < replacement.size() ? replacement[at + 1] : '\0';
    const size_t size_before = out.size();
    if (escaped == '&' || (escaped >= '1' && escaped <= '9')) {
      const std::optional<TextSpan> group = regex.Group(escaped == '&' ? 0 : escaped - '0');
      if (group) out += Between(text, group->begin, group->end);
      at++;
    } else {
      out += replacement[at];
      if (escaped == '\\') at++;
    }
    NoteWork(out.size() - size_before);
    if (out.size() > kLongestResult) throw SqlError("54000", "the result of regexp_replace() would be over 1 GB");
  }
}

/// Replaces the match of that number, or with 0 all.
std::string ReplaceFrom(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes replacement, int32_t start,
                        int32_t number, Bytes flags) {
  RequireWithin("n", number, 0);
  Regex& regex = patterns.GetWithAnyFlags(pattern, flags);
  regex.Search(text, PlaceOf(text, start));
  std::string out;
  size_t copied = 0;
  for (int64_t count = 1; number == 0 || count <= number; count++) {
    const std::optional<TextSpan> match = regex.NextMatch();
    if (!match) break;
    if (count < number) continue;
    out += Between(text, copied, match->begin);
    AppendReplacement(out, regex, text, replacement);
    copied = match->end;
  }
  out += text.substr(copied);
  return out;
}

std::string Replace(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes replacement, Bytes flags) {
  return ReplaceFrom(patterns, text, pattern, replacement, 1, RecentPatterns::IsGlobal(flags) ? 0 : 1, flags);
}

bool Like(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes flags) {
  return patterns.Get(pattern, flags).IsFoundIn(text);
}

std::optional<Texts> Match(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes flags) {
  Regex& regex = patterns.Get(pattern, flags);
  regex.Search(text);
  return regex.NextMatch() ? std::optional(GroupsOf(regex, text)) : std::nullopt;
}

ArrayOf<Texts> Matches(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes flags) {
  Regex& regex = patterns.GetWithAnyFlags(pattern, flags);
  const bool is_global = RecentPatterns::IsGlobal(flags);
  regex.Search(text);
  ArrayOf<Texts> matches;
  while ((is_global || matches.empty()) && regex.NextMatch()) {
    NoteWork(regex.GroupCount());
    matches.emplace_back(GroupsOf(regex, text));
  }
  return matches;
}

Texts SplitText(RecentPatterns& patterns, Bytes text, Bytes pattern, Bytes flags) {
  Regex& regex = patterns.Get(pattern, flags);
  regex.Search(text);
  Texts pieces;
  size_t begin = 0;
  while (const std::optional<TextSpan> match = regex.NextMatch()) {
    // An empty match splits nothing at an end of the text, or right after another match.
    if (match->end == begin || match->begin == text.size()) continue;
    pieces.emplace_back(Between(text, begin, match->begin));
    begin = match->end;
  }
  pieces.emplace_back(text.substr(begin));
  return pieces;
}

int32_t CountMatches(RecentPatterns& patterns, Bytes text, Bytes pattern, int32_t start, Bytes flags) {
  Regex& regex = patterns.Get(pattern, flags);
  regex.Search(text, PlaceOf(text, start));
  size_t count = 0;
  while (regex.NextMatch()) count++;
  return static_cast<int32_t>(count);
}

int32_t Position(RecentPatterns& patterns, Bytes text, Bytes pattern, int32_t start, int32_t match, int32_t wants_end,
                 Bytes flags, int32_t group) {
  RequireWithin("endoption", wants_end, 0, 1);
  const std::optional<TextSpan> span = GroupOfMatch(patterns.Get(pattern, flags), text, start, match, group);
  return span ? static_cast<int32_t>(1 + unicode::Length(text.substr(0, wants_end == 1 ? span->end : span->begin))) : 0;
}

std::optional<std::string> Substring(RecentPatterns& patterns, Bytes text, Bytes pattern, int32_t start, int32_t match,
                                     Bytes flags, int32_t group) {
  return TextOf(text, GroupOfMatch(patterns.Get(pattern, flags), text, start, match, group));
}

struct FurtherParameter {
  const char* type;
  /// Null if it has to be given.
  const char* default_value;
};

/// Defines the forms of a function that takes a text, a pattern and then these. Its kernel is `_name`, and takes all.
void AddForms(Meanings& meanings, const std::string& name, const std::vector<FurtherParameter>& parameters) {
  for (size_t given = 0; given <= parameters.size(); given++) {
    if (given < parameters.size() && parameters[given].default_value == nullptr) continue;
    std::string signature = name + "(text, text";
    std::string rest = ", $2";
    for (size_t i = 0; i < parameters.size(); i++) {
      if (i < given) signature.append(", ").append(parameters[i].type);
      rest += i < given ? ", $" + std::to_string(i + 3) : std::string(", ") + parameters[i].default_value;
    }
    meanings.Custom(signature + ")",
                    [=](TypedCall& call) { return "pg._" + name + "(" + TextToMatch(call) + rest + ")"; });
  }
}

}  // namespace

void AddRegexpFunctions(Meanings& meanings) {
  constexpr FurtherParameter kText{"text", nullptr};
  constexpr FurtherParameter kNumber{"int4", nullptr};
  constexpr FurtherParameter kFlags{"text", "''"};
  constexpr FurtherParameter kOne{"int4", "1"};
  constexpr FurtherParameter kZero{"int4", "0"};
  const auto add = [&](const std::string& name, auto function, const std::vector<FurtherParameter>& parameters) {
    meanings.Native("_" + name, WithPatterns(function));
    AddForms(meanings, name, parameters);
  };
  add("regexp_like", Like, {kFlags});
  add("regexp_match", Match, {kFlags});
  add("regexp_matches", Matches, {kFlags});
  add("regexp_split_to_array", SplitText, {kFlags});
  add("regexp_split_to_table", SplitText, {kFlags});
  add("regexp_replace", Replace, {kText, kFlags});
  add("regexp_replace", ReplaceFrom, {kText, kNumber, kOne, kFlags});
  add("regexp_count", CountMatches, {kOne, kFlags});
  add("regexp_instr", Position, {kOne, kOne, kZero, kFlags, kZero});
  add("regexp_substr", Substring, {kOne, kOne, kFlags, kZero});
  meanings.GivesRows("regexp_matches");
  meanings.GivesRows("regexp_split_to_table");
  meanings.Sql("substring(text, text)", "pg.regexp_substr($1, $2, 1, 1, '', 1)");
}

}  // namespace duckseal::postgres::functions
