#include "server/dialect/values/regex/group_finder.hpp"

#include <algorithm>

#include "server/dialect/values/unicode.hpp"

// NOLINTBEGIN(misc-no-recursion): the parser bounds the tree's depth
namespace duckseal::postgres::regex {
namespace {

using Kind = RegexNode::Kind;

/// A sequence is cut into a piece for each part, and a repeat into one for each round.
const RegexNode& PartForPiece(const RegexNode& node, size_t index) {
  return node.parts[node.kind == Kind::kSequence ? index : 0];
}

bool IsOnlyBackReference(const RegexNode& node) {
  return (node.kind == Kind::kRepeat && node.most > 0 ? node.parts[0] : node).kind == Kind::kBackReference;
}

}  // namespace

void GroupFinder::Forget(const RegexNode& node) {
  NoteWork(node.last_group - node.first_group);
  for (size_t number = node.first_group; number <= node.last_group; number++) spans_[number].reset();
}

/// If it fails, the node's groups have no spans.
bool GroupFinder::Assign(const RegexNode& node, TextSpan span) {
  if (!node.HasGroupsOrReferences()) return true;
  Forget(node);
  if (AssignInside(node, span)) return true;
  Forget(node);
  return false;
}

bool GroupFinder::AssignInside(const RegexNode& node, TextSpan span) {
  switch (node.kind) {
    case Kind::kBackReference:
      return RepeatsGroup(node.number, 1, 1, span);
    case Kind::kGroup:
      spans_[node.number] = span;
      return Assign(node.parts[0], span);
    case Kind::kChoice:
      return std::any_of(node.parts.begin(), node.parts.end(), [&](const RegexNode& branch) {
        return scanner_.Matches(branch.states, span) && Assign(branch, span);
      });
    case Kind::kRepeat:
      return AssignRepeat(node, span);
    default:
      return node.parts.size() == 1 ? Assign(node.parts[0], span) : AssignPieces(node, span);
  }
}

/// Groups tell of the last round.
bool GroupFinder::AssignRepeat(const RegexNode& repeat, TextSpan span) {
  const RegexNode& part = repeat.parts[0];
  if (part.kind == Kind::kBackReference) return RepeatsGroup(part.number, repeat.least, repeat.most, span);
  if (repeat.least > 0 && !repeat.has_back_references) {
    // The earlier rounds choose together, and may leave the last one nothing.
    Continuations last_round;
    FindContinuations(part.states, span, last_round);
    const std::optional<size_t> cut =
        scanner_.BestEnd({repeat.states.first, part.states.first}, repeat.PrefersShortest(), span,
                         [&](size_t end) -> bool { return last_round.has[span.end - end]; });
    return cut && Assign(part, {*cut, span.end});
  }
  if (span.begin < span.end) return AssignPieces(repeat, span);
  const bool tries_empty_round = repeat.least > 0 || !part.PrefersShortest();
  return (tries_empty_round && scanner_.Matches(part.states, span) && Assign(part, span)) || repeat.least == 0;
}

bool GroupFinder::AssignPieces(const RegexNode& node, TextSpan span) {
  std::vector<size_t> begins = {span.begin};
  std::optional<size_t> tried;
  Continuations continuations;
  while (!begins.empty()) {
    const size_t index = begins.size() - 1;
    const RegexNode& part = PartForPiece(node, index);
    tried = EndOfPiece(node, index, {begins.back(), span.end}, tried, continuations);
    if (!tried) {  // The piece before has to end elsewhere.
      tried = begins.back();
      begins.pop_back();
    } else if (Assign(part, {begins.back(), *tried})) {
      if (node.kind == Kind::kSequence ? index + 1 == node.parts.size() : *tried == span.end) return true;
      begins.push_back(*std::exchange(tried, std::nullopt));
    }
  }
  return false;
}

/// The best end for the piece that `rest` begins with, or the next best after the one that was `tried`.
std::optional<size_t> GroupFinder::EndOfPiece(const RegexNode& node, size_t index, TextSpan rest,
                                              std::optional<size_t> tried, Continuations& continuations) {
  const RegexNode& part = PartForPiece(node, index);
  const bool is_round = node.kind == Kind::kRepeat;
  if (index + 1 == (is_round ? node.most : node.parts.size())) {
    if (tried) return std::nullopt;
    // A back reference sees a mismatch sooner than a scan does.
    const bool needs_scan = node.has_back_references && !IsOnlyBackReference(part);
    return !needs_scan || scanner_.Matches(part.states, rest) ? std::optional(rest.end) : std::nullopt;
  }
  // With back references, the automaton rules out too little to be worth a scan for each try.
  if (!node.has_back_references) {
    const uint32_t next =
        is_round ? node.after_rounds[std::min(index, node.after_rounds.size() - 1)] : part.states.last;
    FindContinuations({next, node.states.last}, rest, continuations);
  }
  return scanner_.BestEnd(part.states, part.PrefersShortest(), rest, [&](size_t end) {
    if (tried && (part.PrefersShortest() ? end <= *tried : end >= *tried)) return false;
    return !(is_round && end == rest.begin) && (node.has_back_references || continuations.has[rest.end - end]);
  });
}

/// All rounds of an unlimited repeat go on from one state, so one scan does for them.
void GroupFinder::FindContinuations(StateRange states, TextSpan span, Continuations& continuations) {
  if (continuations.first_state == states.first && continuations.has.size() > span.end - span.begin) return;
  continuations.first_state = states.first;
  continuations.has.assign(span.end - span.begin + 1, false);
  NoteWork(continuations.has.size() / 64);
  scanner_.Scan({states, true}, span, [&](size_t at) {
    continuations.has[span.end - at] = true;
    return true;
  });
}

bool GroupFinder::RepeatsGroup(size_t number, size_t least, size_t most, TextSpan span) const {
  if (!spans_[number]) return false;
  const Bytes group = scanner_.Text(*spans_[number]);
  Bytes rest = scanner_.Text(span);
  if (group.empty()) return rest.empty();
  size_t rounds = 0;
  for (; !rest.empty() && rounds < most; rounds++) {
    for (Bytes wanted = group; !wanted.empty();) {
      NoteWork(1);
      if (rest.empty()) return false;
      const char32_t one = unicode::TakeCharacter(wanted);
      const char32_t other = unicode::TakeCharacter(rest);
      if (one != other && !(tree_.ignores_case && unicode::ToLower(one) == unicode::ToLower(other))) return false;
    }
  }
  return rest.empty() && rounds >= least;
}

}  // namespace duckseal::postgres::regex
// NOLINTEND(misc-no-recursion)
