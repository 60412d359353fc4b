#include "guest/network.hpp"

#include <net/ethernet.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <chrono>
#include <cstring>
#include <thread>

#include "guest/dhcp.hpp"
#include "guest/system.hpp"

namespace duckseal::guest {
namespace {

constexpr Bytes kCard = "eth0";
constexpr int kMillisecondsForAnswer = 1000;
constexpr size_t kLargestPacket = 2048;

sockaddr AsSocketAddress(uint32_t address, uint16_t port = 0) {
  const sockaddr_in internet{AF_INET, htons(port), {address}, {}};
  sockaddr general{};
  std::memcpy(&general, &internet, sizeof internet);
  return general;
}

ifreq RequestFor(Bytes card) {
  ifreq request{};
  card.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

bool BringUp(const Descriptor& control, Bytes card) {
  ifreq request = RequestFor(card);
  request.ifr_flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST;
  return ioctl(control.Number(), SIOCSIFFLAGS, &request) == 0;
}

/// Answers are taken below IP, since they may go to an address that the card does not have yet.
class DhcpClient {
 public:
  DhcpClient()
      : sender_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"),
        receiver_(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, htons(ETH_P_IP)), "make a socket") {
    ifreq request = RequestFor(kCard);
    const sockaddr own = AsSocketAddress(INADDR_ANY, kDhcpClientPort);
    const int on = 1;
    Require(ioctl(sender_.Number(), SIOCGIFHWADDR, &request) == 0 &&
                setsockopt(sender_.Number(), SOL_SOCKET, SO_BROADCAST, &on, sizeof on) == 0 &&
                setsockopt(sender_.Number(), SOL_SOCKET, SO_BINDTODEVICE, kCard.data(), kCard.size()) == 0 &&
                bind(sender_.Number(), &own, sizeof own) == 0,
            "prepare for DHCP");
    hardware_address_.assign(request.ifr_hwaddr.sa_data, ETH_ALEN);
  }

  DhcpAnswer Lease() const {
    for (;;) {
      const std::optional<DhcpAnswer> offer = Ask(std::nullopt, DhcpAnswer::Kind::kOffer);
      if (const auto lease = offer ? Ask(offer, DhcpAnswer::Kind::kAcknowledgement) : std::nullopt) return *lease;
    }
  }

 private:
  std::optional<DhcpAnswer> Ask(const std::optional<DhcpAnswer>& offer, DhcpAnswer::Kind wanted) const {
    const std::string message = DhcpMessage(hardware_address_, offer);
    const sockaddr everyone = AsSocketAddress(INADDR_BROADCAST, kDhcpServerPort);
    sendto(sender_.Number(), message.data(), message.size(), 0, &everyone, sizeof everyone);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(kMillisecondsForAnswer);
    pollfd awaited{receiver_.Number(), POLLIN, 0};
    while (std::chrono::steady_clock::now() < deadline && poll(&awaited, 1, kMillisecondsForAnswer) > 0) {
      std::string packet(kLargestPacket, '\0');
      packet.resize(std::max<ssize_t>(read(receiver_.Number(), packet.data(), packet.size()), 0));
      const std::optional<DhcpAnswer> answer = DhcpAnswer::Parse(packet, hardware_address_);
      if (answer && answer->kind == wanted) return answer;
    }
    return std::nullopt;
  }

  const Descriptor sender_;
  const Descriptor receiver_;
  std::string hardware_address_;
};

void AddRoute(const Descriptor& control, uint32_t target, uint32_t netmask, std::optional<uint32_t> router) {
  std::string card(kCard);
  rtentry route{};
  route.rt_dst = AsSocketAddress(target);
  route.rt_genmask = AsSocketAddress(netmask);
  route.rt_gateway = AsSocketAddress(router.value_or(INADDR_ANY));
  route.rt_flags = router ? RTF_UP | RTF_GATEWAY : RTF_UP;
  route.rt_dev = card.data();
  Require(ioctl(control.Number(), SIOCADDRT, &route) == 0, "add a route");
}

}  // namespace

void JoinNetwork() {
  const Descriptor control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket");
  Require(BringUp(control, "lo"), "bring up the loopback interface");
  while (!BringUp(control, kCard)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const DhcpAnswer lease = DhcpClient().Lease();

  ifreq request = RequestFor(kCard);
  request.ifr_addr = AsSocketAddress(lease.address);
  Require(ioctl(control.Number(), SIOCSIFADDR, &request) == 0, "set the address");
  request.ifr_netmask = AsSocketAddress(lease.netmask);
  Require(ioctl(control.Number(), SIOCSIFNETMASK, &request) == 0, "set the netmask");
  request.ifr_mtu = lease.mtu;
  if (lease.mtu != 0) ioctl(control.Number(), SIOCSIFMTU, &request);  // A card that refuses keeps its own.
  // Google Cloud leases a network of one address, so its router needs a route of its own.
  AddRoute(control, lease.router, UINT32_MAX, std::nullopt);
  AddRoute(control, INADDR_ANY, 0, lease.router);
}

}  // namespace duckseal::guest
