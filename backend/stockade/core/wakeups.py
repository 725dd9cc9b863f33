"""Hints that the database has changed. Any may be lost, so every listener also polls."""

import threading
from collections import defaultdict
from collections.abc import Callable

import redis
import structlog

log = structlog.get_logger()
Listener = Callable[[str], None]


class Wakeups:
    """Within one process."""

    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = defaultdict(list)

    def subscribe(self, topic: str, listener: Listener) -> None:
        self._listeners[topic].append(listener)

    def publish(self, topic: str, message: str) -> None:
        self._deliver(topic, message)

    def _deliver(self, topic: str, message: str) -> None:
        for listener in self._listeners[topic]:
            listener(message)

    def reachable(self) -> bool:
        return True

    def close(self) -> None:
        self._listeners.clear()


class RedisWakeups(Wakeups):
    """Between processes."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self._redis = redis.Redis.from_url(url, socket_connect_timeout=2, socket_timeout=2)
        # Channels ignore the database number, and installs may share a server.
        self._channel = f"stockade.{self._redis.get_connection_kwargs().get('db', 0)}.wakeups"
        self._closed = threading.Event()

    def subscribe(self, topic: str, listener: Listener) -> None:
        if not self._listeners:
            threading.Thread(target=self._listen, name="wakeups", daemon=True).start()
        super().subscribe(topic, listener)

    def publish(self, topic: str, message: str) -> None:
        try:
            self._redis.publish(self._channel, f"{topic} {message}")
        except redis.RedisError as error:
            log.warning("wake-up not sent", topic=topic, error=str(error))

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                with self._redis.pubsub(ignore_subscribe_messages=True) as channel:
                    channel.subscribe(self._channel)
                    while not self._closed.is_set():
                        if received := channel.get_message(timeout=1):
                            topic, _, message = received["data"].decode().partition(" ")
                            self._deliver(topic, message)
            except redis.RedisError as error:
                log.warning("wake-ups interrupted", error=str(error))
                self._closed.wait(1)

    def reachable(self) -> bool:
        try:
            return bool(self._redis.ping())
        except redis.RedisError:
            return False

    def close(self) -> None:
        self._closed.set()
        super().close()
