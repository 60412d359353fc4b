#include "server/dialect/values/regex/automaton.hpp"

#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/regex/pattern_reader.hpp"

// NOLINTBEGIN(misc-no-recursion): the parser bounds the tree's depth, and a copy of a group makes no further copy
namespace duckseal::postgres::regex {
namespace {

using Kind = RegexNode::Kind;

constexpr size_t kMostStates = 100'000;
static_assert(kMostStates < size_t{1} << Automaton::kStateBits);

}  // namespace

Automaton::Automaton(RegexTree& tree) : sets_(tree.sets) {
  anything_.Negate();
  FindGroups(tree.root);
  NewState();
  Build(tree.root);
  for (RegexTree::Lookaround& lookaround : tree.lookarounds) {
    NewState();
    Build(lookaround.pattern);
  }
}

void Automaton::FindGroups(RegexNode& node) {
  if (node.kind == Kind::kGroup) groups_[node.number] = &node;
  for (RegexNode& part : node.parts) FindGroups(part);
}

uint32_t Automaton::NewState() {
  if (Size() == kMostStates) RefuseAsTooComplex("100,000 parts, with each repetition counted");
  forward_.emplace_back();
  backward_.emplace_back();
  return Newest();
}

void Automaton::Link(uint32_t from, uint32_t to, const CharacterSet* set, PlaceCondition condition) {
  forward_[from].push_back({to, set, condition});
  backward_[to].push_back({from, set, condition});
}

uint32_t Automaton::Extend(uint32_t from, const CharacterSet* set, PlaceCondition condition) {
  Link(from, NewState(), set, condition);
  return Newest();
}

void Automaton::Build(RegexNode& node) {
  NoteWork(10);
  const uint32_t first = Newest();
  switch (node.kind) {
    case Kind::kCharacter:
      Extend(first, &sets_[node.number]);
      break;
    case Kind::kCondition:
      // A reference repeats its group's text in a place where the group's conditions need not hold.
      Extend(first, nullptr, is_copying_ ? PlaceCondition() : node.condition);
      break;
    case Kind::kBackReference:
      BuildBackReference(node.number);
      break;
    case Kind::kChoice:
      BuildChoice(node);
      break;
    case Kind::kRepeat:
      BuildRepeat(node);
      break;
    case Kind::kSequence:
    case Kind::kGroup:
      if (node.parts.empty()) Extend(first);
      for (RegexNode& part : node.parts) Build(part);
  }
  if (!is_copying_) node.states = {first, Newest()};
}

void Automaton::BuildChoice(RegexNode& choice) {
  const uint32_t first = Newest();
  std::vector<uint32_t> ends;
  for (RegexNode& branch : choice.parts) {
    Extend(first);
    Build(branch);
    ends.push_back(Newest());
  }
  const uint32_t last = NewState();
  for (const uint32_t end : ends) Link(end, last);
}

/// A round that must be there comes last, so all rounds before the last one have a range of states too.
void Automaton::BuildRepeat(RegexNode& repeat) {
  RegexNode& part = repeat.parts[0];
  const size_t least = repeat.has_back_references ? 0 : repeat.least;
  for (size_t round = 1; round < least; round++) Build(part);
  std::vector<uint32_t> after_rounds =
      BuildOptionalRounds(part, repeat.most == RegexNode::kUnlimited ? repeat.most : repeat.most - least);
  if (least > 0) Build(part);
  if (!is_copying_) repeat.after_rounds = std::move(after_rounds);
}

std::vector<uint32_t> Automaton::BuildOptionalRounds(RegexNode& part, size_t most) {
  // The rounds have states of their own between them, so that no way past a round is within its range.
  const uint32_t before = Extend(Newest());
  std::vector<uint32_t> after_rounds;
  if (most == RegexNode::kUnlimited) {
    Extend(before);
    Build(part);
    Link(Newest(), before);
    Extend(before);
    return {before};
  }
  for (size_t round = 0; round < most; round++) {
    Extend(Newest());
    Build(part);
    after_rounds.push_back(Extend(Newest()));
  }
  const uint32_t last = Extend(before);
  for (const uint32_t state : after_rounds) Link(state, last);
  return after_rounds;
}

void Automaton::BuildBackReference(size_t number) {
  if (is_copying_) {
    const uint32_t loop = Extend(Newest());
    Link(loop, loop, &anything_);
    Extend(loop);
    return;
  }
  is_copying_ = true;
  Build(*groups_.at(number));
  is_copying_ = false;
}

}  // namespace duckseal::postgres::regex
// NOLINTEND(misc-no-recursion)
