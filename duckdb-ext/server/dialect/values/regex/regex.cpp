#include "server/dialect/values/regex/regex.hpp"

#include <algorithm>

#include "core/base/sql_error.hpp"

namespace duckseal::postgres::regex {
namespace {

/// Whether the pattern begins with `^`, or ends with `$`, for that edge of the whole text.
bool IsAnchoredAt(Facts edge, const RegexNode& root) {
  const RegexNode* node = &root;
  while ((node->kind == RegexNode::Kind::kSequence || node->kind == RegexNode::Kind::kGroup) && !node->parts.empty()) {
    node = edge == kTextBegins ? &node->parts.front() : &node->parts.back();
  }
  return node->kind == RegexNode::Kind::kCondition && node->condition.any_of == edge;
}

}  // namespace

Regex::Regex(Bytes pattern, RegexOptions options)
    : tree_(ParsePattern(pattern, options)),
      begins_with_text_(IsAnchoredAt(kTextBegins, tree_.root)),
      ends_with_text_(IsAnchoredAt(kTextEnds, tree_.root)) {}

bool Regex::IsFoundIn(Bytes text) {
  if (tree_.root.has_back_references) {
    Search(text);
    return NextMatch().has_value();
  }
  scanner_.SetText(text);
  bool is_found = false;
  const ScanCourse course{tree_.root.states, ends_with_text_, !begins_with_text_ && !ends_with_text_};
  scanner_.Scan(course, scanner_.Whole(), [&](size_t /*place*/) {
    is_found = true;
    return false;
  });
  return is_found;
}

void Regex::Search(Bytes text, size_t from) {
  scanner_.SetText(text);
  match_ = {from, from};
  begins_.clear();
  if (from > text.size()) return;
  if (begins_with_text_) return begins_.push_back(from);
  scanner_.Scan({tree_.root.states, true, !ends_with_text_}, {from, text.size()}, [&](size_t begin) {
    begins_.push_back(begin);
    return true;
  });
}

std::optional<TextSpan> Regex::NextMatch() {
  for (bool has_missed = false; !begins_.empty();) {
    const size_t begin = begins_.back();
    begins_.pop_back();
    if (begin < match_.end) continue;
    const std::optional<size_t> end = EndOfMatchAt(begin);
    // Once a back reference has failed, PostgreSQL finds a match at the text's very end only at times.
    if (end && has_missed && begin == scanner_.Whole().end) {
      throw SqlError("0A000",
                     "a pattern with a back reference may not match empty text here. Make it need a character");
    }
    if (end) return match_ = {begin, *end};
    has_missed = true;
  }
  return std::nullopt;
}

std::optional<size_t> Regex::EndOfMatchAt(size_t begin) {
  const RegexNode& root = tree_.root;
  const TextSpan rest{begin, scanner_.Whole().end};
  has_found_groups_ = root.has_back_references;
  if (!root.has_back_references) {
    return scanner_.BestEnd(root.states, root.PrefersShortest(), rest, [](size_t /*end*/) { return true; });
  }
  std::vector<size_t> ends;
  scanner_.Scan({root.states}, rest, [&](size_t end) {
    ends.push_back(end);
    return true;
  });
  if (!root.PrefersShortest()) std::reverse(ends.begin(), ends.end());
  const auto found = std::find_if(ends.begin(), ends.end(), [&](size_t end) { return groups_.Find({begin, end}); });
  return found == ends.end() ? std::nullopt : std::optional(*found);
}

std::optional<TextSpan> Regex::Group(size_t number) {
  if (number == 0) return match_;
  if (number > tree_.groups) return std::nullopt;
  if (!std::exchange(has_found_groups_, true) && !groups_.Find(match_)) {
    throw Error("the groups of a regular expression do not fit its match");
  }
  return groups_.Group(number);
}

}  // namespace duckseal::postgres::regex
