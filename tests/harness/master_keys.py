"""The tests' master keys, and key files that hold them."""

from pathlib import Path

KEYS = {"footer": bytes(range(16)), "pii": bytes(range(16, 32)), "finance": bytes(range(32, 48))}


def write_keys(path, keys):
    path = Path(path)
    path.write_text("[keys]\n" + "".join(f'{name} = "hex:{key.hex()}"\n' for name, key in keys.items()))
    path.chmod(0o600)
    return path


def only(*names):
    return write_keys("some.toml", {name: KEYS[name] for name in names})
