"""A cluster of ClickHouse servers on loopback, which lives as long as a `with`."""
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from .programs import need, run, skip_missing

CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>{port}</tcp_port>
  <path>{folder}/</path>
  <tmp_path>{folder}/tmp/</tmp_path>
  <mark_cache_size>100000000</mark_cache_size>
  <timezone>UTC</timezone>
  <remote_servers><fleet>{shards}</fleet></remote_servers>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users><default>
    <password/><profile>default</profile><quota>default</quota>
    <networks><ip>127.0.0.1</ip></networks>
  </default></users>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"


class Server:
    def __init__(self, port):
        self.port = port

    def query(self, sql, *options, **more):
        return run(need("clickhouse-client"), "--host=127.0.0.1", f"--port={self.port}",
                   "--query", sql, *options, **more)


def free_ports(count):
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


@contextmanager
def cluster(root, size):
    program = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        skip_missing("clickhouse-server")
    ports = free_ports(size)
    with ExitStack() as running:
        processes = []
        for port in ports:
            folder = root / str(port)
            folder.mkdir()
            (folder / "config.xml").write_text(CONFIG.format(
                port=port, folder=folder, shards="".join(map(SHARD.format, ports))))
            processes.append(running.enter_context(subprocess.Popen(
                [program, f"--config-file={folder}/config.xml"],
                cwd=folder, stdin=subprocess.DEVNULL)))
            running.callback(processes[-1].kill)
        servers = [Server(port) for port in ports]
        deadline = time.monotonic() + 60
        for server, process in zip(servers, processes):
            while server.query("SELECT 1", check=False).returncode:
                assert process.poll() is None and time.monotonic() < deadline, "no server came up"
                time.sleep(0.1)
        yield servers
