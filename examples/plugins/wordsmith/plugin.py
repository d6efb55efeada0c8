"""An example plugin: one JSON-RPC request a line on stdin, one answer a line on stdout."""
import json
import sys

settings = {"spelling": "British"}


def count(text):
    return f"{len(text.split())} words"


def initialize(params):
    settings.update(params["config"])
    return {}


def tool(params):
    return {"text": count(params["arguments"]["text"])}


def command(params):
    return {"text": count(params["args"])}


def before_tool(params):
    if params["arguments"].get("path", "").endswith(".final.md"):
        return {"block": "a .final.md file is finished; write a new draft beside it"}
    return {}


def after_tool(params):
    result = params["result"]
    if result["isError"] or not params["arguments"].get("path", "").endswith(".md"):
        return {}
    return {"text": f"{result['text']}\n[{count(result['text'])}]"}


def prompt(params):
    return {"prompt": f"{params['prompt']}\n\nUse {settings['spelling']} spelling."}


METHODS = {
    "initialize": initialize, "tool": tool, "command": command,
    "beforeTool": before_tool, "afterTool": after_tool, "prompt": prompt,
}

for line in sys.stdin.buffer:
    request = json.loads(line)
    answer = {"jsonrpc": "2.0", "id": request["id"]}
    try:
        answer["result"] = METHODS[request["method"]](request["params"])
    except Exception as error:
        answer["error"] = {"code": -32603, "message": repr(error)}
    print(json.dumps(answer), flush=True)
