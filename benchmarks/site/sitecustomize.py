"""Loaded into the functions by `benchmarks.metered`: notes what each of their requests costs."""

import json
import os
import re
import sys
from pathlib import Path

TARGET = re.compile(r"(?:lambdas|baton\.local)\.(\w+)(?:\.handler|\.app:app)?")
FUNCTION = next((match[1] for each in sys.orig_argv if (match := TARGET.fullmatch(each))), None)

if FUNCTION:
    import botocore.session
    from botocore.handlers import BUILTIN_HANDLERS

    from benchmarks.meter import Meter, PricedRequest

    def _note(request: PricedRequest) -> None:
        with Path(os.environ["METER_LOG"]).open("a") as log:
            log.write(json.dumps(request._replace(function=str(FUNCTION))) + "\n")

    # Made first, this client has none of the handlers.
    BUILTIN_HANDLERS += Meter(botocore.session.Session().create_client("dynamodb"), _note).handlers
