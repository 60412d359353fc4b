#pragma once

#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::postgres::functions {

/// For a kernel's argument that is nearly always the same in all rows, such as a unit or a template.
template <class Result, Result (*kParse)(Bytes)>
class LastParsed {
 public:
  const Result& operator()(Bytes text) {
    if (!result_ || text != text_) {
      result_ = kParse(text);
      text_ = text;
    }
    return *result_;
  }

 private:
  std::string text_;
  std::optional<Result> result_;
};

}  // namespace duckseal::postgres::functions
