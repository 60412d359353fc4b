#include "core/parquet/pruned_schema.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/parquet/format.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

uint64_t ChildrenOf(const Struct& element) {
  return std::max<int64_t>(element.Integer(SchemaElement::kNumChildren, 0), 0);
}

bool IsLeaf(const Struct& element) { return ChildrenOf(element) == 0 && element.Has(SchemaElement::kType); }

bool IsMarked(const Struct& element, int64_t type) {
  return element.Integer(SchemaElement::kConvertedType, -1) == type;
}

/// What a group is to DuckDB.
enum class Shape : uint8_t {
  kStruct,
  /// A map's key and value.
  kEntry,
  /// An inner level of a list or map, which stands for its only child.
  kWrapper,
};

/// Whether the group is a wrapper as soon as it has only one child.
bool MayWrap(const Struct& group) {
  return IsMarked(group, ConvertedType::kList) || IsMarked(group, ConvertedType::kMap) ||
         group.Integer(SchemaElement::kRepetitionType, Repetition::kRequired) == Repetition::kRepeated;
}

Shape ShapeOf(const Struct& group, const Struct& parent) {
  const bool is_in_map = IsMarked(parent, ConvertedType::kMap) && ChildrenOf(parent) == 1;
  if (is_in_map || IsMarked(group, ConvertedType::kMapKeyValue)) return Shape::kEntry;
  return MayWrap(group) && ChildrenOf(group) == 1 ? Shape::kWrapper : Shape::kStruct;
}

/// The elements are a tree in depth-first order, with the root first. `LeavesOf` has checked its depth and size.
class Pruner {
 public:
  Pruner(std::vector<Struct> elements, const HiddenColumns& hidden, std::vector<Struct>& kept,
         std::vector<bool>& is_leaf_kept)
      : elements_(std::move(elements)), hidden_(hidden), kept_(kept), is_leaf_kept_(is_leaf_kept) {}

  void Run() {
    const Struct& root = elements_.at(next_++);
    kept_.push_back(root);
    uint64_t columns = VisitChildren(root, Shape::kStruct, {}, "");
    if (columns == 0) {
      const Leaf placeholder = PlaceholderLeaf();
      kept_.emplace_back()
          .SetI32(SchemaElement::kType, placeholder.physical_type)
          .SetI32(SchemaElement::kRepetitionType, Repetition::kRequired)
          .SetBinary(SchemaElement::kName, placeholder.path[0]);
      columns = 1;
    }
    kept_[0].SetI32(SchemaElement::kNumChildren, columns);
  }

 private:
  /// Returns how many are kept. `prefix` is the group's dotted path, with a dot after it.
  // NOLINTNEXTLINE(misc-no-recursion): bounded
  uint64_t VisitChildren(const Struct& group, Shape shape, const Field& field, const std::string& prefix) {
    uint64_t kept = 0;
    for (uint64_t child = 0; child < ChildrenOf(group); child++) {
      const std::string name = Lower(elements_.at(next_).Binary(SchemaElement::kName));
      Field inner = field;
      if (shape == Shape::kStruct) inner.push_back(name);
      if (shape == Shape::kEntry) inner.emplace_back(child == 0 ? "key" : "value");
      if (Visit(group, inner, prefix + name)) kept++;
    }
    return kept;
  }

  /// Takes the next element with all that is inside it, and returns whether any of that is kept.
  bool Visit(const Struct& parent, const Field& field, const std::string& path) {  // NOLINT(misc-no-recursion): bounded
    const Struct& element = elements_.at(next_++);
    const size_t place = kept_.size();
    const auto first_leaf = static_cast<ptrdiff_t>(is_leaf_kept_.size());
    bool is_kept = hidden_.fields.count(field) == 0 && hidden_.paths.count(path) == 0;
    kept_.push_back(element);
    if (IsLeaf(element)) {
      is_leaf_kept_.push_back(true);
    } else {
      const Shape shape = ShapeOf(element, parent);
      const uint64_t children = VisitChildren(element, shape, field, path + ".");
      is_kept = is_kept && (children == ChildrenOf(element) || (children > 0 && shape != Shape::kEntry));
      kept_[place].SetI32(SchemaElement::kNumChildren, children);
      if (is_kept && shape == Shape::kStruct && children == 1 && MayWrap(element)) KeepAsStruct(place);
    }
    if (!is_kept) {
      kept_.resize(place);
      std::fill(is_leaf_kept_.begin() + first_leaf, is_leaf_kept_.end(), false);
    }
    return is_kept;
  }

  /// In an old list of two levels, the repeated group is the struct itself. With one field left, it would read as a
  /// list of that field. A required group in between keeps it a struct, and changes no level.
  void KeepAsStruct(size_t place) {
    Struct group;
    group.SetI32(SchemaElement::kRepetitionType, Repetition::kRequired)
        .SetBinary(SchemaElement::kName, "element")
        .SetI32(SchemaElement::kNumChildren, 1);
    kept_.insert(kept_.begin() + static_cast<ptrdiff_t>(place) + 1, std::move(group));
  }

  const std::vector<Struct> elements_;
  const HiddenColumns& hidden_;
  std::vector<Struct>& kept_;
  std::vector<bool>& is_leaf_kept_;
  size_t next_ = 0;
};

}  // namespace

Leaf PlaceholderLeaf() { return {{"(no columns)"}, PhysicalType::kInt32}; }

PrunedSchema::PrunedSchema(const Struct& file_metadata, const HiddenColumns& hidden) {
  is_kept_.reserve(LeavesOf(file_metadata).size());  // This also checks that the tree is whole.
  Pruner(file_metadata.Children(FileMetaData::kSchema, kMostSchemaElements), hidden, elements_, is_kept_).Run();
}

void PrunedSchema::ApplyTo(Struct& file_metadata) const {
  file_metadata.SetChildren(FileMetaData::kSchema, elements_);
  if (!file_metadata.Has(FileMetaData::kColumnOrders)) return;
  const std::vector<Struct> orders = file_metadata.Children(FileMetaData::kColumnOrders, is_kept_.size());
  std::vector<Struct> kept_orders;
  for (size_t leaf = 0; leaf < orders.size(); leaf++) {
    if (is_kept_[leaf]) kept_orders.push_back(orders[leaf]);
  }
  file_metadata.Erase(FileMetaData::kColumnOrders);
  if (!kept_orders.empty()) file_metadata.SetChildren(FileMetaData::kColumnOrders, kept_orders);
}

}  // namespace duckseal::parquet
