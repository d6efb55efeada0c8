"""A channel that is linked to a phone. The phone accepts a code when the file "accepted" appears beside this program."""

import json
import sys
import threading
from pathlib import Path

output, busy, cancels = threading.Lock(), threading.Lock(), {}


def write(**message):
    with output:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method, params, cancelled):
    if method == "link" and not keys.exists():
        write(method="linkCode", params={"code": "ABCD-" + params["phone"][-4:]} if "phone" in params else {"qr": "2@" + "x" * 200})
        while not Path("accepted").exists():
            if cancelled.wait(0.01):
                return {"error": {"code": 1, "message": "cancelled"}}
        Path("accepted").rename(keys)
    if method == "unlink":
        keys.unlink(missing_ok=True)
        return {"result": {}}
    if not keys.exists():
        return {"error": {"code": 1, "message": "no phone is linked", "data": {"notLinked": True}}}
    if method == "receive":
        write(method="alive")
        cancelled.wait()
    return {"result": {"id": keys.read_text(), "name": "Ada"}}


def serve(id, method, params):
    if busy.acquire(blocking=False):
        reply = answer(method, params, cancels[id])
        busy.release()
    else:
        reply = {"error": {"code": 1, "message": "a device has only one connection"}}
    write(id=id, **reply)


for line in sys.stdin.buffer:
    message = json.loads(line)
    id, method, params = message.get("id"), message["method"], message["params"]
    if method == "initialize":
        keys = Path(params["account"]["dataDir"]) / "keys"
        write(id=id, result={})
    elif method == "cancel":
        cancels[params["id"]].set()
    elif method in ("receive", "link", "unlink", "identify"):
        cancels[id] = threading.Event()
        threading.Thread(target=serve, args=(id, method, params), daemon=True).start()
    else:
        write(id=id, error={"code": -32601, "message": "method not found"})
