// All that the enclave takes from the gateway: its replies, one after another as on a connection, and its ticket.

#include <cstdlib>
#include <functional>

#include "core/gateway/reply.hpp"
#include "fuzz/memory_file.hpp"

namespace {

using namespace duckseal;  // NOLINT(google-build-using-namespace)

class Replies final : public gateway::Stream {
 public:
  explicit Replies(Bytes bytes) : rest_(bytes) {}

  void Receive(char* out, uint64_t size) override {
    if (size > rest_.size()) throw gateway::Failure("closed");
    rest_.remove_prefix(rest_.copy(out, size));
  }

 private:
  Bytes rest_;
};

/// The first byte before each reply says what was asked for.
void ReadReplies(Bytes input) {
  Replies replies(input);
  for (uint64_t number = 1;; number++) {
    char asked = 0;
    replies.Receive(&asked, 1);
    if (asked == 'o') {
      const auto opening = gateway::Opening::Parse(gateway::ReceiveAtMost(replies, number, gateway::kLargestOpening));
      if (opening.tail.size() > opening.size) std::abort();
    } else if (asked == 'l') {
      gateway::ParseListing(gateway::ReceiveAtMost(replies, number, gateway::kLargestOpening));
    } else {
      std::vector<char> out(static_cast<unsigned char>(asked));
      gateway::ReceiveExactly(replies, number, out.data(), out.size());
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input = fuzz::Input(data, size);
  const std::vector<std::function<void()>> parsers = {
      [&] { ReadReplies(input); },
      [&] { gateway::Opening::Parse(input); },
      [&] { gateway::ParseListing(input); },
      [&] { gateway::Ticket::Parse(input); },
  };
  for (const auto& parse : parsers) {
    try {
      parse();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
  }
  return 0;
}
