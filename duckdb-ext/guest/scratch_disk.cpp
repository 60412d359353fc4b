#include "guest/scratch_disk.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>

#include "core/base/text.hpp"

namespace duckseal::guest {
namespace {

/// The table's size in 8 bytes follows, and then the table.
constexpr Bytes kLabel = "duckseal scratch 1\n";
constexpr size_t kHeadSize = kLabel.size() + sizeof(uint64_t);
constexpr size_t kBlankSize = size_t{1} << 20U;
constexpr uint64_t kLeastSize = uint64_t{32} << 20U;
/// It bounds the memory that the host's table can take.
constexpr uint64_t kMostChunks = uint64_t{1} << 22U;
constexpr int kSearches = 100;

uint64_t SizeOf(const Descriptor& device) { return std::max<off_t>(lseek(device.Number(), 0, SEEK_END), 0); }

std::optional<Descriptor> Search() {
  for (const auto& entry : std::filesystem::directory_iterator("/sys/block")) {
    const int number = open(("/dev" / entry.path().filename()).c_str(), O_RDWR | O_CLOEXEC);
    if (number < 0) continue;
    Descriptor device(number, "open a disk");
    const std::string start = device.Read(kBlankSize);
    const bool is_blank = start == std::string(kBlankSize, '\0');
    if ((is_blank || StartsWith(start, kLabel)) && SizeOf(device) >= kLeastSize) return device;
  }
  return std::nullopt;
}

}  // namespace

Descriptor ScratchDisk::Find() {
  for (int search = 0; search < kSearches; search++, std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    if (std::optional<Descriptor> device = Search()) return std::move(*device);
  }
  throw Error("there is no scratch disk. Attach a blank one of at least 32 MiB, with virtio or NVMe");
}

ScratchDisk::ScratchDisk(Descriptor device)
    : device_(std::move(device)), end_(std::clamp(SizeOf(device_) / kChunkSize, kTableChunks, kMostChunks)) {}

std::string ScratchDisk::LoadTable() const {
  std::string head(kHeadSize, '\0');
  if (!Read(0, 0, head.data(), head.size())) return "";
  std::string table(std::min(Load<uint64_t>(head, kLabel.size()), kTableChunks * kChunkSize), '\0');
  return Read(0, kHeadSize, table.data(), table.size()) ? table : "";
}

bool ScratchDisk::SaveTable(Bytes table) const {
  if (kHeadSize + table.size() > kTableChunks * kChunkSize) table = "";
  std::string stored(kLabel);
  Append<uint64_t>(stored, table.size());
  stored += table;
  return Write(0, 0, stored) && Sync();
}

void ScratchDisk::Reserve(const std::set<uint64_t>& chunks) {
  for (const uint64_t reserved : chunks) {
    Discard(unused_from_, reserved - unused_from_);
    while (unused_from_ < reserved) freed_.insert(unused_from_++);
    unused_from_++;
  }
  Discard(unused_from_, end_ - unused_from_);
}

std::optional<uint64_t> ScratchDisk::Take() {
  const std::lock_guard lock(mutex_);
  if (!freed_.empty()) return freed_.extract(freed_.begin()).value();
  return unused_from_ < end_ ? std::optional(unused_from_++) : std::nullopt;
}

void ScratchDisk::Free(uint64_t chunk) {
  Discard(chunk, 1);
  const std::lock_guard lock(mutex_);
  freed_.insert(chunk);
}

uint64_t ScratchDisk::FreeChunks() {
  const std::lock_guard lock(mutex_);
  return end_ - unused_from_ + freed_.size();
}

/// It gives the space back to a host that keeps the disk in a file. Not every disk can.
void ScratchDisk::Discard(uint64_t first_chunk, uint64_t count) const {
  std::array<uint64_t, 2> range{first_chunk * kChunkSize, count * kChunkSize};
  if (count > 0) ioctl(device_.Number(), BLKDISCARD, range.data());
}

bool ScratchDisk::Read(uint64_t chunk, uint64_t offset, char* out, size_t size) const {
  const auto place = static_cast<off_t>(chunk * kChunkSize + offset);
  return pread(device_.Number(), out, size, place) == static_cast<ssize_t>(size);
}

bool ScratchDisk::Write(uint64_t chunk, uint64_t offset, Bytes bytes) const {
  const auto place = static_cast<off_t>(chunk * kChunkSize + offset);
  return pwrite(device_.Number(), bytes.data(), bytes.size(), place) == static_cast<ssize_t>(bytes.size());
}

bool ScratchDisk::Sync() const { return fdatasync(device_.Number()) == 0; }

}  // namespace duckseal::guest
