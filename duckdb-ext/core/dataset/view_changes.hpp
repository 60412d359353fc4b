#pragma once

#include "core/dataset/datasets.hpp"
#include "core/parquet/plain_view.hpp"

namespace duckseal {

/// How a query has to see a file, given what the catalog says of it. `listed` is empty for a file of no dataset.
parquet::ViewChanges ChangesForQuery(const Datasets::Located& listed);

}  // namespace duckseal
