#pragma once

#include <map>

#include "server/dialect/values/regex/tree.hpp"

namespace duckseal::postgres::regex {

/// The nondeterministic automaton of a pattern. Each part of the pattern has a range of states, and can be run by
/// itself in either direction by keeping within that range.
///
/// No automaton can compare a back reference. Where there is one, it accepts all that might match.
class Automaton {
 public:
  static constexpr unsigned kStateBits = 17;

  struct Edge {
    uint32_t target;
    /// Without one, the edge takes no character.
    const CharacterSet* set;
    PlaceCondition condition;
  };

  /// Notes the states in the tree's nodes. The tree has to outlive it.
  explicit Automaton(RegexTree& tree);
  Automaton(const Automaton&) = delete;
  Automaton& operator=(const Automaton&) = delete;

  size_t Size() const { return forward_.size(); }
  const std::vector<Edge>& EdgesOf(uint32_t state, bool is_backward) const {
    return (is_backward ? backward_ : forward_)[state];
  }

 private:
  void FindGroups(RegexNode& node);
  uint32_t Newest() const { return Size() - 1; }
  uint32_t NewState();
  void Link(uint32_t from, uint32_t to, const CharacterSet* set = nullptr, PlaceCondition condition = {});
  /// Makes a state, and an edge to it.
  uint32_t Extend(uint32_t from, const CharacterSet* set = nullptr, PlaceCondition condition = {});

  // Each of these goes on from the newest state, and ends in a newer one.
  void Build(RegexNode& node);
  void BuildChoice(RegexNode& choice);
  void BuildRepeat(RegexNode& repeat);
  std::vector<uint32_t> BuildOptionalRounds(RegexNode& part, size_t most);
  void BuildBackReference(size_t number);

  const std::vector<CharacterSet>& sets_;
  CharacterSet anything_{false};
  std::map<size_t, RegexNode*> groups_;
  /// A group is being built again, for a reference to it.
  bool is_copying_ = false;
  std::vector<std::vector<Edge>> forward_;
  std::vector<std::vector<Edge>> backward_;
};

}  // namespace duckseal::postgres::regex
