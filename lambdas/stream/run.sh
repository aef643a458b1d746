#!/bin/sh
# Lambda Web Adapter starts this, and passes each request to it over loopback.
# An access log would hold ?access_token=. The clock runs on while Lambda freezes the server, so a
# short keep-alive would close the adapter's connection just as the next request used it.
exec python3 -m uvicorn lambdas.stream.app:app --host 127.0.0.1 --port "$AWS_LWA_PORT" \
  --no-access-log --no-server-header --no-proxy-headers --log-level warning \
  --timeout-keep-alive 86400
