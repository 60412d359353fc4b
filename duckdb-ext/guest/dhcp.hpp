#pragma once

// The messages of DHCP (RFC 2131 and 2132). The host writes the answers, and gets to choose only numbers with them.

#include <cstdint>
#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace duckseal::guest {

/// Addresses are in the network's byte order.
struct DhcpAnswer {
  enum class Kind : uint8_t { kOffer = 2, kAcknowledgement = 5 };

  Kind kind{};
  uint32_t address = 0;
  uint32_t server = 0;
  uint32_t netmask = UINT32_MAX;
  /// The server itself, unless it names another.
  uint32_t router = 0;
  uint16_t mtu = 0;

  /// Takes an IP packet. Gives nothing unless it answers a message from the card with that hardware address.
  static std::optional<DhcpAnswer> Parse(Bytes packet, Bytes hardware_address);
};

/// A request for what was offered, or without an offer a discovery.
std::string DhcpMessage(Bytes hardware_address, const std::optional<DhcpAnswer>& offer);

constexpr uint16_t kDhcpServerPort = 67;
constexpr uint16_t kDhcpClientPort = 68;

}  // namespace duckseal::guest
