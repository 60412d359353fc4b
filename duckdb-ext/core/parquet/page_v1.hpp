#pragma once

#include <string>

#include "core/parquet/schema.hpp"

namespace duckseal::parquet {

/// The file is valid, but its pages cannot be encrypted as they are. Decoding and writing them again will work.
class NeedsRewrite : public Error {
 public:
  using Error::Error;
};

/// Turns a v2 data page into a v1 page without decompressing it, because no layout of encrypted v2 pages is read by
/// both Spark and pyarrow. A v1 page compresses its levels with its values, which Snappy and Zstandard can express as
/// literal bytes put in front.
void ConvertToV1(thrift::Struct& header, std::string& body, const Leaf& leaf, int64_t codec);

}  // namespace duckseal::parquet
