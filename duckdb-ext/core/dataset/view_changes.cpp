#include "core/dataset/view_changes.hpp"

#include "core/base/text.hpp"

namespace duckseal {
namespace {

size_t CountIn(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) count++;
  return count;
}

/// A range is measured on the values, and is unknown if one of them is NaN.
parquet::StatisticsReview ReviewOf(const Catalog::Table& table, const Catalog::File& file) {
  parquet::StatisticsReview review;
  for (const auto& [column, ranges] : table.ranges) {
    if (ranges->of_files.at(file.number).kind != Range::Kind::kUnknown) review.KnowWithoutNan(column);
  }
  return review;
}

/// A table may have a column with a time zone in only some of its files. The owner was told that the others count as
/// UTC, but DuckDB would convert them by each reader's own zone.
parquet::Zones ZonesOf(const Catalog::Table& table) {
  parquet::Zones zones;
  if (!table.union_by_name) return zones;
  for (const auto& [column, type] : table.types) {
    const size_t all = CountIn(type, "TIMESTAMP");
    const size_t zoned = CountIn(type, "TIMESTAMP WITH TIME ZONE") + CountIn(type, "TIMESTAMPTZ");
    if (all > 0 && (zoned == 0 || zoned == all)) zones[Lower(column)] = zoned > 0;
  }
  return zones;
}

}  // namespace

parquet::ViewChanges ChangesForQuery(const Datasets::Located& listed) {
  if (listed.file == nullptr) return {parquet::StatisticsReview(), {}, {}, {}};
  return {ReviewOf(*listed.table, *listed.file), listed.table->hidden, listed.rows, ZonesOf(*listed.table)};
}

}  // namespace duckseal
