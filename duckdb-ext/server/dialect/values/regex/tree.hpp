#pragma once

// A pattern after parsing.

#include <cstdint>
#include <vector>

#include "server/dialect/values/regex/character_set.hpp"
#include "server/dialect/values/regex/options.hpp"

namespace duckseal::postgres::regex {

/// What is true of a place between two characters, as bits.
using Facts = uint32_t;
constexpr Facts kTextBegins = 1U << 0U;
constexpr Facts kTextEnds = 1U << 1U;
constexpr Facts kAfterNewline = 1U << 2U;
constexpr Facts kBeforeNewline = 1U << 3U;
constexpr Facts kWordBegins = 1U << 4U;
constexpr Facts kWordEnds = 1U << 5U;
constexpr size_t kMostLookarounds = 16;
constexpr unsigned kFactBits = 6 + kMostLookarounds;
/// The lookaround of this index finds its pattern there.
constexpr Facts LookaroundFact(size_t index) { return kWordEnds << (index + 1); }

/// By default, it always holds.
struct PlaceCondition {
  Facts any_of = 0;
  bool is_negated = true;

  bool HoldsWith(Facts facts) const { return ((facts & any_of) != 0) != is_negated; }
};

/// The states of the automaton that stand for a part of a pattern. It is entered at the first, and left at the last.
struct StateRange {
  uint32_t first = 0;
  uint32_t last = 0;
};

enum class Greed { kNone, kLongest, kShortest };

struct RegexNode {
  enum class Kind { kCharacter, kCondition, kBackReference, kSequence, kChoice, kRepeat, kGroup };
  static constexpr size_t kUnlimited = SIZE_MAX;

  explicit RegexNode(Kind its_kind, size_t its_number = 0) : kind(its_kind), number(its_number) {}

  Kind kind;
  /// The index of a character's set, or the number of a group.
  size_t number;
  PlaceCondition condition;
  /// A repeat and a group have one.
  std::vector<RegexNode> parts;
  /// Of a repeat.
  size_t least = 1;
  size_t most = 1;

  // These sum up the node and all below it.
  Greed greed = Greed::kNone;
  bool has_both_greeds = false;
  bool has_back_references = false;
  /// Its groups have the numbers from the first to the last, which are 0 if there are none.
  size_t first_group = 0;
  size_t last_group = 0;

  // The automaton fills these in.
  StateRange states;
  /// Of a repeat that may be left out: where it goes on after 1 round, 2 rounds and so on. The last holds for all more.
  std::vector<uint32_t> after_rounds;

  bool PrefersShortest() const { return greed == Greed::kShortest; }
  /// It matters how it matches a span, and not only that it does.
  bool HasGroupsOrReferences() const { return last_group > 0 || has_back_references; }
};

struct RegexTree {
  struct Lookaround {
    RegexNode pattern;
    bool looks_behind;
  };

  RegexNode root{RegexNode::Kind::kSequence};
  std::vector<CharacterSet> sets;
  /// One that is inside another comes before it.
  std::vector<Lookaround> lookarounds;
  size_t groups = 0;
  Facts facts_used = 0;
  bool ignores_case = false;
};

/// Throws SqlError for a pattern that is invalid, not supported, or over a limit.
RegexTree ParsePattern(Bytes pattern, RegexOptions options);

}  // namespace duckseal::postgres::regex
