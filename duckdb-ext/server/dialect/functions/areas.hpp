#pragma once

// Each file of this folder adds PostgreSQL's functions and operators of one area.

#include "server/dialect/typing/meanings.hpp"

namespace duckseal::postgres::functions {

void AddCasts(Meanings& meanings);
void AddComparisons(Meanings& meanings);

// Numbers
void AddNumericType(Meanings& meanings);
void AddArithmetic(Meanings& meanings);
void AddWholeNumbers(Meanings& meanings);
void AddRounding(Meanings& meanings);
void AddPowers(Meanings& meanings);
void AddNumberFormats(Meanings& meanings);

// Text
void AddText(Meanings& meanings);
void AddConcatenation(Meanings& meanings);
void AddBpcharType(Meanings& meanings);
void AddBytea(Meanings& meanings);

// Patterns
void AddPatterns(Meanings& meanings);
void AddRegexpFunctions(Meanings& meanings);

// Dates and times
void AddMoments(Meanings& meanings);
void AddMomentCasts(Meanings& meanings);
void AddMomentOperators(Meanings& meanings);
void AddMomentFields(Meanings& meanings);

// Formatting
void AddFormatting(Meanings& meanings);

// JSON
void AddJson(Meanings& meanings);
void AddJsonParts(Meanings& meanings);
void AddJsonMaking(Meanings& meanings);

// Arrays
void AddArrays(Meanings& meanings);
void AddQuantifiers(Meanings& meanings);

// Aggregates and series
void AddAggregates(Meanings& meanings);
void AddOwnAggregates(Meanings& meanings);
void AddOrderedSets(Meanings& meanings);
void AddSeries(Meanings& meanings);
void AddQueryParts(Meanings& meanings);

}  // namespace duckseal::postgres::functions
