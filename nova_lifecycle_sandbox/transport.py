# SPDX-License-Identifier: Apache-2.0
"""An oslo.messaging driver that needs no broker: queues are directories.

oslo.messaging's own fake driver works inside one process, where a host can't
be killed. This one joins processes and behaves as RabbitMQ does where that
matters to a lost server: messages and exceptions are serialized, a cast to a
dead host waits for its return, and a call to one times out.

The URL is ``lifecycle-sandbox:///`` followed by the quoted spool directory.
"""

from collections import abc
import contextlib
import os
import pathlib
import select
import shutil
import time
import typing as ty
from urllib import parse
import uuid

import oslo_messaging
from oslo_messaging._drivers import base
from oslo_messaging._drivers import common
from oslo_serialization import jsonutils
from oslo_utils import timeutils

Message = dict[str, ty.Any]

_ANY_SERVER = '@any'  # No quoted host name starts with "@".


class _Queue:
    """A file a message, and a FIFO that wakes the readers."""

    def __init__(self, path: pathlib.Path) -> None:
        self.path = path
        self._bell = path / '.bell'

    def create(self) -> ty.Self:
        self.path.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self._bell)
        return self

    def open_bell(self) -> int:
        return os.open(self._bell, os.O_RDWR | os.O_NONBLOCK)

    def ring(self) -> None:
        bell = self.open_bell()
        try:
            os.write(bell, b'.')
        except BlockingIOError:
            pass  # Full of rings that nobody has heard yet.
        finally:
            os.close(bell)

    def put(self, message: Message) -> None:
        name = f'{time.time_ns():020}-{uuid.uuid4().hex}'
        draft = self.path / f'.{name}'
        draft.write_bytes(jsonutils.dump_as_bytes(message))
        draft.rename(self.path / name)
        self.ring()

    def take(self) -> Message | None:
        for name in sorted(os.listdir(self.path)):
            if not name.startswith('.'):
                # Of several readers, the one whose unlink works has it.
                with contextlib.suppress(FileNotFoundError):
                    data = (self.path / name).read_bytes()
                    (self.path / name).unlink()
                    return ty.cast(Message, jsonutils.loads(data))
        return None


class _Reader:
    """Sleeps until one of some queues has a message."""

    def __init__(self, queues: abc.Sequence[_Queue]) -> None:
        self._queues = queues
        self._bells = [queue.create().open_bell() for queue in queues]
        # Queues may have other readers, so stop() has a bell of its own.
        self._bells.append(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC))
        self._stopped = False
        self._poller = select.poll()
        for bell in self._bells:
            self._poller.register(bell, select.POLLIN)

    def get(self, timeout: float | None) -> Message | None:
        watch = timeutils.StopWatch(timeout).start()
        while not self._stopped:
            for queue in self._queues:
                if (message := queue.take()) is not None:
                    return message
            if watch.expired():
                break
            left = watch.leftover(return_none=True)
            rung = self._poller.poll(None if left is None else left * 1000)
            for bell, _ in rung:
                with contextlib.suppress(BlockingIOError):
                    os.read(bell, 4096)
        return None

    def stop(self) -> None:
        self._stopped = True
        if self._bells:
            os.eventfd_write(self._bells[-1], 1)

    def close(self) -> None:
        while self._bells:
            os.close(self._bells.pop())


class _Incoming(base.RpcIncomingMessage):

    def __init__(self, envelope: Message) -> None:
        super().__init__(envelope['context'], envelope['message'])
        self.client_timeout = envelope.get('heartbeat_timeout')
        self._reply_to = envelope.get('reply_to')

    def _answer(self, message: Message) -> None:
        if self._reply_to:
            # The caller removes its queue when it gives up.
            with contextlib.suppress(FileNotFoundError):
                _Queue(pathlib.Path(self._reply_to)).put(message)

    def reply(self, reply: ty.Any = None, failure: ty.Any = None) -> None:
        if failure:
            self._answer(
                {'failure': common.serialize_remote_exception(failure)})
        else:
            self._answer({'result': reply})

    def heartbeat(self) -> None:
        self._answer({})

    def requeue(self) -> None:
        raise NotImplementedError()  # require_features() says so up front.


