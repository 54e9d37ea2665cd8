"""The wire formats: how each spells a request, a reply and an error."""

import base64
import itertools
import json
import re
import struct
import zlib
from dataclasses import dataclass

from tests.support.replies import Answer, Calls

ANSWER_TOOLS = ("answer", "StructuredOutput")
# Codex describes these to its own models whether or not they have anything to work on.
_ALWAYS_DESCRIBED = re.compile(r"^apply_patch$|_mcp_resource|^clock__")
_ids = itertools.count(1)


@dataclass
class Tokens:
    """`input` is all input; the cached and written tokens are parts of it."""

    input: int
    output: int
    cached: int = 0
    written: int = 0


@dataclass
class Block:
    """One part of a reply: text, or a tool call if it has a name."""

    text: str
    name: str | None = None
    eager: bool = True  # whether the API sends it as it is written

    def __post_init__(self):
        self.id = f"call_{next(_ids)}"


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if "text" in part)


def bare(name):
    return name.rpartition("__")[2]


class Dialect:
    """`stream` takes `write(block)`, which yields the block's text in pieces, at the model's pace."""

    content_type = "text/event-stream"

    def __init__(self, body):
        self.body = body
        self.streams = body.get("stream")
        self.model = body.get("model", "")

    def frame(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()

    def offered(self):
        return [tool.get("function", tool).get("name", tool.get("type")) for tool in self.body.get("tools", ())]

    def tools(self):
        return [bare(name) for name in self.offered() if bare(name) not in ANSWER_TOOLS]

    def call(self, name, text):
        return Block(text, next((full for full in self.offered() if bare(full) == name), name))

    def blocks(self, reply):
        if isinstance(reply, Calls):
            return [self.call(name, json.dumps(arguments)) for name, arguments in reply.calls]
        if isinstance(reply, Answer):
            text = reply.value if isinstance(reply.value, str) else json.dumps(reply.value)
            tool = next((bare(name) for name in self.offered() if bare(name) in ANSWER_TOOLS), None)
            return [self.call(tool, text) if tool else Block(text)]
        return [Block(reply.text)]


class Anthropic(Dialect):
    def system(self):
        return text_of(self.body.get("system"))

    def prompt(self):
        return text_of(self.body["messages"][0]["content"])

    def results(self):
        contents = [m["content"] for m in self.body["messages"] if isinstance(m["content"], list)]
        return [text_of(p.get("content")) for c in contents for p in c if p["type"] == "tool_result"]

    def turn(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    def call(self, name, text):
        block = super().call(name, text)
        tools = self.body.get("tools", ())
        block.eager = any(t["name"] == block.name and t.get("eager_input_streaming") for t in tools)
        return block

    def whole(self, blocks, tokens):
        return self._message([self._part(b, b.text) for b in blocks], self._stop(blocks), tokens)

    def stream(self, blocks, tokens, write):
        start = self._message([], None, tokens)
        start["usage"]["output_tokens"] = 1
        yield {"type": "message_start", "message": start}
        for index, block in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": self._part(block, "")}
            kind, key = ("input_json_delta", "partial_json") if block.name else ("text_delta", "text")
            for piece in write(block):
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": self._stop(blocks), "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": tokens.output}}
        yield {"type": "message_stop"}

    def error(self, status):
        code, kind, message = {
            "quota": (
                400,
                "invalid_request_error",
                "Your credit balance is too low to access the Anthropic API.",
            ),
            "overflow": (
                400,
                "invalid_request_error",
                "prompt is too long: 1200000 tokens > 1000000 maximum",
            ),
            "unknown_model": (404, "not_found_error", f"model: {self.model}"),
        }.get(status.kind) or (status.code, status.kind, "")
        usual_kind, usual_message = {
            400: ("invalid_request_error", "Invalid request"),
            401: ("authentication_error", "invalid x-api-key"),
            403: ("permission_error", "Your API key does not have permission to use the specified resource."),
            404: ("not_found_error", "Not found"),
            413: ("request_too_large", "Request exceeds the maximum size"),
            429: ("rate_limit_error", "This request would exceed the rate limit for your organization."),
            529: ("overloaded_error", "Overloaded"),
        }.get(code, ("api_error", "Internal server error"))
        error = {"type": kind or usual_kind, "message": status.message or message or usual_message}
        return code, {"type": "error", "error": error}

    def _part(self, block, text):
        if block.name:
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads(text or "{}")}
        return {"type": "text", "text": text}

    def _stop(self, blocks):
        return "tool_use" if any(block.name for block in blocks) else "end_turn"

    def _message(self, content, stop, tokens):
        return {
            "id": f"msg_{next(_ids)}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {
                "input_tokens": tokens.input - tokens.cached - tokens.written,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.written,
                "output_tokens": tokens.output,
            },
        }


