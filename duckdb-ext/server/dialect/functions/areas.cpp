#include "server/dialect/functions/areas.hpp"

#include "allocators/heap_meters.hpp"

namespace duckseal::postgres {

const Meanings& AllMeanings() {
  static const Meanings kMeanings = [] {
    const heap_meters::Scope for_everyone(heap_meters::kNobody);
    Meanings meanings;
    functions::AddCasts(meanings);
    functions::AddComparisons(meanings);

    // Numbers
    functions::AddNumericType(meanings);
    functions::AddArithmetic(meanings);
    functions::AddWholeNumbers(meanings);
    functions::AddRounding(meanings);
    functions::AddPowers(meanings);
    functions::AddNumberFormats(meanings);

    // Text
    functions::AddText(meanings);
    functions::AddConcatenation(meanings);
    functions::AddBpcharType(meanings);
    functions::AddBytea(meanings);

    // Patterns
    functions::AddPatterns(meanings);
    functions::AddRegexpFunctions(meanings);

    // Dates and times
    functions::AddMoments(meanings);
    functions::AddMomentCasts(meanings);
    functions::AddMomentOperators(meanings);
    functions::AddMomentFields(meanings);

    // Formatting
    functions::AddFormatting(meanings);

    // JSON
    functions::AddJson(meanings);
    functions::AddJsonParts(meanings);
    functions::AddJsonMaking(meanings);

    // Arrays
    functions::AddArrays(meanings);
    functions::AddQuantifiers(meanings);

    // Aggregates and series
    functions::AddAggregates(meanings);
    functions::AddOwnAggregates(meanings);
    functions::AddOrderedSets(meanings);
    functions::AddSeries(meanings);
    functions::AddQueryParts(meanings);
    return meanings;
  }();
  return kMeanings;
}

}  // namespace duckseal::postgres
