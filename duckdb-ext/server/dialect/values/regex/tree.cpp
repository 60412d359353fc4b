#include "server/dialect/values/regex/tree.hpp"

#include <algorithm>
#include <set>

#include "core/base/sql_error.hpp"
#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/regex/pattern_reader.hpp"

// NOLINTBEGIN(misc-no-recursion): kDeepest bounds it
namespace duckseal::postgres::regex {
namespace {

using Kind = RegexNode::Kind;

constexpr size_t kLongestPattern = 50'000;
constexpr size_t kDeepest = 100;

bool AreOpposed(Greed one, Greed other) { return one != Greed::kNone && other != Greed::kNone && one != other; }

/// The first greed in a node is that of the whole.
void AddPart(RegexNode& whole, RegexNode part) {
  whole.has_both_greeds = whole.has_both_greeds || part.has_both_greeds || AreOpposed(whole.greed, part.greed);
  if (whole.greed == Greed::kNone) whole.greed = part.greed;
  whole.has_back_references = whole.has_back_references || part.has_back_references;
  if (whole.first_group == 0) whole.first_group = part.first_group;
  whole.last_group = std::max(whole.last_group, part.last_group);
  whole.parts.push_back(std::move(part));
}

RegexNode Repeated(RegexNode part, const Quantifier& quantifier) {
  RegexNode repeat(Kind::kRepeat);
  repeat.least = quantifier.least;
  repeat.most = quantifier.most;
  if (repeat.most == 0) {  // Nothing of the part counts then, but a back reference may still name a group of it.
    repeat.parts.push_back(std::move(part));
    return repeat;
  }
  if (repeat.least > 1 && part.has_back_references && part.kind != Kind::kBackReference) {
    throw SqlError("0A000", "a back reference in brackets with a count above 1 is not supported. Write them out");
  }
  repeat.greed = quantifier.greed;
  AddPart(repeat, std::move(part));
  return repeat;
}

class Parser {
 public:
  Parser(Bytes pattern, RegexOptions options) : reader_(pattern, options) {}

  RegexTree Parse() && {
    tree_.ignores_case = reader_.Options().ignores_case;
    if (reader_.Options().is_literal) {
      while (!reader_.IsAtEnd()) AddPart(tree_.root, Character());
    } else {
      tree_.root = Choice();
      if (!reader_.IsAtEnd()) RefuseAsInvalid("parentheses () not balanced");
    }
    return std::move(tree_);
  }

 private:
  RegexNode Choice() {
    RegexNode first = Sequence();
    if (!reader_.Sees(U"|")) return first;
    RegexNode choice(Kind::kChoice);
    choice.greed = Greed::kLongest;
    AddPart(choice, std::move(first));
    while (reader_.Take(U"|")) AddPart(choice, Sequence());
    return choice;
  }

  /// A match is shared out among a sequence's parts from left to right. PostgreSQL gives neighbours one share between
  /// them if they have no groups and agree in their greed, so those become one part.
  RegexNode Sequence() {
    RegexNode sequence(Kind::kSequence);
    RegexNode neighbours(Kind::kSequence);
    const auto close_neighbours = [&] {
      if (!neighbours.parts.empty()) AddPart(sequence, std::exchange(neighbours, RegexNode(Kind::kSequence)));
    };
    for (reader_.SkipComments(); !reader_.IsAtEnd() && !reader_.Sees(U"|") && !reader_.Sees(U")");) {
      RegexNode piece = Piece();
      const bool stands_alone =
          piece.HasGroupsOrReferences() || piece.has_both_greeds || AreOpposed(neighbours.greed, piece.greed);
      if (stands_alone) close_neighbours();
      AddPart(stands_alone ? sequence : neighbours, std::move(piece));
      reader_.SkipComments();
    }
    close_neighbours();
    return sequence;
  }

