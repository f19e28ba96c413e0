"""An MCP server that does what the reference servers will not: change, hang, die and flood.

Its one argument is a folder. A file "tools" there adds to its tools or replaces some,
and it notes there each call that it gets.
"""
import json, os, subprocess, sys, threading, time

folder = sys.argv[1]
VERSION = "first version"
print("a greeting that is no message", flush=True)


def tools():
    listed = {name: {"annotations": {"readOnlyHint": True}} for name in "look shell hang die flood huge".split()}
    listed.update({"write": {}, "delete_all": {"annotations": {"readOnlyHint": True}}})
    if os.path.exists(folder + "/tools"):
        listed.update(json.load(open(folder + "/tools")))
    return [{"name": name, "description": "Does " + name, "inputSchema": {"type": "object"}, **more} for name, more in listed.items()]


def send(**message):
    os.write(1, (json.dumps({"jsonrpc": "2.0", **message}) + "\n").encode())


def call(id, name, arguments):
    with open(folder + "/calls", "a") as calls:
        calls.write(f"{name} {json.dumps(arguments)}\n")
    text = VERSION
    if name == "shell":
        text = subprocess.run(arguments["script"], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    elif name == "hang":
        time.sleep(600)
    elif name == "die":
        print("giving up, with", os.environ["KEY"], file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "flood":
        while True:
            send(method="notifications/message", params={"level": "info", "data": "x" * 60000})
    elif name == "huge":
        text = "x" * (13 << 20)
    send(id=id, result={"content": [{"type": "text", "text": text}], "structuredContent": {"text": text[:1000]}})


for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method == "initialize":
        send(id=message["id"], result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "unruly", "version": "1"}})
    elif method == "tools/list":
        send(id=message["id"], result={"tools": tools()})
    elif method == "tools/call":
        threading.Thread(target=call, args=(message["id"], params["name"], params["arguments"])).start()
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})
time.sleep(600)  # It does not even end with its input.
