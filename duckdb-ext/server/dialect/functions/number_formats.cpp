// to_char of numbers, and to_number.

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/number_templates.hpp"

namespace duckseal::postgres::functions {
namespace {

using Part = NumberTemplate::Part;

/// Most rows have the template of the row before.
class LastNumberTemplate {
 public:
  const NumberTemplate& For(Bytes text) {
    if (text != text_) {
      layout_ = NumberTemplate(text);
      text_ = text;
    }
    return layout_;
  }

 private:
  std::string text_;
  NumberTemplate layout_{""};
};

template <class Integer>
std::string FormatInteger(Integer value, const NumberTemplate& layout) {
  if (sizeof value < sizeof(int64_t) && layout.Has(Part::kExponent)) return FormatFloat<double>(value, layout);
  const std::optional<Int128> shifted = Numeric::Of(value).AsScaled(layout.shift);
  if (!shifted || *shifted != static_cast<Integer>(*shifted)) {
    throw SqlError("22003", "the integer is out of range once V has shifted it. Cast it to numeric");
  }
  return FormatNumber(Numeric::Of(value), layout);
}

template <class Number>
void AddToChar(Meanings& meanings, std::string (*format)(Number, const NumberTemplate&)) {
  meanings.Native("to_char", [format, last = LastNumberTemplate()](Number number, Bytes text) mutable {
    return format(number, last.For(text));
  });
}

}  // namespace

void AddNumberFormats(Meanings& meanings) {
  AddToChar(meanings, FormatInteger<int32_t>);
  AddToChar(meanings, FormatInteger<int64_t>);
  AddToChar(meanings, FormatFloat<float>);
  AddToChar(meanings, FormatFloat<double>);
  AddToChar(meanings, FormatNumber);
  meanings.Native("to_number", [last = LastNumberTemplate()](Bytes number, Bytes text) mutable {
    return text.empty() ? std::nullopt : std::optional(ReadNumber(number, last.For(text)));
  });
}

}  // namespace duckseal::postgres::functions
