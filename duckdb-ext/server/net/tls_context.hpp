#pragma once

#include <openssl/ssl.h>

#include "server/attestation/instance_key.hpp"

namespace duckseal::server {

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;

/// TLS 1.3 under the instance's key. The handshake shows only that a client has its certificate's key. What that
/// certificate counts for is for each `PartyCertificate` and each agreement to say.
TlsContext MakeTlsContext(const attestation::InstanceKey& instance);

}  // namespace duckseal::server
