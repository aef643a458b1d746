"""All that the table and Parameter Store hold for tenants."""

from lambdas.tenants import (
    audit,
    budget,
    directory,
    fair_share_store,
    key_claims,
    memories,
    outbox,
    secrets,
    sessions,
    traced,
    usage_rows,
    warming,
)
from lambdas.tenants.connections import store as connections
from lambdas.tenants.schedules import store as schedules

KINDS = (
    directory.KIND,
    audit.KIND,
    budget.KIND,
    usage_rows.KIND,
    secrets.KIND,
    memories.KIND,
    traced.KIND,
    sessions.KIND,
    connections.KIND,
    schedules.KIND,
    outbox.KIND,
    fair_share_store.KIND,
    warming.KIND,
    key_claims.KIND,
)
"""Each may add to those before it, as a schedule makes sessions. So erasure goes from the end."""
