#include "allocators/heap_meters.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/view_changes.hpp"
#include "core/parquet/read_ahead.hpp"
#include "duckdb/common/file_opener.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/main/client_context_state.hpp"
#include "engine/encrypted_file_system.hpp"
#include "engine/errors.hpp"
#include "engine/gateway_files.hpp"
#include "engine/mixed_scans.hpp"
#include "engine/skipped_file.hpp"

namespace duckseal {
namespace {

using duckdb::FileOpenFlags;
using parquet::Protection;

/// DuckDB's own errors name the file's path on the host, which a confined database's users must not learn.
template <class Work>
auto WithoutHostPaths(const DatabaseState& state, const Work& work) {
  try {
    return work();
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error&) {
    if (!state.confined) throw;
    throw Error("the host could not read it. Ask the operator to check the dataset's folder");
  }
}

void NoteUnreadable(DatabaseState& state, const Datasets::Located& listed, Span span, const Error& error) {
  if (state.confined && listed.file != nullptr) state.unreadable.Note(listed, span, error.what());
}

/// Null for a file that is not in a bucket.
gateway::RemoteFile* RemoteOf(duckdb::FileHandle& file) {
  auto* const remote = dynamic_cast<RemoteHandle*>(&file);
  return remote != nullptr ? &remote->File() : nullptr;
}

/// The gateway's cache cannot tell a stale or damaged copy from a right one. So it is told when a check has failed, and
/// `again` runs on what the bucket has.
template <class Work, class Again>
auto OnceMoreIfCached(gateway::RemoteFile* remote, const Work& work, const Again& again) {
  try {
    return work();
  } catch (const KeyUnavailable&) {
    throw;
  } catch (const Error&) {
    if (remote == nullptr || !remote->Forget()) throw;
  }
  return again();
}

/// A file of any of DuckDB's file systems.
class StoredFile final : public ByteSource {
 public:
  StoredFile(duckdb::FileHandle& file, uint64_t size, Counters& counters)
      : file_(file), remote_(RemoteOf(file)), size_(size), counters_(counters) {}

  gateway::RemoteFile* Remote() const { return remote_; }

  /// Fetches the end of the file, so that one host read serves its tail, a short footer, and all of a small file.
  void HoldEnd() {
    const uint64_t size = std::min(size_, kHeldEnd);
    end_ = ReadString(size, size_ - size);
  }

  uint64_t Size() const override { return size_; }
  void Read(char* out, uint64_t size, uint64_t offset) override {
    if (size == 0) return;
    if (const uint64_t held_from = size_ - end_.size(); !end_.empty() && offset >= held_from) {
      Slice(end_, offset - held_from, size).copy(out, size);
      return;
    }
    if (remote_ != nullptr) {
      remote_->Read(out, size, offset);  // Its errors stay ours, which an analyst may see.
    } else {
      file_.file_system.Read(file_, out, static_cast<int64_t>(size), offset);
    }
    counters_.file_reads++;
    counters_.bytes_read += size;
  }

 private:
  static constexpr uint64_t kHeldEnd = uint64_t{8} << 10U;

  duckdb::FileHandle& file_;
  gateway::RemoteFile* remote_;
  uint64_t size_;
  Counters& counters_;
  std::string end_;
};

/// The settings that decide whether a file opens.
struct ReadSettings {
  std::string aad_prefix;
  std::string aad_prefix_hex;
  bool require_authenticated = false;
  bool has_unvalidated_cache = false;

  static ReadSettings LookUp(EncryptedFileSystem& files, Opener opener) {
    const auto text = [&](const char* name) { return files.Setting(opener, name); };
    return {text(kAadPrefixSetting), text(kAadPrefixHexSetting), text(kRequireAuthenticatedSetting) == "true",
            text("parquet_metadata_cache") == "true" && text("validate_external_file_cache") != "VALIDATE_ALL"};
  }
};

/// Keeps a connection's `ReadSettings` for one statement. Looking them up for each file took longer than opening its
/// footer, since all threads do that under one lock.
class StatementSettings final : public duckdb::ClientContextState {
 public:
  static ReadSettings Of(EncryptedFileSystem& files, Opener opener) {
    const auto context = opener ? opener->TryGetClientContext() : nullptr;
    if (!context) return ReadSettings::LookUp(files, opener);
    const auto own = context.get_mutable()->registered_state->GetOrCreate<StatementSettings>("duckseal_settings");
    const std::lock_guard lock(own->mutex_);
    if (!own->kept_) own->kept_ = ReadSettings::LookUp(files, opener);
    return *own->kept_;
  }

