"""The client's methods for what outlives a session: spend, credentials, memory and schedules."""

from datetime import date, datetime
from typing import Any

from baton_client._flows import Feed, Flow, iteration, operation
from baton_client._transport import Transport, file_path, flag, given, segment
from baton_client.models import (
    AuditItem,
    Budget,
    Connection,
    Content,
    Erasure,
    FileView,
    GroupBy,
    Period,
    Rating,
    Schedule,
    Secret,
    TurnSummary,
    UsageReport,
)


class TenantMethods:
    _api: Transport

    @operation
    def usage(
        self,
        start: date | str | None = None,
        end: date | str | None = None,
        *,
        group_by: GroupBy = "day",
        agent: str | None = None,
        all_tenants: bool = False,
    ) -> Flow[UsageReport]:
        """What was spent from one UTC day to another, both included. `all_tenants` is for staff."""
        query: dict[str, Any] = {**_days(start, end), "group_by": group_by}
        query |= {"agent": agent, "tenants": _tenants(all_tenants)}
        page = yield from self._api.page("/usage", **query)
        rows = page["items"]
        while page["cursor"] is not None:
            page = yield from self._api.page("/usage", cursor=page["cursor"], **query)
            rows += page["items"]
        return self._api.parsed(UsageReport, {**page, "items": rows})

    @iteration
    def feedback(
        self,
        *,
        rating: Rating | None = None,
        agent: str | None = None,
        version: str | None = None,
        start: date | str | None = None,
        end: date | str | None = None,
        all_tenants: bool = False,
    ) -> Feed[TurnSummary]:
        """The turns that people have rated. `start` and `end` are as for `failures`."""
        query = {"agent": agent, "version": version, "tenants": _tenants(all_tenants)}
        query |= _days(start, end)
        return self._api.each(TurnSummary, "/feedback", rating=rating, **query)

    @iteration
    def failures(
        self,
        *,
        agent: str | None = None,
        version: str | None = None,
        start: date | str | None = None,
        end: date | str | None = None,
        all_tenants: bool = False,
    ) -> Feed[TurnSummary]:
        """The turns that failed: all, or those that ended from one UTC day to another."""
        query = {"agent": agent, "version": version, "tenants": _tenants(all_tenants)}
        return self._api.each(TurnSummary, "/failures", **query, **_days(start, end))

    @iteration
    def audit(
        self,
        *,
        session_id: str | None = None,
        user: str | None = None,
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> Feed[AuditItem]:
        """Who did what, newest first: always, or from one UTC day to another."""
        query = {"session_id": session_id, "user": user, **_days(start, end)}
        return self._api.each(AuditItem, "/audit", **query)

    @operation
    def budget(self) -> Flow[Budget]:
        return self._api.one(Budget, "GET", "/budget")

    @operation
    def set_budget(self, limit_usd: float, period: Period = "month") -> Flow[Budget]:
        return self._api.one(Budget, "PUT", "/budget", {"limit_usd": limit_usd, "period": period})

    @operation
    def delete_budget(self) -> Flow[None]:
        """Go back to the deployment's default."""
        return self._api.call("DELETE", "/budget")

    @iteration
    def secrets(self, *, shared: bool = False) -> Feed[Secret]:
        """The tenant's secrets, by name. With `shared`, the deployment's."""
        return self._api.each(Secret, "/secrets", shared=flag(shared))

    @operation
    def put_secret(self, name: str, value: str, *, shared: bool = False) -> Flow[None]:
        path = f"/secrets/{segment(name)}"
        return self._api.call("PUT", path, {"value": value}, shared=flag(shared))

    @operation
    def delete_secret(self, name: str, *, shared: bool = False) -> Flow[None]:
        return self._api.call("DELETE", f"/secrets/{segment(name)}", shared=flag(shared))

    @iteration
    def connections(self, *, user: str | None = None) -> Feed[Connection]:
        """The state of each connection that the definition declares. An operator names a `user`."""
        return self._api.each(Connection, "/connections", user=user)

    @operation
    def put_connection(
        self,
        name: str,
        access_token: str,
        *,
        refresh_token: str | None = None,
        expires_at: datetime | str | float | None = None,
        user: str | None = None,
    ) -> Flow[None]:
        """Store a user's tokens. `expires_at` is a time, or seconds since the epoch."""
        expiry = expires_at.timestamp() if isinstance(expires_at, datetime) else expires_at
        body = given(access_token=access_token, refresh_token=refresh_token, expires_at=expiry)
        return self._api.call("PUT", f"/connections/{segment(name)}", body, user=user)

    @operation
    def delete_connection(self, name: str, *, user: str | None = None) -> Flow[None]:
        return self._api.call("DELETE", f"/connections/{segment(name)}", user=user)

    @iteration
    def memory(self, *, agent: str | None = None, user: str | None = None) -> Feed[FileView]:
        """The files that an agent keeps about a user, or about the tenant."""
        return self._api.each(FileView, "/memory", agent=agent, user=user)

    @operation
    def get_memory(
        self, path: str, *, agent: str | None = None, user: str | None = None
    ) -> Flow[bytes]:
        return self._api.read(_memory(path), agent=agent, user=user)

    @operation
    def put_memory(
        self,
        path: str,
        content: bytes,
        *,
        agent: str | None = None,
        user: str | None = None,
        overwrite: bool = True,
    ) -> Flow[FileView]:
        return self._api.one(
            FileView, "PUT", _memory(path), content, overwrite=overwrite, agent=agent, user=user
        )

    @operation
    def delete_memory(
        self, path: str, *, agent: str | None = None, user: str | None = None
    ) -> Flow[None]:
        return self._api.call("DELETE", _memory(path), agent=agent, user=user)

    @operation
    def create_schedule(
        self,
        prompt: Content,
        *,
        cron: str | None = None,
        at: datetime | str | None = None,
        timezone: str | None = None,
        agent: str | None = None,
        user: str | None = None,
        metadata: dict[str, Any] | None = None,
        session_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Flow[Schedule]:
        """Send a prompt by a five-field `cron`, or once `at` a time.

        Each slot starts a turn in `session_id`, or else in a new session.
        """
        body = given(
            prompt=prompt,
            cron=cron,
            at=at.isoformat() if isinstance(at, datetime) else at,
            timezone=timezone,
            agent=agent,
            user=user,
            metadata=metadata,
            session_id=session_id,
        )
        return self._api.one(Schedule, "POST", "/schedules", body, key=idempotency_key)

    @iteration
    def schedules(self, *, session_id: str | None = None) -> Feed[Schedule]:
        """Schedules and agents' follow-ups: all of them, or those of one session."""
        return self._api.each(Schedule, "/schedules", session_id=session_id)

    @operation
    def schedule(self, schedule_id: str) -> Flow[Schedule]:
        return self._api.one(Schedule, "GET", _schedule(schedule_id))

    @operation
    def pause_schedule(self, schedule_id: str) -> Flow[Schedule]:
        return self._api.one(Schedule, "PATCH", _schedule(schedule_id), {"paused": True})

    @operation
    def resume_schedule(self, schedule_id: str) -> Flow[Schedule]:
        return self._api.one(Schedule, "PATCH", _schedule(schedule_id), {"paused": False})

    @operation
    def run_schedule(
        self, schedule_id: str, *, idempotency_key: str | None = None
    ) -> Flow[Schedule]:
        """Start a turn now, besides those at the schedule's own times."""
        return self._api.one(Schedule, "POST", f"{_schedule(schedule_id)}/run", key=idempotency_key)

    @operation
    def delete_schedule(self, schedule_id: str) -> Flow[None]:
        return self._api.call("DELETE", _schedule(schedule_id))

    @operation
    def erase(self, tenant: str, *, user: str | None = None) -> Flow[Erasure]:
        """Remove, for good, all of one user's or of the tenant's. `tenant` repeats your own."""
        return self._api.one(Erasure, "POST", "/erase", given(tenant=tenant, user=user))


def _days(start: date | str | None, end: date | str | None) -> dict[str, str | None]:
    return {"from": _day(start), "to": _day(end)}


def _day(day: date | str | None) -> str | None:
    return f"{day:%Y-%m-%d}" if isinstance(day, date) else day


def _tenants(every: bool) -> str | None:
    return "all" if every else None


def _memory(path: str) -> str:
    return f"/memory/{file_path(path)}"


def _schedule(schedule_id: str) -> str:
    return f"/schedules/{segment(schedule_id)}"
