#pragma once

#include "core/base/bytes.hpp"
#include "core/base/error.hpp"

namespace duckseal {

/// Copying or comparing parsed JSON recurses. What one party sends must not overflow a stack beside another's keys.
inline Bytes ShallowJson(Bytes json) {
  constexpr int kMostDepth = 64;
  int depth = 0;
  bool is_in_text = false;
  for (size_t at = 0; at < json.size(); at++) {
    const char character = json[at];
    if (character == '"') is_in_text = !is_in_text;
    if (is_in_text) {
      if (character == '\\') at++;
    } else if (character == ']' || character == '}') {
      depth--;
    } else if ((character == '[' || character == '{') && ++depth > kMostDepth) {
      throw Damaged("its JSON is nested too deeply");
    }
  }
  return json;
}

}  // namespace duckseal