class Bedrock(Anthropic):
    """Anthropic's events, in AWS's binary frames."""

    content_type = "application/vnd.amazon.eventstream"

    def __init__(self, body):
        super().__init__(body)
        self.streams = True

    def frame(self, event):
        fields = {b":event-type": b"chunk", b":message-type": b"event", b":content-type": b"application/json"}
        head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
        payload = b'{"bytes": "%b"}' % base64.b64encode(json.dumps(event).encode())
        data = struct.pack(">II", len(head) + len(payload) + 16, len(head))
        data += struct.pack(">I", zlib.crc32(data)) + head + payload
        return data + struct.pack(">I", zlib.crc32(data))


class OpenAI(Dialect):
    def error(self, status):
        code, name, message = {
            "quota": (429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
            "overflow": (
                400,
                "context_length_exceeded",
                "Your input exceeds the context window of this model.",
            ),
            "unknown_model": (404, "model_not_found", f"The model `{self.model}` does not exist."),
        }.get(status.kind) or (status.code, status.kind, "")
        usual_name, usual_message = {
            401: ("invalid_api_key", "Incorrect API key provided."),
            429: ("rate_limit_exceeded", "Rate limit reached."),
        }.get(code, (None, "The server had an error." if code >= 500 else "Invalid request."))
        kind = name if status.kind == "quota" else "server_error" if code >= 500 else "invalid_request_error"
        message = status.message or message or usual_message
        return code, {"error": {"message": message, "type": kind, "param": None, "code": name or usual_name}}


class Responses(OpenAI):
    """Codex's own models call tools from JavaScript, through the one tool `exec`."""

    def tools(self):
        if not (script := self._exec()):
            return super().tools()
        named = re.findall(r"^### `(\w+)`$", script["description"], re.MULTILINE)
        return [name for name in named if not _ALWAYS_DESCRIBED.search(name)]

    def blocks(self, reply):
        if not (isinstance(reply, Calls) and self._exec()):
            return super().blocks(reply)
        calls = ", ".join(f"tools.{name}({json.dumps(arguments)})" for name, arguments in reply.calls)
        source = f"for (const result of await Promise.all([{calls}])) text(result);"
        return [Block(f'// @exec: {{"max_output_tokens": 100000}}\n{source}', "exec")]

    def system(self):
        return "\n".join([self.body.get("instructions") or "", *self._said("system", "developer")]).strip()

    def prompt(self):
        return "\n".join(self._said("user"))

    def results(self):
        results = []
        for item in self.body["input"]:
            if item.get("type") == "custom_tool_call_output" and isinstance(item["output"], list):
                results += [part["text"] for part in item["output"][1:]]  # after the script's status
            elif "output" in item:
                results.append(text_of(item["output"]))
        return results

    def turn(self):
        ours = [i.get("role") == "assistant" or i.get("type", "").endswith("_call") for i in self.body["input"]]
        return sum(by_model for by_model, _ in itertools.groupby(ours))

    def whole(self, blocks, tokens):
        return self._response("completed", [self._item(block, block.text) for block in blocks], tokens)

    def stream(self, blocks, tokens, write):
        for number, event in enumerate(self._events(blocks, tokens, write)):
            yield {**event, "type": f"response.{event['type']}", "sequence_number": number}

    def _events(self, blocks, tokens, write):
        yield {"type": "created", "response": self._response("in_progress", [], None)}
        for index, block in enumerate(blocks):
            place = {"output_index": index, "item_id": f"item_{block.id}", "content_index": 0}
            yield {"type": "output_item.added", "output_index": index, "item": self._item(block, "")}
            kind = "function_call_arguments.delta" if block.name else "output_text.delta"
            for piece in write(block):
                yield {"type": kind, **place, "delta": piece, "logprobs": []}
            yield {"type": "output_item.done", "output_index": index, "item": self._item(block, block.text)}
        yield {"type": "completed", "response": self.whole(blocks, tokens)}

    def _said(self, *roles):
        return [
            text_of(item["content"]) for item in self.body["input"] if item.get("role") in roles and "content" in item
        ]

    def _exec(self):
        groups = [group for item in self.body["input"] for group in item.get("tools", ())]
        return next((tool for g in groups for tool in g.get("tools", [g]) if tool["name"] == "exec"), None)

    def _item(self, block, text):
        item = {"id": f"item_{block.id}", "status": "completed" if text else "in_progress"}
        if block.name == "exec":
            return item | {"type": "custom_tool_call", "call_id": block.id, "name": "exec", "input": text}
        if block.name:
            return item | {
                "type": "function_call",
                "call_id": block.id,
                "name": block.name,
                "arguments": text,
            }
        content = [{"type": "output_text", "text": text, "annotations": []}] if text else []
        return item | {"type": "message", "role": "assistant", "content": content}

    def _response(self, status, output, tokens):
        usage = tokens and {
            "input_tokens": tokens.input,
            "input_tokens_details": {"cached_tokens": tokens.cached},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens.input + tokens.output,
        }
        return {
            "id": f"resp_{next(_ids)}",
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "status": status,
            "output": output,
            "usage": usage,
        }


class Chat(OpenAI):
    def system(self):
        return "\n".join(self._said("system", "developer"))

    def prompt(self):
        return self._said("user")[0]

    def results(self):
        return self._said("tool")

    def turn(self):
        return len(self._said("assistant"))

    def whole(self, blocks, tokens):
        message = {
            "role": "assistant",
            "content": "".join(block.text for block in blocks if not block.name) or None,
            "tool_calls": [self._call(block, block.text) for block in blocks if block.name] or None,
        }
        choice = {"index": 0, "message": message, "finish_reason": self._stop(blocks)}
        return self._envelope("chat.completion", [choice], tokens)

    def stream(self, blocks, tokens, write):
        def chunk(delta, stop=None):
            return self._envelope("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": stop}])

        yield chunk({"role": "assistant"})
        for index, block in enumerate(blocks):
            if block.name:
                yield chunk({"tool_calls": [{"index": index, **self._call(block, "")}]})
            for piece in write(block):
                more = {"index": index, "function": {"arguments": piece}}
                yield chunk({"tool_calls": [more]} if block.name else {"content": piece})
        yield chunk({}, self._stop(blocks))
        yield self._envelope("chat.completion.chunk", [], tokens)
        yield "[DONE]"

    def _said(self, *roles):
        return [text_of(message.get("content")) for message in self.body["messages"] if message["role"] in roles]

    def _call(self, block, text):
        return {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": text}}

    def _stop(self, blocks):
        return "tool_calls" if any(block.name for block in blocks) else "stop"

    def _envelope(self, kind, choices, tokens=None):
        usage = tokens and {
            "prompt_tokens": tokens.input,
            "prompt_tokens_details": {"cached_tokens": tokens.cached},
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
        }
        return {
            "id": "chat",
            "object": kind,
            "created": 1,
            "model": self.model,
            "choices": choices,
            "usage": usage,
        }


def dialect_of(path):
    endings = {"messages": Anthropic, "responses": Responses, "completions": Chat}
    clouds = {"streamRawPredict": Anthropic, "invoke-with-response-stream": Bedrock}
    return (endings | clouds).get(re.split("[/:]", path.partition("?")[0])[-1])
