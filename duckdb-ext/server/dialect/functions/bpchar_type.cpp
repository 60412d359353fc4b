// `char(n)`. Its values keep their padding, which comparisons ignore and a cast to text drops.

#include "core/base/sql_error.hpp"
#include "server/dialect/functions/areas.hpp"
#include "server/dialect/values/strings.hpp"

namespace duckseal::postgres::functions {

void AddBpcharType(Meanings& meanings) {
  constexpr int64_t kCostOfText = 1;
  const auto with_padding = [](const BpcharValue& value) { return value.bytes; };
  const auto without_padding = [](const BpcharValue& value) {
    return std::string(strings::WithoutPadding(value.bytes));
  };
  meanings.AddOwnType(
      Oid::kBpchar,
      {"VARCHAR", KernelOf([](Bytes text) { return BpcharValue{std::string(text)}; }), KernelOf(with_padding),
       KernelOf([=](const BpcharValue& value) { return ByteaValue{without_padding(value)}; })});
  meanings.AddConversion({KernelOf(without_padding), kCostOfText});
  meanings.Native("::text", without_padding);
  meanings.Native("_with_padding", with_padding);

  meanings.Otherwise("::bpchar", [](TypedCall& call) {
    const SqlType bpchar = SqlType::Of(Oid::kBpchar);
    if (call.Type(1).IsUnknown() || call.Type(1).Is(Oid::kBpchar)) return call.As(1, bpchar);
    return R"(CAST(pg."::text"(given(1)) AS )" + bpchar.holder + ")";
  });
  meanings.Native("fit bpchar", [](const BpcharValue& value, int32_t length) {
    if (length < 1) throw SqlError("22023", "length for type char must be at least 1");
    return BpcharValue{strings::Padded(value.bytes, length, " ", false)};
  });
  meanings.Sql("octet_length(bpchar)", "pg.octet_length(pg._with_padding($1))");
}

}  // namespace duckseal::postgres::functions
