#include "core/parquet/statistics.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "core/parquet/format.hpp"

namespace duckseal::parquet {
namespace {

using thrift::Struct;

/// No version of Parquet has this field, so every reader skips it.
constexpr thrift::FieldId kUnknownField = 1000;

/// A float of any width is little-endian, with the sign in its last bit.
bool IsZero(Bytes bound) {
  return !bound.empty() && bound.find_first_not_of('\0') >= bound.size() - 1 &&
         (bound.back() == '\0' || bound.back() == '\x80');
}

}  // namespace

void StatisticsReview::KnowWithoutNan(std::string_view column) { without_nan_.insert(Lower(column)); }

bool StatisticsReview::CorrectFloats(Struct& statistics, const Leaf& leaf) const {
  // Bounds leave NaN out, and few writers count it. DuckDB takes a missing count for 0, and any other for "some".
  if (!statistics.Has(Statistics::kNanCount)) {
    const bool has_none = leaf.path.size() == 1 && without_nan_.count(Lower(leaf.path[0])) > 0;
    statistics.SetSignedI64(Statistics::kNanCount, has_none ? 0 : -1);
  }
  // With "some", DuckDB puts NaN in the place of the maximum. And writers give a bound of zero the sign that widens it.
  return statistics.Integer(Statistics::kNanCount) == 0 && !IsZero(statistics.Binary(Statistics::kMinValue, "")) &&
         !IsZero(statistics.Binary(Statistics::kMaxValue, ""));
}

void StatisticsReview::Correct(std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves) const {
  bool has_inexact_floats = false;
  for (Chunk& chunk : chunks) {
    const Leaf& leaf = leaves[chunk.place.column];
    if (!chunk.meta || !(leaf.is_float || MayHaveSignedBounds(*chunk.meta, leaf))) continue;
    Struct statistics = chunk.meta->Child(ColumnMetaData::kStatistics, Struct());
    if (!leaf.is_float) {
      statistics.Erase(Statistics::kMin).Erase(Statistics::kMax);
    } else if (!CorrectFloats(statistics, leaf)) {
      statistics.Erase(Statistics::kIsMaxValueExact);
      has_inexact_floats = true;
    }
    chunk.meta->SetChild(ColumnMetaData::kStatistics, statistics);
  }

  // DuckDB asks the nth chunk whether the nth column is exact. After a nested column, that is another column's chunk.
  const auto is_nested = [&](const Chunk& chunk) { return leaves[chunk.place.column].path.size() > 1; };
  if (!has_inexact_floats || std::none_of(chunks.begin(), chunks.end(), is_nested)) return;
  for (Chunk& chunk : chunks) {
    if (!chunk.meta || !chunk.meta->Has(ColumnMetaData::kStatistics)) continue;
    Struct statistics = chunk.meta->Child(ColumnMetaData::kStatistics);
    chunk.meta->SetChild(ColumnMetaData::kStatistics, statistics.Erase(Statistics::kIsMaxValueExact));
  }
}

// Where `max_value` is missing, DuckDB falls back on the deprecated `min` and `max`. Their writers compared signed
// bytes and numbers, which puts "é" before "a".
bool MayHaveSignedBounds(const Struct& meta, const Leaf& leaf) {
  return leaf.is_unsigned && !meta.Child(ColumnMetaData::kStatistics, Struct()).Has(Statistics::kMaxValue);
}

void HideSignedBounds(Struct& page_header) {
  const auto hide = [&](thrift::FieldId data_field, thrift::FieldId statistics_field) {
    Struct data = page_header.Child(data_field, Struct());
    Struct statistics = data.Child(statistics_field, Struct());
    if (!statistics.Has(Statistics::kMax)) return;
    const std::string max(statistics.Binary(Statistics::kMax));
    statistics.Erase(Statistics::kMax).SetBinary(kUnknownField, max);  // DuckDB skips no page by one bound alone.
    page_header.SetChild(data_field, data.SetChild(statistics_field, statistics));
  };
  hide(PageHeader::kDataPageHeader, DataPageHeader::kStatistics);
  hide(PageHeader::kDataPageHeaderV2, DataPageHeaderV2::kStatistics);
}

}  // namespace duckseal::parquet
