#pragma once

// PostgreSQL's regular expressions. DuckDB's have another syntax and other classes, and choose another match.
//
//   pattern_reader, tree   parse a pattern
//   automaton              gives each part of it states
//   state_sets             remembers the steps between sets of those states
//   text_scanner           takes those steps through a text
//   group_finder           says what each group matched, and checks back references

#include "server/dialect/values/regex/group_finder.hpp"

namespace duckseal::postgres::regex {

/// It learns as it searches, so each thread needs its own.
class Regex {
 public:
  Regex(Bytes pattern, RegexOptions options);

  size_t GroupCount() const { return tree_.groups; }
  bool IsFoundIn(Bytes text);

  /// Begins a search at a place of the text, which has to outlive the search. Anchors still see what is before it.
  void Search(Bytes text, size_t from = 0);
  /// The earliest match after the one before, and of those the longest, or the shortest if the pattern prefers that.
  std::optional<TextSpan> NextMatch();
  /// Of the latest match, which is group 0 itself. Nothing if there is no such group, or it took no part.
  std::optional<TextSpan> Group(size_t number);

 private:
  std::optional<size_t> EndOfMatchAt(size_t begin);

  RegexTree tree_;
  /// A scan from such an edge stops at the first character that does not fit.
  bool begins_with_text_;
  bool ends_with_text_;
  Automaton automaton_{tree_};
  TextScanner scanner_{tree_, automaton_};
  GroupFinder groups_{tree_, scanner_};

  /// Where a match may begin, with the earliest place last. No text of DuckDB's has 4 GiB.
  std::vector<uint32_t> begins_;
  TextSpan match_{0, 0};
  bool has_found_groups_ = false;
};

}  // namespace duckseal::postgres::regex
