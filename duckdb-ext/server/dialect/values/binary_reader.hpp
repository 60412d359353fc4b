#pragma once

#include <optional>
#include <string>

#include "core/base/bytes.hpp"
#include "core/base/sql_error.hpp"

namespace duckseal::postgres {

/// After this the two sides no longer agree where messages begin, so the connection ends.
class ProtocolViolation : public SqlError {
 public:
  explicit ProtocolViolation(const std::string& message) : SqlError("08P01", message) {}
};

/// Reads the fields of a message, or of a value in binary format.
class BinaryReader {
 public:
  explicit BinaryReader(Bytes body) : rest_(body) {}

  template <class Integer>
  Integer Take() {
    return LoadBigEndian<Integer>(TakeBytes(sizeof(Integer)));
  }
  Bytes TakeBytes(size_t size);
  /// Up to a zero byte.
  std::string TakeString();
  /// A length, or -1 for NULL, and that many bytes.
  std::optional<std::string> TakeValue();
  bool AtEnd() const { return rest_.empty(); }

 private:
  Bytes rest_;
};

}  // namespace duckseal::postgres
