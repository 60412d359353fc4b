// Answers the kernel's requests, as linux/fuse.h describes them. It has only those that a server makes of its spill
// folder, and no request comes from the host.

#include "guest/scratch_mount.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "guest/scratch_files.hpp"

namespace duckseal::guest {
namespace {

constexpr uint32_t kLargestTransfer = uint32_t{1} << 20U;
constexpr uint32_t kPageSize = 4096;
constexpr unsigned kLeastThreads = 2;
constexpr unsigned kMostThreads = 16;
/// Nothing changes but through this kernel.
constexpr uint64_t kSecondsValid = 3600;

template <class Struct>
std::string AsBytes(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string NameAt(Bytes body, size_t offset) {
  const Bytes rest = body.substr(offset);
  return std::string(rest.substr(0, rest.find('\0')));
}

fuse_attr AttributesOf(const Node& node) {
  fuse_attr attributes{};
  attributes.ino = node.id;
  attributes.size = node.file ? node.file->Size() : 0;
  attributes.mode = node.file ? S_IFREG | 0600 : S_IFDIR | 0700;
  attributes.nlink = 1;
  attributes.uid = attributes.gid = kServerUser;
  return attributes;
}

std::string Greet() {
  fuse_init_out answer{};
  answer.major = FUSE_KERNEL_VERSION;
  answer.minor = FUSE_KERNEL_MINOR_VERSION;
  answer.flags = FUSE_BIG_WRITES | FUSE_MAX_PAGES;
  answer.max_write = kLargestTransfer;
  answer.max_pages = kLargestTransfer / kPageSize;
  return AsBytes(answer);
}

/// The disk's pages are cached already, so a file's are not.
std::string Opened(bool is_file) { return AsBytes(fuse_open_out{0, is_file ? FOPEN_DIRECT_IO : 0U, 0}); }

class Mount {
 public:
  explicit Mount(Descriptor device)
      : files_(std::move(device)), kernel_(open("/dev/fuse", O_RDWR | O_CLOEXEC), "open /dev/fuse") {
    known_[ScratchFiles::kRootId] = {files_.Root(), 1};
  }

  int KernelsEnd() const { return kernel_.Number(); }

  [[noreturn]] void Serve() {
    std::string buffer(kLargestTransfer + kPageSize, '\0');
    for (;;) {
      const ssize_t size = read(kernel_.Number(), buffer.data(), buffer.size());
      if (size < 0 && errno == ENOENT) continue;  // It was withdrawn.
      Require(size > 0, "serve the spill folder");
      const Bytes request = Bytes(buffer).substr(0, size);
      Handle(Load<fuse_in_header>(request), request.substr(sizeof(fuse_in_header)));
    }
  }

 private:
  struct Known {
    std::shared_ptr<Node> node;
    /// How often the kernel was told of it, less what it has forgotten.
    uint64_t lookups = 0;
  };

  void Handle(const fuse_in_header& header, Bytes body) {
    if (header.opcode == FUSE_INTERRUPT) return;
    if (header.opcode == FUSE_FORGET) return Forget(header.nodeid, Load<fuse_forget_in>(body).nlookup);
    if (header.opcode == FUSE_BATCH_FORGET) {
      for (size_t next = sizeof(fuse_batch_forget_in); next < body.size(); next += sizeof(fuse_forget_one)) {
        const auto one = Load<fuse_forget_one>(body, next);
        Forget(one.nodeid, one.nlookup);
      }
      return;
    }
    fuse_out_header head{sizeof head, 0, header.unique};
    std::string answer;
    try {
      answer = header.opcode == FUSE_INIT ? Greet() : Answer(header.opcode, *NodeOf(header.nodeid), body);
    } catch (const FileError& error) {
      head.error = -error.number;
    }
    head.len += answer.size();
    const std::array<iovec, 2> parts{{{&head, sizeof head}, {answer.data(), answer.size()}}};
    static_cast<void>(!writev(kernel_.Number(), parts.data(), parts.size()));  // Whoever asked may have been killed.
  }

  std::string Answer(uint32_t opcode, Node& node, Bytes body) {
    switch (opcode) {
      case FUSE_LOOKUP:
        return Introduce(files_.Find(node, NameAt(body, 0)));
      case FUSE_GETATTR:
        return AsBytes(fuse_attr_out{kSecondsValid, 0, 0, AttributesOf(node)});
      case FUSE_MKDIR:
        return Introduce(files_.Add(node, NameAt(body, sizeof(fuse_mkdir_in)), true));
      case FUSE_CREATE:
        return Introduce(files_.Add(node, NameAt(body, sizeof(fuse_create_in)), false)) + Opened(true);
      case FUSE_OPEN:
      case FUSE_OPENDIR:
        return Opened(opcode == FUSE_OPEN);
      case FUSE_READ:
        return node.file->Read(Load<fuse_read_in>(body).offset, Load<fuse_read_in>(body).size);
      case FUSE_WRITE:
        node.file->Write(Load<fuse_write_in>(body).offset, body.substr(sizeof(fuse_write_in)));
        return AsBytes(fuse_write_out{Load<fuse_write_in>(body).size, 0});
      case FUSE_FSYNC:
        files_.Sync(node);
        return "";
      case FUSE_READDIR:
        return Listing(node, Load<fuse_read_in>(body));
      case FUSE_UNLINK:
      case FUSE_RMDIR:
        files_.Remove(node, NameAt(body, 0));
        return "";
      case FUSE_RENAME:
        Rename(node, body);
        return "";
      case FUSE_STATFS:
        return Space();
      case FUSE_RELEASE:
      case FUSE_RELEASEDIR:
        return "";
      default:
        throw FileError{ENOSYS};
    }
  }

  std::shared_ptr<Node> NodeOf(uint64_t id) {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(id);
    if (found == known_.end()) throw FileError{ESTALE};
    return found->second.node;
  }

  std::string Introduce(const std::shared_ptr<Node>& node) {
    const fuse_entry_out entry{node->id, 0, kSecondsValid, kSecondsValid, 0, 0, AttributesOf(*node)};
    const std::lock_guard lock(mutex_);
    known_.try_emplace(node->id, Known{node, 0}).first->second.lookups++;
    return AsBytes(entry);
  }

  void Forget(uint64_t id, uint64_t lookups) {
    std::shared_ptr<Node> last;  // Freeing its chunks takes a while, so that comes after the lock.
    const std::lock_guard lock(mutex_);
    Known& known = known_.at(id);
    known.lookups -= lookups;
    if (known.lookups == 0) last = std::move(known_.extract(id).mapped().node);
  }

  void Rename(Node& folder, Bytes body) {
    const std::string name = NameAt(body, sizeof(fuse_rename_in));
    const std::string new_name = NameAt(body, sizeof(fuse_rename_in) + name.size() + 1);
    files_.Rename(folder, name, *NodeOf(Load<fuse_rename_in>(body).newdir), new_name);
  }

  /// An entry's id is its offset, so a removal meanwhile hides no other.
  std::string Listing(const Node& folder, const fuse_read_in& wanted) {
    std::string listing;
    for (const ScratchFiles::Entry& entry : files_.List(folder)) {
      if (entry.id <= wanted.offset) continue;
      std::string record;
      Append(record, entry.id);
      Append(record, entry.id);
      Append<uint32_t>(record, entry.name.size());
      Append<uint32_t>(record, entry.is_folder ? DT_DIR : DT_REG);
      record += entry.name;
      record.resize(FUSE_DIRENT_ALIGN(record.size()));
      if (listing.size() + record.size() > wanted.size) break;
      listing += record;
    }
    return listing;
  }

  std::string Space() {
    fuse_statfs_out answer{};
    answer.st.bsize = answer.st.frsize = ScratchDisk::kChunkSize;
    answer.st.blocks = files_.Disk().Chunks();
    answer.st.bfree = answer.st.bavail = files_.Disk().FreeChunks();
    return AsBytes(answer);
  }

  ScratchFiles files_;
  const Descriptor kernel_;
  std::mutex mutex_;
  std::map<uint64_t, Known> known_;
};

}  // namespace

void MountScratch(Descriptor device, const std::string& folder) {
  const auto served = std::make_shared<Mount>(std::move(device));
  const std::string user = std::to_string(kServerUser);
  const std::string options =
      "fd=" + std::to_string(served->KernelsEnd()) + ",rootmode=40000,user_id=" + user + ",group_id=" + user;
  Require(mount("scratch", folder.c_str(), "fuse", MS_NOSUID | MS_NODEV | MS_NOEXEC, options.c_str()) == 0,
          "mount the spill folder");
  for (unsigned left = std::clamp(std::thread::hardware_concurrency(), kLeastThreads, kMostThreads); left > 0; left--) {
    std::thread([served] { served->Serve(); }).detach();
  }
}

}  // namespace duckseal::guest
