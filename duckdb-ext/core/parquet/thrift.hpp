#pragma once

// Thrift's compact protocol, one level at a time. A field stays in its wire form until it is asked for, so fields that
// later Parquet versions add survive a rewrite, and nothing is allocated for a count that the bytes cannot back.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::thrift {

constexpr int kDeepestNesting = 64;
constexpr size_t kMostFields = 256;

enum class Type : uint8_t {
  kStop,
  kTrue,
  kFalse,
  kI8,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid
};

/// The bytes end before the structure does.
class Truncated : public Damaged {
 public:
  Truncated() : Damaged("Thrift metadata ends too early") {}
};

using FieldId = int16_t;

class Struct {
 public:
  /// Reads one structure from the start of `bytes`. `used` receives its length.
  static Struct Parse(Bytes bytes, size_t* used = nullptr);

  std::string Serialize() const;
  /// Serializes to exactly `size` bytes by adding a field that every reader skips.
  std::string SerializePadded(size_t size) const;

  bool Has(FieldId id) const { return Find(id) != nullptr; }

  // The getters throw if the field is missing or has another type.
  int64_t Integer(FieldId id) const;
  int64_t Integer(FieldId id, int64_t fallback) const { return Has(id) ? Integer(id) : fallback; }
  /// An offset, length or count: not negative, and small enough that sums cannot overflow.
  uint64_t Size(FieldId id) const;
  bool Bool(FieldId id, bool fallback) const;
  Bytes Binary(FieldId id) const;
  Bytes Binary(FieldId id, Bytes fallback) const { return Has(id) ? Binary(id) : fallback; }
  Struct Child(FieldId id) const;
  Struct Child(FieldId id, const Struct& fallback) const { return Has(id) ? Child(id) : fallback; }
  /// The length of a list, without reading its elements.
  uint64_t Count(FieldId id) const;
  std::vector<Struct> Children(FieldId id, size_t limit) const;

  Struct& SetI16(FieldId id, uint64_t value) { return SetInteger(id, Type::kI16, value, INT16_MAX); }
  Struct& SetI32(FieldId id, uint64_t value) { return SetInteger(id, Type::kI32, value, INT32_MAX); }
  Struct& SetI64(FieldId id, uint64_t value) { return SetInteger(id, Type::kI64, value, INT64_MAX); }
  Struct& SetSignedI64(FieldId id, int64_t value);
  Struct& SetBool(FieldId id, bool value) { return Set(id, value ? Type::kTrue : Type::kFalse, {}); }
  Struct& SetBinary(FieldId id, Bytes value);
  Struct& SetChild(FieldId id, const Struct& value) { return Set(id, Type::kStruct, value.Serialize()); }
  Struct& SetChildren(FieldId id, const std::vector<Struct>& values);
  Struct& SetStrings(FieldId id, const std::vector<std::string>& values);
  Struct& SetEmptyEnums(FieldId id);
  Struct& Erase(FieldId id);
  Struct& ErasePadding();

 private:
  struct Field {
    FieldId id;
    Type type;
    std::string wire;
  };

  const Field* Find(FieldId id) const;
  Bytes Wire(FieldId id, Type type) const;
  Struct& Set(FieldId id, Type type, std::string wire);
  Struct& SetInteger(FieldId id, Type type, uint64_t value, uint64_t largest);

  std::vector<Field> fields_;  // Sorted by id.
};

/// Unsigned LEB128, which Snappy uses too.
void AppendVarint(std::string& out, uint64_t value);
uint64_t TakeVarint(Bytes& bytes);

}  // namespace duckseal::thrift
