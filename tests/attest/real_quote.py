"""What is known of the real quote among the public files."""

import datetime

from duckseal.attest.intel.tcb import Tcb

WHEN_VALID = int(datetime.datetime(2025, 7, 1, tzinfo=datetime.UTC).timestamp())
STATUS = "ConfigurationAndSWHardeningNeeded"
REAL = Tcb(STATUS, ("INTEL-SA-00289", "INTEL-SA-00615"), 17, "d04ec06d4e6d92dc90d0ad3cf5ee2ddf")
