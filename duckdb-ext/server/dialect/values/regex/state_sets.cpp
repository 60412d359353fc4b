#include "server/dialect/values/regex/state_sets.hpp"

#include <algorithm>

#include "server/dialect/values/cancellation.hpp"

namespace duckseal::postgres::regex {
namespace {

constexpr size_t kMostBytesKept = size_t{4} << 20U;
/// Roughly, for a node of a map.
constexpr size_t kBytesOfNode = 64;

// The keys of the maps are made of these fields.
constexpr unsigned kCharacterBits = 21;
static_assert(2 * Automaton::kStateBits + 2 + kFactBits <= 64);
static_assert(kMostBytesKept / kBytesOfNode < uint64_t{1} << (63 - kCharacterBits - kFactBits));

uint64_t KeyOf(const ScanCourse& course) {
  const uint64_t range = uint64_t{course.states.first} << Automaton::kStateBits | course.states.last;
  return range << 2U | (course.is_backward ? 2U : 0U) | (course.begins_anywhere ? 1U : 0U);
}

uint32_t OriginOf(const ScanCourse& course) { return course.is_backward ? course.states.last : course.states.first; }
uint32_t GoalOf(const ScanCourse& course) { return course.is_backward ? course.states.first : course.states.last; }

bool IsWithin(const ScanCourse& course, uint32_t state) {
  return state >= course.states.first && state <= course.states.last;
}

}  // namespace

StateSets::StateSets(const Automaton& automaton, const std::vector<CharacterSet>& sets)
    : automaton_(automaton), reached_in_(automaton.Size()) {
  // Each set splits the kinds so far into the characters that it has, and the others.
  for (const CharacterSet& set : sets) {
    NoteWork(kAsciiSize);
    std::array<uint8_t, size_t{2} * kAsciiSize> counted_as{};
    kinds_ = 0;
    for (char32_t character = 0; character < kAsciiSize; character++) {
      uint8_t& count = counted_as[2 * kind_of_[character] + (set.Has(character) ? 1 : 0)];
      if (count == 0) count = ++kinds_;
      kind_of_[character] = count - 1;
    }
  }
}

uint32_t StateSets::First(const ScanCourse& course, Facts facts) {
  const uint64_t key = KeyOf(course) << kFactBits | facts;
  if (const auto found = firsts_.find(key); found != firsts_.end()) return found->second;
  ForgetIfFull();
  return firsts_[key] = NumberOf(course, Closure(course, {OriginOf(course)}, facts));
}

uint32_t StateSets::Step(uint32_t set, char32_t character, Facts facts) {
  const uint64_t kind = character < kAsciiSize ? kind_of_[character] : character;
  const uint64_t key = (uint64_t{set} << kCharacterBits | kind) << kFactBits | facts;
  if (const auto found = other_steps_.find(key); found != other_steps_.end()) return found->second;

  const ScanCourse course = entries_[set].course;
  States targets;
  if (course.begins_anywhere) targets.push_back(OriginOf(course));
  NoteWork(entries_[set].states->size());
  for (const uint32_t state : *entries_[set].states) {
    for (const Automaton::Edge& edge : automaton_.EdgesOf(state, course.is_backward)) {
      if (edge.set != nullptr && edge.set->Has(character)) targets.push_back(edge.target);
    }
  }
  const bool has_forgotten = ForgetIfFull();
  const uint32_t next = NumberOf(course, Closure(course, std::move(targets), facts));
  if (has_forgotten) return next;
  return (character < kAsciiSize && facts == 0 ? plain_steps_[IndexOf(set, character)] : other_steps_[key]) = next;
}

/// Adds what these states lead to without a character.
StateSets::States StateSets::Closure(const ScanCourse& course, States pending, Facts facts) {
  States states;
  closures_++;
  while (!pending.empty()) {
    const uint32_t state = pending.back();
    pending.pop_back();
    if (!IsWithin(course, state) || std::exchange(reached_in_[state], closures_) == closures_) continue;
    const std::vector<Automaton::Edge>& edges = automaton_.EdgesOf(state, course.is_backward);
    NoteWork(edges.size());
    bool takes_character = false;
    for (const Automaton::Edge& edge : edges) {
      takes_character = takes_character || edge.set != nullptr;
      if (edge.set == nullptr && edge.condition.HoldsWith(facts)) pending.push_back(edge.target);
    }
    if (takes_character || state == GoalOf(course)) states.push_back(state);
  }
  std::sort(states.begin(), states.end());
  return states;
}

uint32_t StateSets::NumberOf(const ScanCourse& course, States states) {
  bytes_kept_ += kBytesOfNode;  // For the step that leads here.
  const auto [found, is_new] = numbers_.try_emplace({KeyOf(course), std::move(states)}, entries_.size());
  if (!is_new) return found->second;
  const States& kept = found->first.second;
  const bool is_match = std::binary_search(kept.begin(), kept.end(), GoalOf(course));
  entries_.push_back({course, &kept, is_match, !course.begins_anywhere && kept.size() == (is_match ? 1 : 0)});
  plain_steps_.resize(entries_.size() * kinds_, kUnknown);
  bytes_kept_ += kBytesOfNode + sizeof(Entry) + sizeof(uint32_t) * (kept.capacity() + kinds_);
  return found->second;
}

bool StateSets::ForgetIfFull() {
  if (bytes_kept_ < kMostBytesKept) return false;
  numbers_.clear();
  entries_.clear();
  firsts_.clear();
  plain_steps_.clear();
  other_steps_.clear();
  bytes_kept_ = 0;
  return true;
}

}  // namespace duckseal::postgres::regex
