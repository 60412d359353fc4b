#include "server/dialect/values/binary_reader.hpp"

namespace duckseal::postgres {

Bytes BinaryReader::TakeBytes(size_t size) {
  if (size > rest_.size()) throw ProtocolViolation("a message is malformed");
  const Bytes taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string BinaryReader::TakeString() {
  std::string text(TakeBytes(rest_.find('\0')));
  rest_.remove_prefix(1);
  return text;
}

std::optional<std::string> BinaryReader::TakeValue() {
  const auto size = Take<uint32_t>();
  return size == UINT32_MAX ? std::nullopt : std::optional<std::string>(TakeBytes(size));
}

}  // namespace duckseal::postgres
