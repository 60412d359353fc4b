"""Master keys in HashiCorp Vault's Transit engine. Its ciphertexts are stored unchanged, as Spark and pyarrow do."""

import base64
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from duckseal.base.errors import DucksealError
from duckseal.base.secret import Secret

if TYPE_CHECKING:
    from duckseal.keys.vault_settings import VaultSettings

# A standby that lags, a rate limit, and faults of Vault or of a proxy before it.
_PASSING_FAULTS = (412, 429, 500, 502, 503, 504)


class Vault:
    """The server named in a key file's [vault] table. Paths in it are relative to `folder`."""

    def __init__(self, settings: "VaultSettings", folder: Path) -> None:
        import hvac
        from requests.adapters import HTTPAdapter
        from urllib3 import Retry

        self.address, self._mount, ca_file = settings.address, settings.mount, settings.ca_file
        from_environment = os.environ.get("VAULT_CACERT") or os.environ.get("VAULT_CAPATH")
        self._client = hvac.Client(
            self.address,
            self._token(settings, folder),
            namespace=settings.namespace or None,
            verify=str(folder / Path(ca_file).expanduser()) if ca_file else from_environment or True,
            timeout=15,
        )
        # Wrapping and unwrapping change nothing in Vault, so they can be repeated.
        retry = Retry(
            total=5,
            connect=0,
            other=0,
            status_forcelist=_PASSING_FAULTS,
            allowed_methods=None,
            backoff_factor=0.25,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._client.adapter.session.mount(self.address, HTTPAdapter(max_retries=retry))

    @staticmethod
    def _token(settings: "VaultSettings", folder: Path) -> str:
        named = settings.token_file
        path = folder / Path(named or "~/.vault-token").expanduser()
        token = os.environ.get("VAULT_TOKEN", "") if not named else ""
        token = token or (path.read_text(errors="replace").strip() if path.is_file() else "")
        if not re.fullmatch(r"[!-~]+", token):
            raise DucksealError(f"There is no Vault token in {path}. Run `vault login`, or set token_file in [vault].")
        return token

    def wrap(self, key_id: str, key: Secret) -> str:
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
            return transit.encrypt_data(key_id, base64.b64encode(key.reveal()).decode(), mount_point=self._mount)

        return str(self._call(key_id, "encrypt", encrypt)["ciphertext"])

    def unwrap(self, key_id: str, ciphertext: str) -> Secret:
        data = self._call(key_id, "decrypt", lambda t: t.decrypt_data(key_id, ciphertext, mount_point=self._mount))
        return Secret(base64.b64decode(data["plaintext"]))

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
            raise DucksealError(
                f"Vault at {self.address} is sealed or down. Have it unsealed, then try again."
            ) from None
        except (
            exceptions.RateLimitExceeded,
            exceptions.InternalServerError,
            exceptions.BadGateway,
            exceptions.UnexpectedError,
        ) as error:
            reason = "; ".join(error.errors or [type(error).__name__])
            raise DucksealError(f"Vault at {self.address} keeps failing: {reason}. Try again later.") from None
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
                "Check the address, the network, and ca_file in the key file's [vault] table or VAULT_CACERT."
            ) from None
        except (KeyError, TypeError):
            raise DucksealError(f"{self.address} does not answer as Vault does. Check the address.") from None


class VaultRefusal(DucksealError):
    """Vault works, but not for this key. Other keys may still be usable."""
