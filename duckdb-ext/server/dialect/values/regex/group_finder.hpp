#pragma once

#include "server/dialect/values/regex/text_scanner.hpp"

namespace duckseal::postgres::regex {

/// Shares a match out among the groups, once its whole span is known. As PostgreSQL's manual has it under "Regular
/// Expression Matching Rules", earlier parts choose first, each by its own greed, as far as the rest can still match.
///
/// Only a back reference can prove a choice wrong. Without one, no choice is ever taken back.
class GroupFinder {
 public:
  GroupFinder(const RegexTree& tree, TextScanner& scanner) : tree_(tree), scanner_(scanner), spans_(tree.groups + 1) {}

  /// The automaton has accepted the span. Returns whether the back references do too.
  bool Find(TextSpan match) { return Assign(tree_.root, match); }
  /// Nothing if the group took no part in the match.
  std::optional<TextSpan> Group(size_t number) const { return spans_.at(number); }

 private:
  /// The places in a span from which some states match to its end.
  struct Continuations {
    std::optional<uint32_t> first_state;
    /// By the bytes that are left from there.
    std::vector<bool> has;
  };

  bool Assign(const RegexNode& node, TextSpan span);
  bool AssignInside(const RegexNode& node, TextSpan span);
  bool AssignRepeat(const RegexNode& repeat, TextSpan span);
  bool AssignPieces(const RegexNode& node, TextSpan span);
  std::optional<size_t> EndOfPiece(const RegexNode& node, size_t index, TextSpan rest, std::optional<size_t> tried,
                                   Continuations& continuations);
  void FindContinuations(StateRange states, TextSpan span, Continuations& continuations);
  bool RepeatsGroup(size_t number, size_t least, size_t most, TextSpan span) const;
  void Forget(const RegexNode& node);

  const RegexTree& tree_;
  TextScanner& scanner_;
  std::vector<std::optional<TextSpan>> spans_;
};

}  // namespace duckseal::postgres::regex
