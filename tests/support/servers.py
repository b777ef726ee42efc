"""Redis and nginx on loopback, with clients that check every answer. The benchmarks use it too."""
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

CLIENTS = 4


class Server:
    program = ""

    def __init__(self, path: str, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.was_left_mapped = False
        self.process = subprocess.Popen([path, *self.arguments()], cwd=folder,
                                        stdout=subprocess.DEVNULL)

    def arguments(self) -> list[str]:
        raise NotImplementedError

    def exchange(self, peer: socket.socket, answers: BinaryIO, client: int, number: int) -> bool:
        """Makes a client's request of that number, from 1, and says whether the answer is right."""
        raise NotImplementedError

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def __enter__(self) -> "Server":
        for _ in range(3000):
            try:
                self.connect().close()
                break
            except ConnectionError:
                time.sleep(0.01)
        return self

    def __exit__(self, *_: object) -> None:
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self.was_left_mapped = any("memfd:backtrail" in Path(f"/proc/{each}/maps").read_text()
                                   for each in [pid, *children])
        self.process.terminate()
        self.process.wait(60)


class Redis(Server):
    program = "redis-server"

    def arguments(self) -> list[str]:
        return ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def exchange(self, peer: socket.socket, answers: BinaryIO, client: int, number: int) -> bool:
        peer.sendall(b"INCR counter%d\r\n" % client)
        return answers.readline() == b":%d\r\n" % number


class Nginx(Server):
    program = "nginx"

    def arguments(self) -> list[str]:
        paths = " ".join(f"{kind}_temp_path temporary;"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; worker_processes 2; pid nginx.pid; events {{}}
            http {{ access_log off; keepalive_requests 1000000000; {paths}
                    server {{ listen 127.0.0.1:{self.port}; return 200 "$uri\\n"; }} }}
            """)
        return ["-p", str(self.folder), "-e", "stderr", "-c", "nginx.conf"]

    def exchange(self, peer: socket.socket, answers: BinaryIO, client: int, number: int) -> bool:
        peer.sendall(b"GET /%d HTTP/1.1\r\nHost: test\r\n\r\n" % number)
        while answers.readline().strip():
            continue
        return answers.readline() == b"/%d\n" % number


@dataclass
class Load:
    answered: int = 0
    lost: int = 0
    seconds: float = 0
    longest_wait: float = 0


def cycle(server: Server, record: Sequence[str], cycles: int, seconds: float) -> Load:
    """Runs `record -p PID sleep SECONDS` so many times under load; without one, just waits."""
    load = Load()
    lock = threading.Lock()
    done = threading.Event()

    def ask(client: int) -> None:
        with server.connect() as peer, peer.makefile("rb") as answers:
            number = 0
            is_right = True
            while is_right and not done.is_set():
                number += 1
                start = time.perf_counter()
                try:
                    is_right = server.exchange(peer, answers, first_client + client, number)
                except OSError:
                    is_right = False
                with lock:
                    load.answered += is_right
                    load.lost += not is_right
                    load.longest_wait = max(load.longest_wait, time.perf_counter() - start)

    first_client = time.monotonic_ns()
    clients = [threading.Thread(target=ask, args=[client]) for client in range(CLIENTS)]
    begin = time.perf_counter()
    for client in clients:
        client.start()
    try:
        for _ in range(cycles):
            attach = [*record, "-p", str(server.process.pid)] if record else []
            subprocess.run([*attach, "sleep", str(seconds)], cwd=server.folder, check=True,
                           timeout=120)
    finally:
        done.set()
        for client in clients:
            client.join()
    load.seconds = time.perf_counter() - begin
    return load
