#pragma once

#include <optional>

#include "server/dialect/values/cancellation.hpp"
#include "server/dialect/values/regex/state_sets.hpp"

namespace duckseal::postgres::regex {

/// From one place of a text to a later one. A place is a count of bytes.
struct TextSpan {
  size_t begin;
  size_t end;
};

/// Runs parts of a pattern over a text of UTF-8, in time that is linear in its length.
class TextScanner {
 public:
  TextScanner(const RegexTree& tree, const Automaton& automaton) : tree_(tree), sets_(automaton, tree.sets) {}

  /// The text has to outlive the scans.
  void SetText(Bytes text);
  Bytes Text(TextSpan span) const { return Slice(text_, span.begin, span.end - span.begin); }
  TextSpan Whole() const { return {0, text_.size()}; }

  /// Goes through the span from one of its ends, and calls `visit(place)` wherever a match is complete, until that
  /// returns false. `visit` may not scan.
  template <class Visit>
  void Scan(const ScanCourse& course, TextSpan span, Visit visit) {
    const size_t start = course.is_backward ? span.end : span.begin;
    size_t at = start;
    uint32_t set = sets_.First(course, facts_[at]);
    while (!sets_.IsMatch(set) || visit(at)) {
      if (sets_.IsFinal(set) || (course.is_backward ? at <= span.begin : at >= span.end)) break;
      const char32_t character = course.is_backward ? TakeBefore(at) : TakeAfter(at);
      set = sets_.Next(set, character, facts_[at]);
    }
    NoteWork(course.is_backward ? start - at : at - start);
  }

  /// Where the shortest or longest match ends that begins with the span, among the ends that `is_allowed`.
  template <class IsAllowed>
  std::optional<size_t> BestEnd(StateRange states, bool prefers_shortest, TextSpan span, IsAllowed is_allowed) {
    std::optional<size_t> best;
    Scan({states}, span, [&](size_t end) {
      if (is_allowed(end)) best = end;
      return !(best && prefers_shortest);
    });
    return best;
  }

  bool Matches(StateRange states, TextSpan span) {
    return BestEnd(states, false, span, [&](size_t end) { return end == span.end; }).has_value();
  }

 private:
  char32_t TakeAfter(size_t& at) const {
    const auto byte = static_cast<unsigned char>(text_[at]);
    if (byte >= kAsciiSize) return TakeWideAfter(at);
    at++;
    return byte;
  }

  char32_t TakeBefore(size_t& at) const {
    const auto byte = static_cast<unsigned char>(text_[--at]);
    return byte < kAsciiSize ? byte : TakeWideAround(at);
  }

  char32_t TakeWideAfter(size_t& at) const;
  /// Moves back to the first byte of the character.
  char32_t TakeWideAround(size_t& at) const;
  void FindLines();
  void FindWords();

  const RegexTree& tree_;
  StateSets sets_;
  Bytes text_;
  /// Of each place, as far as the pattern asks for them.
  std::vector<Facts> facts_;
};

}  // namespace duckseal::postgres::regex
