#include "server/dialect/values/regex/text_scanner.hpp"

#include "server/dialect/values/unicode.hpp"

namespace duckseal::postgres::regex {

void TextScanner::SetText(Bytes text) {
  NoteWork(text.size());
  text_ = text;
  facts_.clear();
  facts_.resize(text.size() + 1);
  facts_.front() |= tree_.facts_used & kTextBegins;
  facts_.back() |= tree_.facts_used & kTextEnds;
  if ((tree_.facts_used & (kAfterNewline | kBeforeNewline)) != 0) FindLines();
  if ((tree_.facts_used & (kWordBegins | kWordEnds)) != 0) FindWords();
  // Run backward over all the text, a pattern is complete in just the places from which it is found ahead.
  for (size_t index = 0; index < tree_.lookarounds.size(); index++) {
    const RegexTree::Lookaround& lookaround = tree_.lookarounds[index];
    Scan({lookaround.pattern.states, !lookaround.looks_behind, true}, Whole(), [&](size_t at) {
      facts_[at] |= LookaroundFact(index);
      return true;
    });
  }
}

void TextScanner::FindLines() {
  for (size_t at = text_.find('\n'); at != Bytes::npos; at = text_.find('\n', at + 1)) {
    facts_[at] |= kBeforeNewline;
    facts_[at + 1] |= kAfterNewline;
  }
}

void TextScanner::FindWords() {
  bool was_in_word = false;
  for (size_t at = 0; at < text_.size();) {
    Facts& facts = facts_[at];
    const bool is_in_word = IsWordCharacter(TakeAfter(at));
    if (is_in_word != was_in_word) facts |= is_in_word ? kWordBegins : kWordEnds;
    was_in_word = is_in_word;
  }
  if (was_in_word) facts_.back() |= kWordEnds;
}

char32_t TextScanner::TakeWideAfter(size_t& at) const {
  Bytes rest = text_.substr(at);
  const char32_t character = unicode::TakeCharacter(rest);
  at = text_.size() - rest.size();
  return character;
}

char32_t TextScanner::TakeWideAround(size_t& at) const {
  while (at > 0 && (static_cast<unsigned char>(text_[at]) & 0xC0U) == 0x80U) at--;
  size_t after = at;
  return TakeWideAfter(after);
}

}  // namespace duckseal::postgres::regex
