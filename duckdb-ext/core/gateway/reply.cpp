#include "core/gateway/reply.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"

namespace duckseal::gateway {
namespace {

constexpr Bytes kMagic = "DSG1";
constexpr uint64_t kLargestFile = uint64_t{1} << 50U;

/// As in duckseal/storage/gateway/protocol.py.
enum class Status : uint8_t {
  kDone,
  kMissing,
  kChanged,
  kDenied,
  kBadCredentials,
  kNoBucket,
  kThrottled,
  kUnavailable,
  kNotServed,
  kUnusableName,
  kDiskFull,
  kDiskFault,
};

[[noreturn]] void Malformed(const std::string& what) {
  throw Failure("the gateway's reply " + what + ". Try again, or ask the operator to restart it");
}

void RequireDone(uint32_t status) {
  const std::string see_log = ". The gateway's log has the details";
  if (status > static_cast<uint32_t>(Status::kDiskFault)) Malformed("has an unknown status");
  switch (static_cast<Status>(status)) {
    case Status::kDone:
      return;
    case Status::kMissing:
      throw Missing();
    case Status::kChanged:
      throw Changed();
    case Status::kDenied:
      throw Failure("the provider denies the gateway access to it" + see_log);
    case Status::kBadCredentials:
      throw Failure("the gateway's credentials are wrong or have expired" + see_log);
    case Status::kNoBucket:
      throw Failure("the provider has no such bucket" + see_log);
    case Status::kThrottled:
      throw Failure("the provider keeps asking for fewer requests. Try again later");
    case Status::kUnavailable:
      throw Failure("the gateway got no answer from the provider" + see_log);
    case Status::kNotServed:
      throw Failure("the gateway does not serve it to this process");
    case Status::kUnusableName:
      throw Failure("an object there has //, a dot for a folder or a control character in its name. Rename it" +
                    see_log);
    case Status::kDiskFull:
      throw Failure("the host's disk is full. Have the operator free some space, and try again");
    case Status::kDiskFault:
      throw Failure("the gateway cannot use that file of the host's" + see_log);
  }
}

/// Returns the length of the body that follows.
uint64_t ReceiveHeader(Stream& stream, uint64_t number) {
  std::array<char, 24> header{};
  stream.Receive(header.data(), header.size());
  const Bytes bytes(header.data(), header.size());
  if (!StartsWith(bytes, kMagic) || Load<uint64_t>(bytes, 8) != number) Malformed("does not answer the request");
  RequireDone(Load<uint32_t>(bytes, 4));
  return Load<uint64_t>(bytes, 16);
}

/// A body that is longer or shorter than its header says is noticed here, and not by the next request.
void ReceiveEnd(Stream& stream, uint64_t number) {
  std::array<char, sizeof number> end{};
  stream.Receive(end.data(), end.size());
  if (Load<uint64_t>(Bytes(end.data(), end.size())) != number) Malformed("does not end where it should");
}

}  // namespace

void ReceiveExactly(Stream& stream, uint64_t number, char* out, uint64_t size) {
  const uint64_t length = ReceiveHeader(stream, number);
  if (length != size) Malformed(length < size ? "is too short" : "is too long");
  stream.Receive(out, size);
  ReceiveEnd(stream, number);
}

std::string ReceiveAtMost(Stream& stream, uint64_t number, uint64_t largest) {
  const uint64_t length = ReceiveHeader(stream, number);
  if (length > largest) Malformed("is too long");
  std::string body(length, '\0');
  stream.Receive(body.data(), length);
  ReceiveEnd(stream, number);
  return body;
}

Opening Opening::Parse(Bytes body) {
  constexpr size_t kNumbers = kLargestOpening - kTailSize;
  if (body.size() < kNumbers) Malformed("is too short");
  Opening opening{Load<uint64_t>(body), Load<uint64_t>(body, sizeof(uint64_t)), std::string(body.substr(kNumbers))};
  if (opening.size > kLargestFile || opening.tail.size() != std::min(opening.size, kTailSize)) {
    Malformed("does not match the size that it gives");
  }
  return opening;
}

std::vector<std::string> ParseListing(Bytes body) {
  std::vector<std::string> names;
  for (size_t start = 0; start < body.size();) {
    const size_t end = body.find('\0', start);
    if (end == Bytes::npos || end == start) Malformed("is no list of names");
    names.emplace_back(body.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

bool IsBucketUrl(Bytes path) {
  return StartsWith(path, "s3://") || StartsWith(path, "gs://") || StartsWith(path, "az://");
}

Ticket Ticket::Parse(Bytes json) try {
  const auto values = nlohmann::json::parse(json);
  if (values.at("version") != 1) throw Error("the gateway is of another release. Run `duckseal build` again");
  const auto seconds = std::clamp<uint32_t>(values.at("seconds"), 1, kMostSeconds);
  Ticket ticket{values.at("port"), values.at("pass"), seconds, values.at("roots")};
  // It must never get to stand in for a file of the enclave's own, or for a catalog's list of files.
  const auto is_its_own = [](const std::string& root) { return IsBucketUrl(root) || StartsWith(root, "gateway://"); };
  if (!std::all_of(ticket.roots.begin(), ticket.roots.end(), is_its_own)) throw Error("a gateway serves only buckets");
  return ticket;
} catch (const nlohmann::json::exception&) {
  throw Error("the gateway's ticket is malformed. Start with `duckseal run`, which writes it");
}

}  // namespace duckseal::gateway
