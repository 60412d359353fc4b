"""When a client would ask a metadata service. No test here makes a client: each gives a function an environment."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from duckseal.storage import bucket, credentials
from duckseal.storage.failures import StorageError

pytestmark = pytest.mark.also_in("buckets")
DISABLED = {"AWS_EC2_METADATA_DISABLED": "true"}
FABRIC = [
    f"AZURE_FABRIC_{name}" for name in ("TOKEN_SERVICE_URL", "WORKLOAD_HOST", "SESSION_TOKEN", "CLUSTER_IDENTIFIER")
]
# Each is enough, and none is without one of its variables. They are from the builders of object_store 0.14.
SOURCES = [
    ("s3", "AWS_ACCESS_KEY_ID"),
    ("s3", "AWS_WEB_IDENTITY_TOKEN_FILE AWS_ROLE_ARN"),
    ("s3", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
    ("s3", "AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("s3", "AWS_SKIP_SIGNATURE=true"),
    ("s3", "AWS_skip_signature=Y"),
    ("az", "AZURE_STORAGE_ACCOUNT_KEY"),
    ("az", "AZURE_STORAGE_SAS_TOKEN"),
    ("az", "AZURE_STORAGE_TOKEN"),
    ("az", "AZURE_CLIENT_ID AZURE_TENANT_ID AZURE_CLIENT_SECRET"),
    ("az", "AZURE_STORAGE_CLIENT_ID AZURE_AUTHORITY_ID AZURE_FEDERATED_TOKEN_FILE"),
    ("az", " ".join(FABRIC)),
    ("az", "AZURE_USE_AZURE_CLI=1"),
    ("az", "AZURE_CREDENTIAL_TYPE=azure_cli"),
    ("az", "AZURE_STORAGE_USE_EMULATOR=true"),
    ("az", "AZURE_SKIP_SIGNATURE=on"),
    ("gs", "GOOGLE_APPLICATION_CREDENTIALS"),
    ("gs", "GOOGLE_SERVICE_ACCOUNT"),
    ("gs", "GOOGLE_SERVICE_ACCOUNT_KEY"),
    ("gs", "SERVICE_ACCOUNT"),
    ("gs", "GOOGLE_BEARER_TOKEN"),
    ("gs", "GOOGLE_SKIP_SIGNATURE=true"),
]


def variables(text):
    return dict((word if "=" in word else f"{word}=x").split("=") for word in text.split())


def refusal(scheme, environment):
    with pytest.raises(StorageError) as error:
        credentials.require(scheme, environment)
    return str(error.value)


@pytest.mark.parametrize(("scheme", "source"), SOURCES)
def test_only_a_whole_source_of_that_cloud_counts(scheme, source):
    whole = variables(source)
    credentials.require(scheme, DISABLED | whole)
    for name in whole:
        rest = {other: value for other, value in whole.items() if other != name}
        assert "There are no credentials" in refusal(scheme, DISABLED | rest)
        assert "There are no credentials" in refusal(scheme, DISABLED | rest | {name: "\udcff"})
        assert "There are no credentials" in refusal(scheme, DISABLED | rest | {name.lower(): whole[name]})
    for other in {"s3", "az", "gs"} - {scheme}:
        assert "There are no credentials" in refusal(other, DISABLED | whole)


@pytest.mark.parametrize(
    ("scheme", "given"),
    [
        ("s3", "AWS_SKIP_SIGNATURE=false"),
        ("s3", "AWS_SKIP_SIGNATURE=0"),
        ("s3", "AWS_SKIP_SIGNATURE=true AWS_skip_signature=false"),
        ("s3", "AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        ("s3", "AWS_SESSION_TOKEN AWS_METADATA_ENDPOINT"),
        ("az", "AZURE_SKIP_SIGNATURE=false AZURE_USE_AZURE_CLI=false AZURE_STORAGE_USE_EMULATOR=no"),
        ("az", "AZURE_STORAGE_ACCOUNT_KEY AZURE_CREDENTIAL_TYPE=managed_identity"),
        ("az", "AZURE_CREDENTIAL_TYPE=auto IDENTITY_ENDPOINT"),
        ("az", "AZURE_ACCOUNT_KEY AZURE_SAS_TOKEN AZURE_USE_EMULATOR=true"),
        ("gs", "GOOGLE_SKIP_SIGNATURE=false SERVICE_account"),
    ],
)
def test_what_only_looks_like_a_source_is_refused(scheme, given):
    assert "AWS_EC2_METADATA_DISABLED rules out" in refusal(scheme, DISABLED | variables(given))
    credentials.require(scheme, variables(given))


def test_the_missing_half_is_named():
    half = variables("AWS_WEB_IDENTITY_TOKEN_FILE")
    assert "no effect without AWS_ROLE_ARN" in refusal("s3", DISABLED | half)
    assert "export-credentials" in refusal("s3", half | {"AWS_PROFILE": "work"})


def test_a_login_of_gcloud_counts():
    environment = DISABLED | {"HOME": str(Path.cwd())}
    assert "Google" in refusal("gs", environment)
    Path(".config/gcloud").mkdir(parents=True)
    Path(".config/gcloud/application_default_credentials.json").touch()
    credentials.require("gs", environment)


def test_only_a_clear_no_leaves_the_metadata_service_open():
    for value in ("TRUE", "1", "true\r", '"true"'):
        assert "rules out" in refusal("s3", {"AWS_EC2_METADATA_DISABLED": value})
    for value in ("", "false", "False\r", "0"):
        credentials.require("s3", {"AWS_EC2_METADATA_DISABLED": value})


@pytest.mark.parametrize("scheme", ["s3", "az", "gs"])
def test_the_refusal_comes_before_any_client(scheme, monkeypatch):
    made = []
    stores = dict.fromkeys(("S3Store", "AzureStore", "GCSStore"), lambda name, **_: made.append(name))
    monkeypatch.setitem(sys.modules, "obstore.store", SimpleNamespace(**stores))
    monkeypatch.setattr("os.environ", DISABLED | {"AWS_SKIP_SIGNATURE": "false"})
    with pytest.raises(StorageError, match="There are no credentials"):
        bucket.Bucket(scheme, "lake", is_patient=False)
    assert made == []
