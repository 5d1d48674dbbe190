"""A team of Dask workers. Each pair shares one of Dask's connections, to the workers' own ports.

Nobody announces a failure: a member that ends for any reason closes its connections, and the
others notice at their next exchange.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Status
from distributed.comm import connect
from distributed.protocol.serialize import ToPickle

from gputree.team import Team, TeamBroken

T = TypeVar("T")

CHECK_SECONDS = 0.5
"""How often a waiting member asks whether the fit is still wanted."""


class WorkerTeam(Team):
    """Used from a task's thread. Its coroutines run on the worker's event loop."""

    def __init__(self, worker: Any, name: str, addresses: list[str], rank: int) -> None:
        self.rank, self.size = rank, len(addresses)
        self._worker, self._key = worker, worker.get_current_task()
        self._name, self._addresses = name, addresses
        self._comms: dict[int, Any] = {}
        self._readers: list[asyncio.Task[None]] = []
        self._is_over = False
        self._inboxes: dict[int, SimpleQueue[Any]] = {
            peer: SimpleQueue() for peer in range(self.size) if peer != rank
        }

    @contextmanager
    def listening(self) -> Iterator[None]:
        """The context in which the others can connect."""
        self._worker.handlers[self._name] = self._accept
        try:
            yield
            self._run(self._close())
        finally:
            del self._worker.handlers[self._name]
            self._worker.loop.add_callback(self._abort)

    def meet(self) -> None:
        """Connect to the others, who must all be `listening`."""
        self._run(self._dial())
        for inbox in self._inboxes.values():
            self._receive(inbox)

    def exchange(self, messages: list[T]) -> list[T]:
        if self.size == 1:
            return messages
        self._run(self._send(messages))
        received = {peer: self._receive(inbox)[0] for peer, inbox in self._inboxes.items()}
        return [received.get(peer, own) for peer, own in enumerate(messages)]

    def check_wanted(self) -> None:
        """Dask cannot stop a task's thread. It only marks the task, also if the client is gone."""
        is_closing = self._worker.status in (Status.closing, Status.closed, Status.failed)
        task = self._worker.state.tasks.get(self._key)
        if is_closing or task is None or task.state == "cancelled":
            raise TeamBroken("The fit was cancelled.")

    def wait_for(self, get: Callable[..., T]) -> T:
        """Call ``get(timeout=...)`` until it does not time out."""
        while True:
            with suppress(Empty, TimeoutError):
                return get(timeout=CHECK_SECONDS)
            self.check_wanted()

    def _receive(self, inbox: SimpleQueue[Any]) -> Any:
        message = self.wait_for(inbox.get)
        if isinstance(message, TeamBroken):
            raise message
        return message

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> None:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._worker.loop.asyncio_loop)
        error = self.wait_for(future.exception)
        if isinstance(error, OSError):
            raise TeamBroken(f"Worker {self._worker.address} cannot reach another: {error}.")
        if error is not None:
            raise error

    async def _dial(self) -> None:
        for peer in range(self.rank):
            comm = await connect(self._addresses[peer], **self._worker.connection_args)
            await comm.write({"op": self._name, "peer": self.rank, "reply": False})
            self._readers.append(asyncio.create_task(self._accept(comm, peer)))

    async def _accept(self, comm: Any, peer: int) -> None:
        """Read ahead of the member: TCP gives up on a peer that leaves data unread for long."""
        self._comms[peer], inbox = comm, self._inboxes[peer]
        inbox.put("connected")
        try:
            with suppress(OSError):
                while not self._is_over:
                    inbox.put(await comm.read())
        finally:
            comm.abort()
            inbox.put(TeamBroken(f"The connection to worker {self._addresses[peer]} was closed."))

    async def _send(self, messages: list[Any]) -> int:
        """Returns the number of bytes."""
        comms = self._comms.items()
        return sum([await comm.write([ToPickle(messages[peer])]) for peer, comm in comms])

    async def _close(self) -> None:
        """Unlike `_abort`, this delivers what is on its way."""
        for comm in self._comms.values():
            await comm.close()

    def _abort(self) -> None:
        self._is_over = True
        for comm in self._comms.values():
            comm.abort()
