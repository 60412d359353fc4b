#pragma once

// What the gateway says. It runs on the host, so all of it is hostile. docs/reference/formats.md has the protocol.
//
// Nothing here proves a byte right: tags and the catalog do. This bounds what a reply can cost, and keeps the
// gateway's own words out of errors.

#include <string>
#include <vector>

#include "core/base/bytes.hpp"

namespace duckseal::gateway {

/// How much of a file's end comes with its size.
constexpr uint64_t kTailSize = uint64_t{64} << 10U;
constexpr uint64_t kLargestOpening = 2 * sizeof(uint64_t) + kTailSize;
constexpr uint64_t kLargestListing = uint64_t{64} << 20U;

/// The gateway gave no usable reply, so asking again for other bytes would not help.
class Failure : public Error {
 public:
  using Error::Error;
};

class Missing : public Failure {
 public:
  Missing() : Failure("it is not in the bucket or folder. Check the name, or restore it from a trusted copy") {}
};

class Changed : public Failure {
 public:
  Changed() : Failure("it was replaced in the bucket while it was being read. Try again") {}
};

/// The gateway's end of a connection.
class Stream {
 public:
  virtual ~Stream() = default;
  /// Fills `out`, or throws.
  virtual void Receive(char* out, uint64_t size) = 0;
};

// Each reads the whole reply to the request with that number.
void ReceiveExactly(Stream& stream, uint64_t number, char* out, uint64_t size);
std::string ReceiveAtMost(Stream& stream, uint64_t number, uint64_t largest);

/// The body of the reply to `open`.
struct Opening {
  uint64_t size = 0;
  /// It tells this object from one that takes its place.
  uint64_t version = 0;
  std::string tail;

  static Opening Parse(Bytes body);
};

/// The body of the reply to `list`.
std::vector<std::string> ParseListing(Bytes body);

bool IsBucketUrl(Bytes path);

/// How to reach a gateway. Its launcher writes this.
struct Ticket {
  uint16_t port = 0;
  /// It opens nothing but the gateway, and so only what the host could read anyway.
  std::string pass;
  /// For one request, with all its attempts.
  uint32_t seconds = 0;
  /// The URLs of the folders that it serves.
  std::vector<std::string> roots;

  static constexpr uint64_t kLargest = uint64_t{1} << 20U;
  static constexpr uint32_t kMostSeconds = 60;
  static Ticket Parse(Bytes json);
};

}  // namespace duckseal::gateway