  void StatementBegin(duckdb::ClientContext& /*context*/) override { Forget(); }
  void StatementEnd(duckdb::ClientContext& /*context*/) override { Forget(); }
  /// A relation is bound outside any statement.
  void TransactionBegin(duckdb::MetaTransaction& /*transaction*/, duckdb::ClientContext& /*context*/) override {
    Forget();
  }

 private:
  void Forget() {
    const std::lock_guard lock(mutex_);
    kept_.reset();
  }

  std::mutex mutex_;
  std::optional<ReadSettings> kept_;
};

/// One attempt to open a Parquet file.
struct Opening {
  EncryptedFileSystem& files;
  Opener opener;
  std::string host_path;
  /// How errors name the file.
  std::string shown_path;
  /// Set for a file of a dataset.
  Datasets::Located listed;
  std::string aad_prefix;
  bool require_authenticated = true;
  KeyRing::Snapshot ring;
  bool has_unvalidated_cache = false;

  /// Covers all that the view depends on.
  std::string Version(const ByteSource& file, Bytes tail) const {
    std::string version(tail);
    Append(version, file.Size());
    Append(version, ring.generation);
    Append(version, require_authenticated);
    Append(version, listed.rows);
    Append(version, aad_prefix.size());
    return version + aad_prefix + (listed.file != nullptr ? listed.catalog->digest : "");
  }

  std::optional<std::string> ReadExternalMaterial() const {
    const FileOpenFlags flags(FileOpenFlags::FILE_FLAGS_READ);
    const std::string path = ExternalMaterialPath(host_path);
    if (!files.Inner().FileExists(path, opener)) return std::nullopt;
    const Handle file = files.OpenInner(path, flags, opener);
    StoredFile source(*file, file->file_system.GetFileSize(*file), files.State().counters);
    if (source.Size() > kLargestExternalMaterial) throw Damaged("its external key material is larger than 64 MiB");
    return source.ReadString(source.Size(), 0);
  }

  [[noreturn]] void Refuse(const std::string& reason) const {
    if (listed.file != nullptr) throw Damaged("it is not the file that the dataset's catalog lists: " + reason);
    throw Error(reason + ", and duckseal_require_authenticated is on. Rewrite it with `duckseal encrypt`");
  }

  parquet::ViewCache::View BuildView(ByteSource& file, Bytes tail) const {
    const parquet::Trailer trailer = parquet::ReadTrailer(file, tail);
    if (!trailer.IsStandardEncrypted()) {
      if (!require_authenticated) return nullptr;
      if (trailer.protection == Protection::kNotParquet) throw Damaged("it does not end as a Parquet file does");
      Refuse(trailer.protection == Protection::kPlain
                 ? "it is not encrypted"
                 : "it is in DuckDB's own format, whose pages can be exchanged unnoticed");
    }
    if (require_authenticated && trailer.algorithm.ctr_pages) Refuse("its AES-CTR pages have no tags");
    const parquet::FooterOptions options{aad_prefix, [this] { return ReadExternalMaterial(); },
                                         listed.file != nullptr ? &listed.file->keys : nullptr};
    try {
      parquet::Footer footer(trailer, *ring.keys, options);
      if (listed.file != nullptr && footer.Identity() != listed.file->identity) Refuse("its identity differs");
      return std::make_shared<const parquet::PlainView>(footer, require_authenticated, ChangesForQuery(listed));
    } catch (const WrongKey&) {
      if (listed.file == nullptr) throw;
      Refuse("the key listed for it does not open it");
    }
  }
};

class DecryptingHandle final : public OwnHandle {
 public:
  DecryptingHandle(const std::string& name, const Opening& opening, Handle stored, StoredFile source,
                   parquet::ViewCache::View view, std::string version)
      : OwnHandle(name, stored->flags, opening.shown_path),
        state_(opening.files.State()),
        listed_(opening.listed),
        revocations_(opening.ring.revocations),
        stored_(std::move(stored)),
        source_(std::move(source)),
        view_(std::move(view)),
        read_ahead_(*view_),
        version_(std::move(version)) {}

  uint64_t Size() override { return view_->Size(); }

  duckdb::FileMetadata Describe() override {
    duckdb::FileMetadata metadata = OwnHandle::Describe();
    metadata.version_tag = Hex(version_);  // DuckDB's metadata cache is keyed by it.
    return metadata;
  }

