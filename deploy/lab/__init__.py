"""An emulated Debian machine with a real kernel, AppArmor and Docker, for tests and trials."""
