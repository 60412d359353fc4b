#pragma once

// DuckDB skips rows by a file's statistics, and answers min(), max() and count(*) from them without reading a page. It
// takes more from them than Parquet promises, so a query sees them only after this review.

#include <set>
#include <string>
#include <vector>

#include "core/parquet/footer.hpp"

namespace duckseal::parquet {

class StatisticsReview {
 public:
  /// Of a top-level column whose values were measured. Case does not matter.
  void KnowWithoutNan(std::string_view column);

  /// Changes the metadata of one row group's chunks, so that DuckDB concludes nothing false from it.
  void Correct(std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves) const;

 private:
  /// Returns whether the bounds are the column's least and greatest values.
  bool CorrectFloats(thrift::Struct& statistics, const Leaf& leaf) const;

  std::set<std::string> without_nan_;
};

/// Whether the headers of the chunk's pages need `HideSignedBounds`.
bool MayHaveSignedBounds(const thrift::Struct& meta, const Leaf& leaf);
/// The header keeps about its size, since it has to fill its slot.
void HideSignedBounds(thrift::Struct& page_header);

}  // namespace duckseal::parquet
