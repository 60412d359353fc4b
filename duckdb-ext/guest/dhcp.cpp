#include "guest/dhcp.hpp"

#include <netinet/in.h>

namespace duckseal::guest {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr size_t kUdpHeaderSize = 8;
// Offsets in a message.
constexpr size_t kYourAddress = 16;
constexpr size_t kHardwareAddress = 28;
constexpr size_t kCookie = 236;
constexpr size_t kLeastMessageSize = 300;
constexpr Bytes kMagicCookie = "\x63\x82\x53\x63";

enum Option : uint8_t {
  kPad = 0,
  kNetmask = 1,
  kRouter = 3,
  kMtu = 26,
  kRequestedAddress = 50,
  kMessageType = 53,
  kServer = 54,
  kWantedOptions = 55,
  kEnd = 255,
};

void AppendOption(std::string& message, Option option, Bytes value) {
  message += {static_cast<char>(option), static_cast<char>(value.size())};
  message += value;
}

std::string AsBytes(uint32_t address) {
  std::string bytes;
  Append(bytes, address);
  return bytes;
}

void TakeOption(DhcpAnswer& answer, uint8_t option, Bytes value) {
  if (option == kMessageType) answer.kind = static_cast<DhcpAnswer::Kind>(Load<uint8_t>(value));
  if (option == kServer) answer.server = Load<uint32_t>(value);
  if (option == kNetmask) answer.netmask = Load<uint32_t>(value);
  if (option == kRouter) answer.router = Load<uint32_t>(value);
  if (option == kMtu) answer.mtu = ntohs(Load<uint16_t>(value));
}

}  // namespace

std::optional<DhcpAnswer> DhcpAnswer::Parse(Bytes packet, Bytes hardware_address) try {
  const Bytes datagram = packet.substr((Load<uint8_t>(packet) & 0xFU) * size_t{4});
  const Bytes message = datagram.substr(kUdpHeaderSize);
  if (Load<uint8_t>(packet, 9) != IPPROTO_UDP || ntohs(Load<uint16_t>(datagram, 2)) != kDhcpClientPort ||
      message.substr(kHardwareAddress, hardware_address.size()) != hardware_address ||
      message.substr(kCookie, kMagicCookie.size()) != kMagicCookie) {
    return std::nullopt;
  }
  DhcpAnswer answer;
  answer.address = Load<uint32_t>(message, kYourAddress);
  for (size_t next = kCookie + kMagicCookie.size(); next < message.size();) {
    const auto option = Load<uint8_t>(message, next++);
    if (option == kEnd) break;
    if (option == kPad) continue;
    const auto size = Load<uint8_t>(message, next++);
    TakeOption(answer, option, message.substr(next, size));
    next += size;
  }
  if (answer.router == 0) answer.router = answer.server;
  return answer;
} catch (const std::exception&) {  // It is cut short.
  return std::nullopt;
}

std::string DhcpMessage(Bytes hardware_address, const std::optional<DhcpAnswer>& offer) {
  std::string message = "\x01\x01\x06\x00"s + "seal";  // A request, over Ethernet, and the transaction's id.
  message.resize(kHardwareAddress);
  message += hardware_address;
  message.resize(kCookie);
  message += kMagicCookie;
  AppendOption(message, kMessageType, offer ? "\x03" : "\x01");
  AppendOption(message, kWantedOptions, std::string{kNetmask, kRouter, kMtu});
  if (offer) {
    AppendOption(message, kRequestedAddress, AsBytes(offer->address));
    AppendOption(message, kServer, AsBytes(offer->server));
  }
  message += static_cast<char>(kEnd);
  message.resize(kLeastMessageSize);
  return message;
}

}  // namespace duckseal::guest
