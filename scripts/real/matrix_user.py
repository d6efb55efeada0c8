"""A person on Matrix, played by matrix-nio, which shares no code with the plugin.

    matrix_user.py HOMESERVER NAME FOLDER

It registers NAME. Then each line of input is a JSON list of a method of User and its arguments, and each line of
output is that method's result.
"""

import asyncio
import io
import json
import logging
import sys

import aiohttp
import nio
from nio.crypto.attachments import decrypt_attachment

PASSWORD = "a password for tests"


def checked(response):
    if isinstance(response, nio.ErrorResponse):
        raise RuntimeError(str(response))
    return response


class User:
    def __init__(self, client):
        self.client = client
        self.events = {}  # by room, and then by id
        client.add_event_callback(self.note, (nio.Event, nio.BadEvent))

    async def note(self, room, event):
        self.events.setdefault(room.room_id, {})[event.source["event_id"]] = event

    async def register(self, name):
        other = nio.AsyncClient(self.client.homeserver, config=nio.AsyncClientConfig(encryption_enabled=False))
        user = checked(await other.register(name, PASSWORD)).user_id
        await other.close()
        return user

    async def request(self, method, path, body):
        headers = {"Authorization": "Bearer " + self.client.access_token}
        async with aiohttp.ClientSession() as session:
            while True:
                async with session.request(method, f"{self.client.homeserver}/_matrix/client/v3/{path}", json=body, headers=headers) as response:
                    answer = await response.json()
                if response.status != 429:
                    response.raise_for_status()
                    return answer
                await asyncio.sleep(answer["retry_after_ms"] / 1000)

    async def send(self, room, kind, content):
        # nio encrypts for the members that its last sync showed.
        members = (await self.request("GET", f"rooms/{room}/members", None))["chunk"]
        present = {m["state_key"] for m in members if m["content"]["membership"] in ("join", "invite")}
        while room not in self.client.rooms or not present <= set(self.client.rooms[room].users):
            await asyncio.sleep(0.02)
        return checked(await self.client.room_send(room, kind, content, ignore_unverified_devices=True)).event_id

    async def send_file(self, room, name, text):
        data, encrypt = text.encode(), self.client.rooms[room].encrypted
        response, key = await self.client.upload(io.BytesIO(data), filename=name, encrypt=encrypt, filesize=len(data))
        uri = checked(response).content_uri
        place = {"file": {**key, "url": uri}} if encrypt else {"url": uri}
        return await self.send(room, "m.room.message", {"msgtype": "m.file", "body": name, **place})

    async def screen(self, room):
        """Lists the messages of others, as they now stand."""
        shown = {}
        for event_id, event in list(self.events.get(room, {}).items()):
            kind, content = event.source["type"], event.source["content"]
            relation = content.get("m.relates_to", {})
            target = relation.get("event_id")
            if event.source["sender"] == self.client.user_id:
                continue
            if kind == "m.room.encrypted":
                shown[event_id] = {"id": event_id, "text": "(cannot be decrypted)"}
            elif kind == "m.room.redaction":
                shown.pop(event.redacts, None)
            elif kind == "m.reaction":
                shown[target]["reactions"].append(relation["key"])
            elif relation.get("rel_type") == "m.replace":
                shown[target].update(await self.read(content["m.new_content"]), edited=True, encrypted=event.decrypted)
            elif kind == "m.room.message":
                shown[event_id] = {"id": event_id, "thread": target, "encrypted": event.decrypted, "reactions": [], **await self.read(content)}
        return list(shown.values())

    async def read(self, content):
        data, key = b"", content.get("file")
        if key or "url" in content:
            data = checked(await self.client.download(key["url"] if key else content["url"])).body
        if key:
            data = decrypt_attachment(data, key["key"]["k"], key["hashes"]["sha256"], key["iv"])
        return {"text": content["body"], "html": content.get("formatted_body"), "file": data.decode()}


async def main(homeserver, name, folder):
    client = nio.AsyncClient(homeserver, store_path=folder)
    user = User(client)
    client.user = await user.register(name)
    checked(await client.login(PASSWORD))
    syncing = asyncio.create_task(client.sync_forever(10_000, sync_filter={"room": {"timeline": {"limit": 500}}}))
    while line := await asyncio.to_thread(sys.stdin.readline):
        method, *arguments = json.loads(line)
        print(json.dumps(await asyncio.wait_for(getattr(user, method)(*arguments), 60)), flush=True)
    syncing.cancel()
    await client.close()


logging.getLogger("nio").setLevel(logging.ERROR)  # it warns of every rate limit
asyncio.run(main(*sys.argv[1:]))
