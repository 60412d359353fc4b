#pragma once

#include <memory>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::attestation {

/// Has the platform vouch for this process.
class Attester {
 public:
  enum class Hardware : uint8_t { kSgx, kTdx, kSnp };

  virtual ~Attester() = default;
  virtual Hardware ItsHardware() const = 0;
  /// A quote that binds up to 64 bytes to the measurement of this process.
  virtual std::string Quote(Bytes report_data) const = 0;
};

/// Null where nothing can attest the process.
std::unique_ptr<Attester> FindAttester();

}  // namespace duckseal::attestation
