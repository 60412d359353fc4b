"""What data owners do with their files: encrypt, decrypt, inspect, adopt and rotate."""