  RegexNode Piece() {
    NoteWork(100);
    if (reader_.TakeQuantifier()) RefuseAsInvalid("quantifier operand invalid. Put a backslash before a plain * + ? {");
    if (const std::optional<PlaceCondition> condition = TakeCondition()) {
      RegexNode node(Kind::kCondition);
      node.condition = *condition;
      tree_.facts_used |= condition->any_of;
      return node;
    }
    RegexNode atom = Atom();
    reader_.SkipComments();
    const std::optional<Quantifier> quantifier = reader_.TakeQuantifier();
    return quantifier ? Repeated(std::move(atom), *quantifier) : std::move(atom);
  }

  std::optional<PlaceCondition> TakeCondition() {
    const bool has_lines = reader_.Options().anchors_at_newline;
    const std::initializer_list<std::pair<std::u32string_view, PlaceCondition>> anchors = {
        {U"^", {has_lines ? kTextBegins | kAfterNewline : kTextBegins, false}},
        {U"$", {has_lines ? kTextEnds | kBeforeNewline : kTextEnds, false}},
        {U"\\A", {kTextBegins, false}},
        {U"\\Z", {kTextEnds, false}},
        {U"\\m", {kWordBegins, false}},
        {U"[[:<:]]", {kWordBegins, false}},
        {U"\\M", {kWordEnds, false}},
        {U"[[:>:]]", {kWordEnds, false}},
        {U"\\y", {kWordBegins | kWordEnds, false}},
        {U"\\Y", {kWordBegins | kWordEnds, true}},
    };
    for (const auto& [spelling, condition] : anchors) {
      if (reader_.Take(spelling)) return condition;
    }
    for (const std::u32string_view opening : {U"(?=", U"(?!", U"(?<=", U"(?<!"}) {
      if (reader_.Take(opening)) return PlaceCondition{Lookaround(opening[2] == '<'), opening.back() == '!'};
    }
    return std::nullopt;
  }

  Facts Lookaround(bool looks_behind) {
    const bool was_in_lookaround = std::exchange(is_in_lookaround_, true);
    RegexNode pattern = Bracketed();
    is_in_lookaround_ = was_in_lookaround;
    if (tree_.lookarounds.size() == kMostLookarounds) RefuseAsTooComplex("16 lookaheads and lookbehinds");
    tree_.lookarounds.push_back({std::move(pattern), looks_behind});
    return LookaroundFact(tree_.lookarounds.size() - 1);
  }

  RegexNode Atom() {
    if (reader_.Take(U"(?:")) return Bracketed();
    if (reader_.Sees(U"(?")) RefuseAsInvalid("groups have no names, and options such as (?i) go at the very start");
    if (reader_.Take(U"(")) return is_in_lookaround_ ? Bracketed() : Group();
    const std::optional<size_t> number = reader_.TakeBackReference(tree_.groups);
    if (!number) return Character();
    if (is_in_lookaround_ || closed_groups_.count(*number) == 0) RefuseAsInvalid("invalid backreference number");
    RegexNode reference(Kind::kBackReference, *number);
    reference.has_back_references = true;
    return reference;
  }

  RegexNode Character() {
    tree_.sets.push_back(reader_.TakeSet());
    return RegexNode(Kind::kCharacter, tree_.sets.size() - 1);
  }

  RegexNode Group() {
    RegexNode group(Kind::kGroup, ++tree_.groups);
    group.first_group = group.last_group = group.number;
    AddPart(group, Bracketed());
    closed_groups_.insert(group.number);
    return group;
  }

  RegexNode Bracketed() {
    if (++depth_ > kDeepest) RefuseAsTooComplex("100 levels of brackets");
    RegexNode inside = Choice();
    if (!reader_.Take(U")")) RefuseAsInvalid("parentheses () not balanced");
    depth_--;
    return inside;
  }

  PatternReader reader_;
  RegexTree tree_;
  std::set<size_t> closed_groups_;
  size_t depth_ = 0;
  bool is_in_lookaround_ = false;
};

}  // namespace

RegexTree ParsePattern(Bytes pattern, RegexOptions options) {
  if (pattern.size() > kLongestPattern) RefuseAsTooComplex("50,000 bytes");
  return Parser(pattern, options).Parse();
}

}  // namespace duckseal::postgres::regex
// NOLINTEND(misc-no-recursion)
