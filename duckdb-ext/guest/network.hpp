#pragma once

namespace duckseal::guest {

/// Waits until the first network card has an IPv4 address. It keeps that for good, as QEMU and the clouds let it.
void JoinNetwork();

}  // namespace duckseal::guest
