#include "core/parquet/thrift.hpp"

#include <algorithm>

namespace duckseal::thrift {
namespace {

constexpr FieldId kPaddingField = 1000;

[[noreturn]] void Malformed() { throw Damaged("Thrift metadata is malformed"); }

Bytes Take(Bytes& bytes, uint64_t size) {
  if (size > bytes.size()) throw Truncated();
  const Bytes taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

uint8_t TakeByte(Bytes& bytes) { return static_cast<uint8_t>(Take(bytes, 1)[0]); }
int64_t Unzigzag(uint64_t value) { return static_cast<int64_t>((value >> 1U) ^ (0 - (value & 1U))); }

struct ListHeader {
  uint64_t count;
  Type element;
};

ListHeader TakeListHeader(Bytes& bytes) {
  const uint8_t byte = TakeByte(bytes);
  const uint64_t count = byte >> 4U == 15 ? TakeVarint(bytes) : byte >> 4U;
  if (count > bytes.size()) throw Truncated();
  return {count, static_cast<Type>(byte & 15U)};
}

std::string ListPrefix(size_t count, Type element) {
  std::string out(1, static_cast<char>(std::min<size_t>(count, 15) << 4U | static_cast<uint8_t>(element)));
  if (count >= 15) AppendVarint(out, count);
  return out;
}

/// Advances `id` to the next field and returns its type.
Type TakeFieldHeader(Bytes& bytes, FieldId& id) {
  const uint8_t byte = TakeByte(bytes);
  const auto type = static_cast<Type>(byte & 15U);
  if (type == Type::kStop) return type;
  const int64_t next = byte >> 4U != 0 ? id + (byte >> 4U) : Unzigzag(TakeVarint(bytes));
  if (next < INT16_MIN || next > INT16_MAX) Malformed();
  id = static_cast<FieldId>(next);
  return type;
}

void AppendFieldHeader(std::string& out, FieldId previous, FieldId id, Type type) {
  const int delta = id - previous;
  const bool is_short = delta > 0 && delta <= 15;
  out += static_cast<char>((is_short ? delta * 16 : 0) + static_cast<uint8_t>(type));
  if (!is_short) AppendVarint(out, id >= 0 ? 2 * id : -2 * id - 1);
}

void Skip(Bytes& bytes, Type type, int depth);

/// A boolean is part of its field's header, but takes a byte of its own in a container.
void SkipElement(Bytes& bytes, Type type, int depth) {  // NOLINT(misc-no-recursion): bounded by kDeepestNesting
  Skip(bytes, type == Type::kTrue || type == Type::kFalse ? Type::kI8 : type, depth);
}

void Skip(Bytes& bytes, Type type, int depth) {  // NOLINT(misc-no-recursion): bounded by kDeepestNesting
  if (depth > kDeepestNesting) throw Damaged("Thrift metadata is nested more than 64 levels deep");
  switch (type) {
    case Type::kTrue:
    case Type::kFalse:
      return;
    case Type::kI8:
    case Type::kDouble:
    case Type::kUuid:
      Take(bytes, type == Type::kI8 ? 1 : type == Type::kDouble ? 8 : 16);
      return;
    case Type::kI16:
    case Type::kI32:
    case Type::kI64:
      TakeVarint(bytes);
      return;
    case Type::kBinary:
      Take(bytes, TakeVarint(bytes));
      return;
    case Type::kList:
    case Type::kSet:
      for (ListHeader list = TakeListHeader(bytes); list.count > 0; list.count--) {
        SkipElement(bytes, list.element, depth + 1);
      }
      return;
    case Type::kMap: {
      uint64_t count = TakeVarint(bytes);
      for (const uint8_t types = count > 0 ? TakeByte(bytes) : 0; count > 0; count--) {
        SkipElement(bytes, static_cast<Type>(types >> 4U), depth + 1);
        SkipElement(bytes, static_cast<Type>(types & 15U), depth + 1);
      }
      return;
    }
    case Type::kStruct: {
      FieldId id = 0;
      for (Type field{}; (field = TakeFieldHeader(bytes, id)) != Type::kStop;) Skip(bytes, field, depth + 1);
      return;
    }
    default:
      Malformed();
  }
}

}  // namespace

void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out += static_cast<char>(value | 0x80U);
  out += static_cast<char>(value);
}

uint64_t TakeVarint(Bytes& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = TakeByte(bytes);
    value |= static_cast<uint64_t>(byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  Malformed();
}

Struct Struct::Parse(Bytes bytes, size_t* used) {
  Struct out;
  out.fields_.reserve(8);
  Bytes rest = bytes;
  FieldId id = 0;
  for (Type type{}; (type = TakeFieldHeader(rest, id)) != Type::kStop;) {
    const Bytes start = rest;
    Skip(rest, type, 1);
    if (out.Has(id) || out.fields_.size() == kMostFields) Malformed();
    out.Set(id, type, std::string(start.substr(0, start.size() - rest.size())));
  }
  if (used != nullptr) *used = bytes.size() - rest.size();
  return out;
}

std::string Struct::Serialize() const {
  std::string out;
  FieldId previous = 0;
  for (const Field& field : fields_) {
    AppendFieldHeader(out, previous, field.id, field.type);
    out += field.wire;
    previous = field.id;
  }
  out += '\0';
  return out;
}

std::string Struct::SerializePadded(size_t size) const {
  std::string out = Serialize();
  out.pop_back();
  AppendFieldHeader(out, kPaddingField, kPaddingField, Type::kBinary);
  // The length always takes two bytes, so that every size can be reached.
  if (size < out.size() + 3 || size - out.size() - 3 >= 1U << 14U) Malformed();
  const size_t length = size - out.size() - 3;
  out += {static_cast<char>(length | 0x80U), static_cast<char>(length >> 7U)};
  out.resize(size, '\0');
  return out;
}

const Struct::Field* Struct::Find(FieldId id) const {
  const auto found = std::find_if(fields_.begin(), fields_.end(), [&](const Field& field) { return field.id == id; });
  return found == fields_.end() ? nullptr : &*found;
}

Bytes Struct::Wire(FieldId id, Type type) const {
  const Field* field = Find(id);
  if (field == nullptr || field->type != type) Malformed();
  return field->wire;
}

int64_t Struct::Integer(FieldId id) const {
  const Field* field = Find(id);
  if (field == nullptr || field->type < Type::kI16 || field->type > Type::kI64) Malformed();
  Bytes wire = field->wire;
  return Unzigzag(TakeVarint(wire));
}

uint64_t Struct::Size(FieldId id) const {
  const int64_t value = Integer(id);
  if (value < 0 || value > int64_t{1} << 56U) Malformed();
  return static_cast<uint64_t>(value);
}

bool Struct::Bool(FieldId id, bool fallback) const {
  const Field* field = Find(id);
  if (field == nullptr) return fallback;
  if (field->type != Type::kTrue && field->type != Type::kFalse) Malformed();
  return field->type == Type::kTrue;
}

Bytes Struct::Binary(FieldId id) const {
  Bytes wire = Wire(id, Type::kBinary);
  TakeVarint(wire);
  return wire;
}

Struct Struct::Child(FieldId id) const { return Parse(Wire(id, Type::kStruct)); }

uint64_t Struct::Count(FieldId id) const {
  Bytes wire = Wire(id, Type::kList);
  return TakeListHeader(wire).count;
}

std::vector<Struct> Struct::Children(FieldId id, size_t limit) const {
  Bytes wire = Wire(id, Type::kList);
  const ListHeader list = TakeListHeader(wire);
  if (list.count > 0 && list.element != Type::kStruct) Malformed();
  if (list.count > limit) throw Damaged("a list in the metadata has more than " + std::to_string(limit) + " entries");
  std::vector<Struct> children;
  children.reserve(list.count);
  for (size_t used = 0; children.size() < list.count; wire.remove_prefix(used)) children.push_back(Parse(wire, &used));
  return children;
}

Struct& Struct::Set(FieldId id, Type type, std::string wire) {
  auto at = std::find_if(fields_.begin(), fields_.end(), [&](const Field& field) { return field.id >= id; });
  if (at == fields_.end() || at->id != id) at = fields_.insert(at, Field{});
  *at = {id, type, std::move(wire)};
  return *this;
}

Struct& Struct::SetInteger(FieldId id, Type type, uint64_t value, uint64_t largest) {
  if (value > largest) throw Error("a page or index is too large for the Parquet format; write smaller row groups");
  std::string wire;
  AppendVarint(wire, value * 2);
  return Set(id, type, std::move(wire));
}

Struct& Struct::SetSignedI64(FieldId id, int64_t value) {
  const uint64_t doubled = static_cast<uint64_t>(value) << 1U;
  std::string wire;
  AppendVarint(wire, value < 0 ? ~doubled : doubled);
  return Set(id, Type::kI64, std::move(wire));
}

Struct& Struct::SetBinary(FieldId id, Bytes value) {
  std::string wire;
  AppendVarint(wire, value.size());
  return Set(id, Type::kBinary, wire.append(value));
}

Struct& Struct::SetChildren(FieldId id, const std::vector<Struct>& values) {
  std::string wire = ListPrefix(values.size(), Type::kStruct);
  for (const Struct& value : values) wire += value.Serialize();
  return Set(id, Type::kList, std::move(wire));
}

Struct& Struct::SetStrings(FieldId id, const std::vector<std::string>& values) {
  std::string wire = ListPrefix(values.size(), Type::kBinary);
  for (const std::string& value : values) {
    AppendVarint(wire, value.size());
    wire += value;
  }
  return Set(id, Type::kList, std::move(wire));
}

Struct& Struct::SetEmptyEnums(FieldId id) { return Set(id, Type::kList, ListPrefix(0, Type::kI32)); }

Struct& Struct::Erase(FieldId id) {
  fields_.erase(std::remove_if(fields_.begin(), fields_.end(), [&](const Field& field) { return field.id == id; }),
                fields_.end());
  return *this;
}

Struct& Struct::ErasePadding() { return Erase(kPaddingField); }

}  // namespace duckseal::thrift
