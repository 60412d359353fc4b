#include "core/parquet/schema.hpp"

#include "core/base/text.hpp"
#include "core/parquet/format.hpp"

namespace duckseal::parquet {
namespace {

constexpr size_t kDeepestSchema = 1000;

bool IsFloat(const thrift::Struct& element) {
  const int64_t type = element.Integer(SchemaElement::kType);
  return type == PhysicalType::kFloat || type == PhysicalType::kDouble ||
         element.Child(SchemaElement::kLogicalType, {}).Has(LogicalType::kFloat16);
}

bool IsUnsigned(const thrift::Struct& element) {
  const int64_t type = element.Integer(SchemaElement::kType);
  const int64_t converted = element.Integer(SchemaElement::kConvertedType, 0);
  return type == PhysicalType::kByteArray || type == PhysicalType::kFixedLenByteArray ||
         (converted >= ConvertedType::kUint8 && converted <= ConvertedType::kUint64);
}

class TreeWalk {
 public:
  explicit TreeWalk(std::vector<thrift::Struct> elements) : elements_(std::move(elements)) {}

  std::vector<Leaf> Leaves() && {
    VisitChildren(Next(), Leaf{});
    return std::move(leaves_);
  }

 private:
  const thrift::Struct& Next() {
    if (next_ == elements_.size()) throw Damaged("the schema ends too early");
    return elements_[next_++];
  }

  void VisitChildren(const thrift::Struct& group, const Leaf& parent) {  // NOLINT(misc-no-recursion): bounded
    if (parent.path.size() > kDeepestSchema) throw Damaged("the schema is nested more than 1,000 levels deep");
    for (int64_t left = group.Integer(SchemaElement::kNumChildren, 0); left > 0; left--) {
      const thrift::Struct& element = Next();
      const int64_t repetition = element.Integer(SchemaElement::kRepetitionType, Repetition::kRequired);
      Leaf node = parent;
      node.path.emplace_back(element.Binary(SchemaElement::kName));
      node.has_definition_levels |= repetition != Repetition::kRequired;
      node.has_repetition_levels |= repetition == Repetition::kRepeated;
      // Every leaf repeats its ancestors' names, so a small schema could otherwise fill the memory.
      for (const std::string& name : node.path) path_bytes_ += sizeof(std::string) + name.size();
      if (path_bytes_ > kLargestFooter) throw Damaged("the column paths are larger than the limit of 256 MiB");
      if (element.Integer(SchemaElement::kNumChildren, 0) > 0 || !element.Has(SchemaElement::kType)) {
        VisitChildren(element, node);
      } else {
        node.physical_type = element.Size(SchemaElement::kType);
        node.element = next_ - 1;
        node.is_float = IsFloat(element);
        node.is_unsigned = !node.is_float && IsUnsigned(element);
        leaves_.push_back(std::move(node));
      }
    }
  }

  std::vector<thrift::Struct> elements_;
  size_t next_ = 0;
  uint64_t path_bytes_ = 0;
  std::vector<Leaf> leaves_;
};

}  // namespace

std::string Leaf::Name() const { return Join(path, "."); }

std::vector<Leaf> LeavesOf(const thrift::Struct& file_metadata) {
  return TreeWalk(file_metadata.Children(FileMetaData::kSchema, kMostSchemaElements)).Leaves();
}

void SetZones(thrift::Struct& file_metadata, const Zones& zones) {
  if (zones.empty()) return;
  std::vector<thrift::Struct> elements = file_metadata.Children(FileMetaData::kSchema, kMostSchemaElements);
  for (const Leaf& leaf : LeavesOf(file_metadata)) {
    const auto has_zone = zones.find(Lower(leaf.path[0]));
    thrift::Struct& element = elements.at(leaf.element);
    thrift::Struct logical = element.Child(SchemaElement::kLogicalType, {});
    if (has_zone == zones.end() || !logical.Has(LogicalType::kTimestamp)) continue;
    thrift::Struct timestamp = logical.Child(LogicalType::kTimestamp);
    timestamp.SetBool(TimestampType::kIsAdjustedToUtc, has_zone->second);
    element.SetChild(SchemaElement::kLogicalType, logical.SetChild(LogicalType::kTimestamp, timestamp));
  }
  file_metadata.SetChildren(FileMetaData::kSchema, elements);
}

}  // namespace duckseal::parquet
