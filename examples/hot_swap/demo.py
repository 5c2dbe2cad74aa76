"""Replaces huber_loss in a running server, under load, and prints what the clients saw.

make demo
"""

import collections
import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
INPUTS = {"prediction": [1.0], "target": [5.0]}
REQUEST = json.dumps(
    {"inputs": [{"name": k, "datatype": "FP32", "shape": [1, 1], "data": v} for k, v in INPUTS.items()]}
)


def quietly(*words: str | Path) -> None:
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def replace_in(file: Path, old: str, new: str) -> None:
    if old not in file.read_text():
        raise SystemExit(f"{file.name} no longer holds {old}")
    file.write_text(file.read_text().replace(old, new))


def build_doubled_huber_loss(folder: Path) -> Path:
    """Version 1.2.0, whose loss and gradients are twice as large."""
    source = shutil.copytree(ROOT / "plugins" / "huber_loss", folder / "source")
    replace_in(source / "kernels.cpp", ".value = slope", ".value = 2 * slope")
    replace_in(source / "kernels.cpp", "{-slope, slope}", "{-2 * slope, 2 * slope}")
    for old, new in [
        ("{1, 1, 0}", "{1, 2, 0}"),
        ("{0.5, 8}", "{1, 16}"),
        ("{-1, 2}", "{-2, 4}"),
        ("{1, -2}", "{2, -4}"),
    ]:
        replace_in(source / "plugin.cpp", old, new)
    quickly = ["-DOPDOCK_CUDA=OFF", "-DOPDOCK_BASELINE_ONLY=ON"]
    quietly("cmake", "-S", source, "-B", folder / "out", f"-DCMAKE_PREFIX_PATH={folder / 'opdock'}", *quickly)
    quietly("cmake", "--build", folder / "out", "--target", "huber_loss", "--parallel", "2")
    return folder / "out" / "huber_loss.so"


class Clients:
    def __init__(self, address: str) -> None:
        self.address = address
        self.seen: collections.deque[str] = collections.deque()
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.keep_asking, daemon=True) for _ in range(3)]
        for thread in self.threads:
            thread.start()

    def keep_asking(self) -> None:
        connection = http.client.HTTPConnection(self.address, timeout=30)
        while not self.stopping.wait(0.002):
            try:
                connection.request("POST", "/v2/models/huber_loss/infer", REQUEST)
                reply = json.load(connection.getresponse())
                self.seen.append(
                    f"loss {reply['outputs'][0]['data'][0]} from {reply['parameters']['version:huber_loss']}"
                )
            except (OSError, KeyError, ValueError, http.client.HTTPException) as error:
                self.seen.append(f"FAILED: {error!r}")

    def report(self) -> None:
        time.sleep(0.3)
        answers = collections.Counter(self.seen.popleft() for _ in range(len(self.seen)))
        for answer, count in answers.items():
            print(f"  clients: {count} times {answer}")

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()


def show_log_until(server: "subprocess.Popen[str]", word: str) -> str:
    for line in server.stderr or []:
        print("  server:", line.split(" ", 1)[-1], end="")
        if line.split()[1] == word:
            return line
    raise SystemExit("the server ended")


def demonstrate(folder: Path, server: "subprocess.Popen[str]") -> None:
    dropped = folder / "plugins" / "huber_loss.so"
    print("Serving huber_loss.")
    clients = Clients(show_log_until(server, "listening").split("//")[1].strip())
    clients.report()

    print("Building a changed huber_loss, and copying it in.")
    changed = build_doubled_huber_loss(folder)
    shutil.copy(changed, dropped)
    show_log_until(server, "swapped")
    clients.report()

    print("Copying a broken file over it.")
    dropped.write_bytes(changed.read_bytes()[:20_000])
    show_log_until(server, "rejected")
    clients.report()

    print("Removing the file.")
    dropped.unlink()
    show_log_until(server, "unloaded")
    clients.report()
    clients.stop()


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plugins").mkdir(0o755)
        quietly("cmake", "--install", build, "--prefix", folder / "opdock")
        serve = [str(folder / "opdock/bin/opdock"), "serve", str(ROOT / "configs/huber_loss.json"), "--port", "0"]
        with subprocess.Popen(
            [*serve, "--plugins", str(folder / "plugins")], stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                demonstrate(folder, server)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build")