class _Listener(base.PollStyleListener):

    def __init__(self, queues: abc.Sequence[_Queue]) -> None:
        super().__init__()
        self._reader = _Reader(queues)

    @base.batch_poll_helper
    def poll(self, timeout: float | None = None) -> _Incoming | None:
        while envelope := self._reader.get(timeout):
            # As with a broker, a call expires when its caller gives up.
            reply_to = envelope.get('reply_to')
            if not reply_to or os.path.isdir(reply_to):
                return _Incoming(envelope)
        return None

    def stop(self) -> None:
        self._reader.stop()

    def cleanup(self) -> None:
        self._reader.close()


class SpoolDriver(base.BaseDriver):
    """Passes RPC messages and notifications through a directory."""

    def __init__(
        self,
        conf: ty.Any,
        url: oslo_messaging.TransportURL,
        default_exchange: str | None = None,
        allowed_remote_exmods: list[str] | None = None,
    ) -> None:
        super().__init__(conf, url, default_exchange, allowed_remote_exmods)
        self._spool = pathlib.Path('/', url.virtual_host)

    def _topic(self, target: oslo_messaging.Target) -> pathlib.Path:
        exchange = target.exchange or self._default_exchange
        return self._spool / parse.quote(f'{exchange}.{target.topic}', safe='')

    def _queue(self, target: oslo_messaging.Target) -> _Queue:
        server = parse.quote(target.server or '', safe='')
        name = f'to-{server}' if server else _ANY_SERVER
        return _Queue(self._topic(target) / name)

    def send(
        self,
        target: oslo_messaging.Target,
        ctxt: Message,
        message: Message,
        wait_for_reply: bool | None = None,
        timeout: float | None = None,
        call_monitor_timeout: float | None = None,
        retry: int | None = None,
        transport_options: ty.Any = None,
    ) -> ty.Any:
        envelope: Message = {'context': ctxt, 'message': message}
        if wait_for_reply:
            return self._call(target, envelope, timeout, call_monitor_timeout)
        if target.fanout:
            queues = [_Queue(p) for p in self._topic(target).glob('to-*')]
        else:
            queues = [self._queue(target)]
        for queue in queues:
            queue.create().put(envelope)
        return None

    def _call(
        self,
        target: oslo_messaging.Target,
        envelope: Message,
        timeout: float | None,
        heartbeat_timeout: float | None,
    ) -> ty.Any:
        replies = _Queue(self._spool / 'replies' / uuid.uuid4().hex)
        reader = _Reader([replies])
        watch = timeutils.StopWatch(timeout).start()
        try:
            self._queue(target).create().put(dict(
                envelope, reply_to=str(replies.path),
                heartbeat_timeout=heartbeat_timeout))
            answer: Message | None = {}
            while answer == {}:  # A heartbeat: the server is still at work.
                limits = (watch.leftover(return_none=True), heartbeat_timeout)
                answer = reader.get(min(
                    (limit for limit in limits if limit is not None),
                    default=None))
        finally:
            reader.close()
            shutil.rmtree(replies.path, ignore_errors=True)
        if answer is None:
            raise oslo_messaging.MessagingTimeout(
                f'No reply to {envelope["message"].get("method")} from '
                f'{target.server or target.topic}')
        if 'failure' in answer:
            raise common.deserialize_remote_exception(
                answer['failure'], self._allowed_remote_exmods)
        return answer['result']

    def send_notification(
        self,
        target: oslo_messaging.Target,
        ctxt: Message,
        message: Message,
        version: float,
        retry: int | None = None,
    ) -> None:
        self.send(target, ctxt, message)

    def listen(
        self,
        target: oslo_messaging.Target,
        batch_size: int,
        batch_timeout: float | None,
    ) -> base.Listener:
        queues = [self._queue(target), self._queue(target(server=None))]
        return base.PollStyleListenerAdapter(
            _Listener(queues), batch_size, batch_timeout)

    def listen_for_notifications(
        self,
        targets_and_priorities: abc.Iterable[
            tuple[oslo_messaging.Target, str]],
        pool: str | None,
        batch_size: int,
        batch_timeout: float | None,
    ) -> base.Listener:
        queues = [
            self._queue(target(topic=f'{target.topic}.{priority}'))
            for target, priority in targets_and_priorities]
        return base.PollStyleListenerAdapter(
            _Listener(queues), batch_size, batch_timeout)

    def cleanup(self) -> None:
        """Do nothing: between calls the driver holds nothing open."""
