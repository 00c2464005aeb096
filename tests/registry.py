"""A small schema registry on loopback."""

import base64
import io
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import fastavro

ITEM = {
    "type": "record",
    "name": "Item",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "score", "type": ["null", "double"], "default": None},
    ],
}


def event_schema(item=ITEM):
    fields = [
        {"name": "id", "type": "string"},
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "items", "type": {"type": "array", "items": item}},
    ]
    return {"type": "record", "name": "Ranking", "fields": fields}


def framed(number, schema, value):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, schema, value)
    return b"\0" + number.to_bytes(4) + data.getvalue()


class FakeRegistry:
    """As much of Confluent's API as its serializers and fairmon use.

    Set `status` to make it answer everything with that. Clear `guids` or `descriptors` for an older
    registry. `other_subjects` is the status for an id that is asked for under the wrong subject.
    """

    def __init__(self, credentials=None):
        self.schemas, self.asked, self.status = [], [], None
        self.guids, self.descriptors, self.other_subjects = True, True, 200
        self._expected = credentials and "Basic " + base64.b64encode(credentials.encode()).decode()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                posted = json.loads(
                    self.rfile.read(int(self.headers["Content-Length"] or 0)) or "0"
                )
                status, body = answer(self.path, self.headers["Authorization"], posted)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def do_POST(self):
                self.do_GET()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, number, schema, subject="any", **more):
        """A subject such as `:.eu:lists-value` is in a context."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        version = 1 + sum(each["subject"] == subject for each in self.schemas)
        guid = str(uuid.UUID(int=len(self.schemas) + 1))
        entry = {"id": number, "guid": guid, "subject": subject, "version": version, "schema": text}
        self.schemas.append(entry | more)
        return self.schemas[-1]

    def _answer(self, target, authorization, posted):
        self.asked.append(target)
        if status := self.status or (authorization != self._expected and 401):
            return status, {"error_code": status}
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        base, path = re.fullmatch(r"(?:/contexts/([^/]+))?/(.*)", path).groups()
        context = f":{base}:" if base else ""
        match [unquote(part) for part in path.split("/")]:
            case ["subjects", subject, *_] if posted:
                return 200, self._register(_qualified(context, subject), posted)
            case ["subjects", subject, "versions", version]:
                versions = self._where(subject=_qualified(context, subject))
                found = [each for each in versions if each["version"] == int(version)]
                return self._first(found, query, 40402 if versions else 40401)
            case ["schemas", "guids", guid] if self.guids:
                return self._first(self._where(guid=guid), query, 40403)
            case ["schemas", "ids", number] if int(number) < 2**31:
                return self._by_id(int(number), context, query)
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _by_id(self, number, context, query):
        """Looks under the subject, then under it in other contexts, then under any subject."""
        same_id, subject = self._where(id=number), query.get("subject")
        found = self._where(id=number, subject=f"{context}{subject}")
        if subject and not context:
            found += [each for each in same_id if each["subject"].endswith(f":{subject}")]
        if subject and not found and self.other_subjects != 200:
            return self.other_subjects, {"error_code": self.other_subjects * 100 + 3}
        found += [each for each in same_id if _context(each["subject"]) == context]
        return self._first(found, query, 40403)

    def _register(self, subject, posted):
        if known := self._where(subject=subject, schema=posted["schema"]):
            return known[0]
        ids = [
            each["id"] for each in self.schemas if _context(each["subject"]) == _context(subject)
        ]
        return self.add(max(ids, default=0) + 1, posted.pop("schema"), subject, **posted)

    def _where(self, **wanted):
        return [each for each in self.schemas if wanted.items() <= each.items()]

    def _first(self, found, query, error_code):
        if not found:
            return 404, {"error_code": error_code}
        serialized = self.descriptors and query.get("format") == "serialized"
        if found[0].get("schemaType") == "PROTOBUF" and not serialized:
            return 200, found[0] | {"schema": 'syntax = "proto3";'}
        return 200, found[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _context(subject):
    return subject[: subject.rindex(":") + 1] if subject.startswith(":.") else ""


def _qualified(context, subject):
    return subject if _context(subject) else context + subject