  void ReadAt(char* out, uint64_t size, uint64_t offset) override {
    if (state_.ring.Revocations() != revocations_) {
      throw Error("a key was removed or replaced while the file was open. Run the query again");
    }
    gateway::RemoteFile* const remote = source_.Remote();
    if (remote != nullptr) remote->Expect(read_ahead_.After({offset, offset + size}));
    const auto read = [&] { return WithoutHostPaths(state_, [&] { return view_->Read(source_, out, size, offset); }); };
    try {
      state_.counters.bytes_decrypted += OnceMoreIfCached(remote, read, read);
    } catch (const KeyUnavailable&) {  // A locked column says nothing against the file.
      throw;
    } catch (const Error& error) {
      NoteUnreadable(state_, listed_, {offset, offset + size}, error);
      throw;
    }
  }

  bool IsOnDisk() override { return stored_->file_system.OnDiskFile(*stored_); }
  bool Throughput(duckdb::NetworkThroughputEstimate& out) override {
    return stored_->file_system.TryGetNetworkThroughput(*stored_, out);
  }

 private:
  DatabaseState& state_;
  Datasets::Located listed_;
  uint64_t revocations_;
  Handle stored_;
  StoredFile source_;
  parquet::ViewCache::View view_;
  parquet::ReadAhead read_ahead_;
  std::string version_;
};

/// Reads until the file ends, starting near `guess`.
uint64_t SizeByReading(duckdb::FileHandle& file, uint64_t guess) {
  std::string piece(size_t{64} << 10U, '\0');
  const auto read_at = [&](uint64_t offset) {
    file.file_system.Seek(file, offset);
    return static_cast<uint64_t>(file.file_system.Read(file, piece.data(), static_cast<int64_t>(piece.size())));
  };
  uint64_t end = guess;
  while (end > 0 && read_at(end) == 0) end -= std::min<uint64_t>(end, piece.size());
  while (const uint64_t count = read_at(end)) end += count;
  return end;
}

/// The file and its tail. Gramine goes on giving the size that a path had at first, even after a key rotation has
/// replaced the file. So a size at which no Parquet file ends is measured again.
std::pair<StoredFile, std::string> FindEnd(duckdb::FileHandle& file, Counters& counters) {
  const auto with_tail = [&](uint64_t size) {
    StoredFile source(file, size, counters);
    if (source.Remote() == nullptr) source.HoldEnd();  // The gateway has a cache, and may be told to forget it.
    std::string tail = parquet::ReadTail(source);
    return std::pair(std::move(source), std::move(tail));
  };
  const uint64_t reported = file.file_system.GetFileSize(file);
  if (RemoteOf(file) != nullptr) return with_tail(reported);
  try {
    auto end = with_tail(reported);
    if (EndsWith(end.second, parquet::kEncryptedMagic) || EndsWith(end.second, parquet::kPlainMagic)) return end;
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a real fault comes up again below
  }
  return with_tail(SizeByReading(file, reported));
}

/// Null if there is no such file.
Handle OpenAt(const Opening& opening, const std::string& path, const FileOpenFlags& flags) {
  if (!gateway::Client::Serving(path)) {
    return opening.files.OpenInner(path, flags | FileOpenFlags::FILE_FLAGS_NULL_IF_NOT_EXISTS, opening.opener);
  }
  auto file = gateway::RemoteFile::Open(path, gateway::Mode::kCached);
  if (!file) return nullptr;
  file->MayMoveTo(opening.listed.aside_path);
  return duckdb::make_uniq<RemoteHandle>(path, flags, std::move(file));
}

/// A change that was undone moves a file back, so its usual place is tried once more.
Handle OpenListed(const Opening& opening, const FileOpenFlags& flags) {
  for (const std::string& path : {opening.listed.host_path, opening.listed.aside_path, opening.listed.host_path}) {
    if (Handle stored = OpenAt(opening, path, flags)) return stored;
  }
  throw Error("the dataset's catalog lists it, but it is missing. Restore it from a trusted copy");
}

/// Takes `stored` only if it does not throw.
Handle AsPlain(const Opening& opening, const std::string& name, Handle& stored) {
  if (!stored->CanSeek()) {
    if (opening.require_authenticated) opening.Refuse("it is not a regular file");
    return std::move(stored);
  }
  DatabaseState& state = opening.files.State();
  auto end = FindEnd(*stored, state.counters);
  StoredFile& source = end.first;
  const std::string& tail = end.second;
  std::string version = opening.Version(source, tail);
  auto view = state.views.Get(opening.host_path + '\0' + version, [&] {
    const heap_meters::Scope for_the_cache(heap_meters::kNobody);
    return opening.BuildView(source, tail);
  });
  if (!state.confined) {
    NoteOpened(opening.opener, name, view || EndsWith(tail, parquet::kEncryptedMagic));
    if (view) state.reads.AddKeys(view->ColumnKeys());
  }
  if (!view) return std::move(stored);
  if (opening.has_unvalidated_cache) {
    throw Error(
        "an unvalidated parquet_metadata_cache could answer for a removed key or a replaced file. "
        "RESET validate_external_file_cache");
  }
  return duckdb::make_uniq<DecryptingHandle>(name, opening, std::move(stored), std::move(source), std::move(view),
                                             std::move(version));
}

Handle Open(const Opening& opening, const duckdb::OpenFileInfo& file, const FileOpenFlags& flags) {
  const bool is_listed = opening.listed.file != nullptr;
  Handle stored = is_listed ? OpenListed(opening, flags) : opening.files.OpenInner(file, flags, opening.opener);
  if (!stored) return stored;
  const auto as_plain = [&] { return AsPlain(opening, file.path, stored); };
  return OnceMoreIfCached(RemoteOf(*stored), as_plain, [&] {
    stored = OpenListed(opening, flags);
    return as_plain();
  });
}

Handle OpenOrNote(const Opening& opening, const duckdb::OpenFileInfo& file, const FileOpenFlags& flags) try {
  return WithoutHostPaths(opening.files.State(), [&] { return Open(opening, file, flags); });
} catch (const Error& error) {
  NoteUnreadable(opening.files.State(), opening.listed, {}, error);
  throw;
}

std::string AadPrefixOf(const ReadSettings& settings) {
  if (settings.aad_prefix_hex.empty()) return settings.aad_prefix;
  const auto binary = FromHex(settings.aad_prefix_hex);
  if (!binary || !settings.aad_prefix.empty()) {
    ThrowToEngine("Invalid Input", "Set either duckseal_aad_prefix to text, or duckseal_aad_prefix_hex to hex digits");
  }
  return std::string(binary->Reveal());
}

}  // namespace

Handle OpenForReading(EncryptedFileSystem& files, const duckdb::OpenFileInfo& file, const FileOpenFlags& flags,
                      Opener opener) {
  if (IsSkippedUrl(file.path)) return OpenSkipped(file.path, flags);
  Opening opening{files, opener, file.path, file.path, {}, {}, true, files.State().ring.Current()};
  const ReadSettings settings = StatementSettings::Of(files, opener);
  opening.has_unvalidated_cache = settings.has_unvalidated_cache;
  if (Datasets::IsUrl(file.path)) {
    opening.listed = NamingFile("read", file.path, [&] { return files.State().datasets.Locate(file.path); });
    opening.host_path = opening.listed.host_path;
    if (!files.State().confined) opening.shown_path = opening.host_path;
    opening.aad_prefix = opening.listed.file->aad_prefix;
  } else {
    opening.aad_prefix = AadPrefixOf(settings);
    opening.require_authenticated = settings.require_authenticated;
  }
  return NamingFile("read", opening.shown_path, [&] { return OpenOrNote(opening, file, flags); });
}

std::optional<UnreadableFile> TryReading(DatabaseState& state, const std::string& url, Span span) {
  const Datasets::Located listed = state.datasets.Locate(url);
  EncryptedFileSystem::Borrowed borrowed(state);
  const Opening opening{borrowed.Files(),        nullptr, listed.host_path,    url, listed,
                        listed.file->aad_prefix, true,    state.ring.Current()};
  Handle file;
  try {
    file = OpenOrNote(opening, url, FileOpenFlags(FileOpenFlags::FILE_FLAGS_READ));
  } catch (const Error& error) {
    return UnreadableFile{listed.table_name, listed.path, {}, error.what()};
  }
  // Only an authenticated file gets this far.
  auto& plain = static_cast<DecryptingHandle&>(*file);
  const uint64_t end = std::min(span.end, plain.Size());
  if (span.start >= end) return std::nullopt;
  std::string bytes(end - span.start, '\0');
  try {
    plain.ReadAt(bytes.data(), bytes.size(), span.start);
  } catch (const KeyUnavailable&) {
    return std::nullopt;
  } catch (const Error& error) {
    return UnreadableFile{listed.table_name, listed.path, span, error.what()};
  }
  return std::nullopt;
}

}  // namespace duckseal
