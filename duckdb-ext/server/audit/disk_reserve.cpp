#include "server/audit/disk_reserve.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/crypto/encoding.hpp"
#include "core/crypto/openssl.hpp"

namespace duckseal::audit {
namespace {

constexpr uint64_t kStep = uint64_t{64} << 10U;
constexpr uint64_t kFullSize = uint64_t{32} << 20U;

}  // namespace

DiskReserve::DiskReserve(const std::string& folder) : filler_(RandomBytes(kStep)) {
  try {
    file_.emplace(folder + "/.reserve-" + Hex(RandomBytes(8)), O_WRONLY | O_CREAT | O_EXCL, 0600);
  } catch (const Error&) {  // The log's first record reports what is wrong with the folder.
    return;
  }
  unlink(file_->Path().c_str());
  while (size_ < kFullSize) {
    if (Grow()) continue;
    ShrinkTo(size_ / 2 / kStep * kStep);
    break;
  }
  wanted_ = std::max(size_, kStep);
}

bool DiskReserve::Grow() {
  try {
    file_->WriteAt(filler_, size_);
    size_ += kStep;
    return true;
  } catch (const Error&) {
    ShrinkTo(size_);
    return false;
  }
}

void DiskReserve::ShrinkTo(uint64_t size) {
  size_ = size;
  try {
    file_->Truncate(size);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the write that needed the room fails, and says so
  }
}

bool DiskReserve::GiveBack(uint64_t size) {
  if (size_ == 0) return false;
  const uint64_t whole_steps = (size / kStep + 1) * kStep;
  ShrinkTo(size_ - std::min(size_, whole_steps));
  return true;
}

void DiskReserve::Refill() {
  if (size_ < wanted_) Grow();
}

}  // namespace duckseal::audit
