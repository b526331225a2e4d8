"""A real PostgreSQL on a free loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.broker import free_port, wait_until
from tests.support.needs import need_program


class Postgres:
    def __enter__(self):
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="lactoscreen-postgres-"))
        self._as = {"cwd": self._folder}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "nobody")
            self._as["user"] = "nobody"
        self._databases = 0
        initdb = [need_program("initdb"), "-D", "data", "-U", "hub", "-A", "trust", "-E", "UTF8"]
        subprocess.run(
            [*initdb, "--no-sync", "--no-locale"], check=True, capture_output=True, **self._as
        )
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [need_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [*command, "-p", str(self.port)], stdout=log, stderr=log, **self._as
            )
        wait_until(lambda: self._run("SELECT 1"))

    def stop(self):
        """At once, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def new_database(self):
        """The URL of an empty one."""
        self._databases += 1
        assert self._run(f"CREATE DATABASE hub{self._databases}")
        return self._url(f"hub{self._databases}")

    def _url(self, name):
        return f"postgresql://hub@127.0.0.1:{self.port}/{name}"

    def _run(self, statement):
        import psycopg

        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
                connection.execute(statement)
        except psycopg.OperationalError:
            return False
        return True
