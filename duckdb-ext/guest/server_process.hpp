#pragma once

#include "guest/guest_settings.hpp"
#include "guest/launcher_link.hpp"

namespace duckseal::guest {

/// The server sends its report's data there, and reads the report. server/attestation/attester.cpp knows it too.
constexpr int kAttesterDescriptor = 3;

/// Runs the server once, without privileges, and returns its exit status as a shell gives it. It is killed if the
/// launcher goes. `hardware` is what this machine has.
int RunServer(const GuestSettings& settings, const std::string& hardware, const Greeting& greeting, LauncherLink& link);

}  // namespace duckseal::guest
