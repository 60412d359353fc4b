"""`duckseal owner serve`: it attests, unlocks and updates servers, and renews their leases."""
