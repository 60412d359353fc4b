#include "parquet/schema.hpp"

#include "base/text.hpp"
#include "parquet/format.hpp"

namespace duckseal::parquet {
namespace {

constexpr size_t kDeepestSchema = 1000;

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

}  // namespace duckseal::parquet
