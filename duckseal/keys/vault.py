"""Master keys in HashiCorp Vault's Transit engine. Its ciphertexts are stored unchanged, as Spark and pyarrow do."""

import base64
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from duckseal.errors import DucksealError
from duckseal.toml_files import Table

SETTINGS = ("address", "token_file", "mount", "namespace", "ca_file")


class Vault:
    """The server named in a key file's [vault] table. Paths in it are relative to `folder`."""

    def __init__(self, settings: Table, folder: Path) -> None:
        import hvac

        self.address = settings.text("address")
        if not self.address.startswith(("https://", "http://")):
            settings.refuse("address", 'It takes a URL such as "https://vault.example.com:8200".')
        self._mount = settings.text("mount", "transit")
        ca_file = settings.text("ca_file", "")
        self._client = hvac.Client(
            self.address,
            self._token(settings, folder),
            namespace=settings.text("namespace", "") or None,
            verify=str(folder / Path(ca_file).expanduser()) if ca_file else True,
            timeout=15,
        )

    @staticmethod
    def _token(settings: Table, folder: Path) -> str:
        named = settings.text("token_file", "")
        path = folder / Path(named or "~/.vault-token").expanduser()
        token = os.environ.get("VAULT_TOKEN", "") if not named else ""
        token = token or (path.read_text(errors="replace").strip() if path.is_file() else "")
        if not re.fullmatch(r"[!-~]+", token):
            raise DucksealError(f"There is no Vault token in {path}. Run `vault login`, or set token_file in [vault].")
        return token

    def wrap(self, key_id: str, key: bytes) -> str:
        from hvac import exceptions

        # Given the right to, Vault would create a key for a mistyped id. Decrypting first shows whether it exists.
        def encrypt(transit: Any) -> Any:
            try:
                transit.decrypt_data(key_id, "vault:v1:AA==", mount_point=self._mount)
            except exceptions.InvalidRequest as error:
                if "not found" in str(error):
                    raise
            except exceptions.Forbidden:
                pass  # A token that only writes.
            return transit.encrypt_data(key_id, base64.b64encode(key).decode(), mount_point=self._mount)

        return str(self._call(key_id, "encrypt", encrypt)["ciphertext"])

    def unwrap(self, key_id: str, ciphertext: str) -> bytes:
        data = self._call(key_id, "decrypt", lambda t: t.decrypt_data(key_id, ciphertext, mount_point=self._mount))
        return base64.b64decode(data["plaintext"])

    def _call(self, key_id: str, action: str, request: Callable[[Any], Any]) -> Any:
        from hvac import exceptions

        # The id may come from a data file, and becomes part of a URL.
        if not re.fullmatch(r"\w([\w.@-]*\w)?", key_id, re.ASCII):
            raise VaultRefusal(f"{key_id!r} cannot be the name of a Vault key.")
        try:
            return request(self._client.secrets.transit)["data"]
        except (exceptions.Forbidden, exceptions.Unauthorized):
            raise VaultRefusal(
                f'Vault denied the use of key "{key_id}". Log in again if the token has expired, '
                f"or ask for the update capability on {self._mount}/{action}/{key_id}."
            ) from None
        except exceptions.VaultDown:
            raise DucksealError(f"Vault at {self.address} is sealed. Have it unsealed, then try again.") from None
        except exceptions.InvalidPath:
            raise DucksealError(
                f'Vault has no Transit engine at "{self._mount}". Run `vault secrets enable transit`, or set mount.'
            ) from None
        except exceptions.VaultError as error:
            reason = "; ".join(error.errors or ["no reason given"])
            advice = f"Create it with `vault write -f {self._mount}/keys/{key_id}`." if "not found" in reason else ""
            raise VaultRefusal(f'Vault cannot {action} with key "{key_id}": {reason}. {advice}'.strip()) from None
        except OSError as error:
            raise DucksealError(
                f"Vault at {self.address} is unreachable ({type(error).__name__}). "
                "Check the address, the network and ca_file in the key file's [vault] table."
            ) from None
        except (KeyError, TypeError):
            raise DucksealError(f"{self.address} does not answer as Vault does. Check the address.") from None


class VaultRefusal(DucksealError):
    """Vault works, but not for this key. Other keys may still be usable."""
