#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "server/dialect/values/regex/automaton.hpp"

namespace duckseal::postgres::regex {

/// One way to run a part of an automaton over a text.
struct ScanCourse {
  StateRange states;
  bool is_backward = false;
  /// A match may begin at any place on the way, and not only at the first.
  bool begins_anywhere = false;
};

/// The sets of states that an automaton can be in at once, by number. A step from one to the next is worked out when it
/// is first needed and then kept, so most characters of a text cost one look-up, and none more than the pattern's size.
///
/// All is forgotten when it takes too much memory. So only the number that was given last is valid.
class StateSets {
 public:
  StateSets(const Automaton& automaton, const std::vector<CharacterSet>& sets);

  uint32_t First(const ScanCourse& course, Facts facts);

  /// `facts` are those of the place beyond the character.
  uint32_t Next(uint32_t set, char32_t character, Facts facts) {
    const uint32_t known = character < kAsciiSize && facts == 0 ? plain_steps_[IndexOf(set, character)] : kUnknown;
    return known != kUnknown ? known : Step(set, character, facts);
  }

  bool IsMatch(uint32_t set) const { return entries_[set].is_match; }
  /// No further character can lead to a match.
  bool IsFinal(uint32_t set) const { return entries_[set].is_final; }

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;
  using States = std::vector<uint32_t>;

  struct Entry {
    ScanCourse course;
    /// Those that take a character, and the one in which a match ends.
    const States* states;
    bool is_match;
    bool is_final;
  };

  size_t IndexOf(uint32_t set, char32_t character) const { return set * kinds_ + kind_of_[character]; }
  uint32_t Step(uint32_t set, char32_t character, Facts facts);
  States Closure(const ScanCourse& course, States pending, Facts facts);
  uint32_t NumberOf(const ScanCourse& course, States states);
  bool ForgetIfFull();

  const Automaton& automaton_;
  /// ASCII characters are of one kind if the pattern cannot tell them apart.
  std::array<uint8_t, kAsciiSize> kind_of_{};
  size_t kinds_ = 1;

  std::map<std::pair<uint64_t, States>, uint32_t> numbers_;
  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, uint32_t> firsts_;
  /// For ASCII, in places of which no fact is true.
  std::vector<uint32_t> plain_steps_;
  std::unordered_map<uint64_t, uint32_t> other_steps_;
  size_t bytes_kept_ = 0;

  /// For each state, the last closure that reached it.
  std::vector<uint64_t> reached_in_;
  uint64_t closures_ = 0;
};

}  // namespace duckseal::postgres::regex
