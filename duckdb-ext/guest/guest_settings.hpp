#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "guest/system.hpp"

namespace duckseal::guest {

/// duckseal/deploy/vm/initrd.py writes them into the image, so they are measured.
struct GuestSettings {
  /// "tdx" or "snp".
  std::string hardware;
  /// Files, in the order in which they can be loaded.
  std::vector<std::string> modules;
  /// The server's, with its program first.
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  /// The server's address space.
  uint64_t memory = 0;
  std::string spill_folder;
  /// On the loopback address, where the server takes the gateway to be.
  uint16_t gateway_port = 0;
  std::string ticket_path;

  static GuestSettings Load() {
    const auto values = nlohmann::json::parse(ReadFile("/etc/guest.json"));
    return {values.at("hardware"), values.at("modules"), values.at("arguments"),    values.at("environment"),
            values.at("memory"),   values.at("spill"),   values.at("gateway_port"), values.at("ticket")};
  }
};

}  // namespace duckseal::guest
