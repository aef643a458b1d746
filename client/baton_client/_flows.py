"""Lets each method be written once for both the blocking and the async client.

A flow is a generator that does no I/O. It yields an effect, and is sent the outcome or thrown the
error. A feed is a flow that also yields items for its caller. `Blocking` and `Async` each know how
to perform the effects, and turn a class's flows into ordinary methods.
"""

import functools
import inspect
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import anyio
import httpx

P = ParamSpec("P")
T = TypeVar("T")


class Effect:
    pass


@dataclass
class Send(Effect):
    """Gives the response. With `stream`, a successful one's body is left for `Read`."""

    request: httpx.Request
    auth: httpx.Auth | None = None
    stream: bool = False


class Read(Effect):
    """Gives the next piece of the streamed body, or None at its end."""


@dataclass
class Sleep(Effect):
    seconds: float


@dataclass
class CallFunction(Effect):
    """Gives what a function of the application's returns, whether it is blocking or async."""

    function: Callable[[], Any]


Flow = Generator[Effect, Any, T]
Feed = Generator[Effect | T, Any, None]


class operation(Generic[P, T]):  # noqa: N801  (a decorator, like `property`)
    """Marks a flow that becomes a method: `def` in one client, `async def` in the other."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[T]]) -> None:
        self.flow = flow

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: "Blocking", owner: Any) -> Callable[P, T]: ...
        @overload
        def __get__(self, instance: "Async", owner: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
        def __get__(self, instance: Any, owner: Any) -> Any: ...


class iteration(Generic[P, T]):  # noqa: N801
    """Marks a feed that becomes a method: for `for` in one client, `async for` in the other."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Feed[T]]) -> None:
        self.flow = flow

    if TYPE_CHECKING:

        @overload
        def __get__(self, instance: "Blocking", owner: Any) -> Callable[P, Generator[T]]: ...
        @overload
        def __get__(self, instance: "Async", owner: Any) -> Callable[P, AsyncGenerator[T]]: ...
        def __get__(self, instance: Any, owner: Any) -> Any: ...


class Blocking:
    _http: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _install(cls, operation, cls._finish)
        _install(cls, iteration, cls._iterate)

    def _finish(self, flow: Flow[T]) -> T:
        [result] = self._iterate(_its_result(flow))
        return result

    def _iterate(self, feed: Feed[T]) -> Iterator[T]:
        streamed: httpx.Response | None = None
        steps = _Steps(feed)
        try:
            for step in steps:
                if not isinstance(step, Effect):
                    yield step
                    continue
                try:
                    match step:
                        case Send(request, auth, stream=False):
                            steps.outcome = self._http.send(request, auth=auth)
                        case Send(request, auth):
                            if streamed:
                                streamed.close()
                            steps.outcome = streamed = self._http.send(
                                request, auth=auth, stream=True
                            )
                            pieces = streamed.iter_bytes()
                            if not streamed.is_success:
                                streamed.read()
                        case Read():
                            steps.outcome = next(pieces, None)
                        case Sleep(seconds):
                            time.sleep(seconds)
                        case CallFunction(function):
                            steps.outcome = call_blocking(function)
                except Exception as error:
                    steps.error = error
        finally:
            if streamed:
                streamed.close()


class Async:
    _http: Any

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _install(cls, operation, cls._finish)
        _install(cls, iteration, cls._iterate)

    async def _finish(self, flow: Flow[T]) -> T:
        [result] = [each async for each in self._iterate(_its_result(flow))]
        return result

    async def _iterate(self, feed: Feed[T]) -> AsyncGenerator[T, None]:
        streamed: httpx.Response | None = None
        steps = _Steps(feed)
        try:
            for step in steps:
                if not isinstance(step, Effect):
                    yield step
                    continue
                try:
                    match step:
                        case Send(request, auth, stream=False):
                            steps.outcome = await self._http.send(request, auth=auth)
                        case Send(request, auth):
                            if streamed:
                                await streamed.aclose()
                            streamed = await self._http.send(request, auth=auth, stream=True)
                            steps.outcome, pieces = streamed, streamed.aiter_bytes()
                            if not streamed.is_success:
                                await streamed.aread()
                        case Read():
                            steps.outcome = await anext(pieces, None)
                        case Sleep(seconds):
                            await anyio.sleep(seconds)
                        case CallFunction(function):
                            steps.outcome = await call_async(function)
                except Exception as error:
                    steps.error = error
        finally:
            if streamed:
                await streamed.aclose()


class _Steps(Generic[T]):
    """Iterates over a feed, answering each step with the `outcome` or `error` that was left."""

    def __init__(self, feed: Feed[T]) -> None:
        self._feed = feed
        self.outcome: Any = None
        self.error: Exception | None = None

    def __iter__(self) -> "_Steps[T]":
        return self

    def __next__(self) -> Effect | T:
        outcome, error, self.outcome, self.error = self.outcome, self.error, None, None
        if isinstance(outcome, httpx.Response) and outcome.is_closed:
            # Its stream refers back to it, which would keep both bodies until a collection.
            outcome.stream = httpx.ByteStream(b"")
        return self._feed.send(outcome) if error is None else self._feed.throw(error)


def _its_result(flow: Flow[T]) -> Feed[T]:
    yield (yield from flow)


def _install(cls: type, marker: type, drive: Callable[[Any, Any], Any]) -> None:
    """Real functions take the markers' places, so that `help`, `inspect` and mocks see methods."""

    def method(flow: Callable[..., Any]) -> Callable[..., Any]:
        def plain(self: Any, /, *arguments: Any, **options: Any) -> Any:
            return drive(self, flow(self, *arguments, **options))

        async def coroutine(self: Any, /, *arguments: Any, **options: Any) -> Any:
            return await plain(self, *arguments, **options)

        return functools.wraps(flow)(coroutine if inspect.iscoroutinefunction(drive) else plain)

    for name in dir(cls):
        if isinstance(marked := getattr(cls, name, None), marker):
            setattr(cls, name, method(marked.flow))  # type: ignore[attr-defined]


def call_blocking(function: Callable[[], Any]) -> Any:
    async def awaited(result: Awaitable[Any]) -> Any:
        return await result

    if not inspect.isawaitable(result := function()):
        return result
    with ThreadPoolExecutor(1) as thread:  # this one may have an event loop, as a notebook's does
        return thread.submit(anyio.run, awaited, result).result()


async def call_async(function: Callable[[], Any]) -> Any:
    """A blocking function gets a thread, so that the event loop goes on."""
    blocks = not inspect.iscoroutinefunction(function)
    result = await anyio.to_thread.run_sync(function) if blocks else function()
    return await result if inspect.isawaitable(result) else result
