"""Takes tool calls or a final answer as JSON on stdin, then prints the tool results or "done"."""

import json
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[0]).absolute().parent
_MOST_PRINTED = 28_000
_MOST_SECONDS = 540
_SHAPES = 'Send {"calls": [{"tool": "NAME", "input": {...}}]} or {"answer": {...}}.'


def read() -> dict:
    try:
        said = json.loads(sys.stdin.buffer.read(), strict=False)
    except ValueError as error:
        sys.exit(f"That is not valid JSON: {error}. Nothing was sent; try again.")
    match said:
        case {"answer": dict()} if len(said) == 1:
            return said
        case {"calls": [{"tool": "answer", "input": dict(answer)}]} if len(said) == 1:
            return {"answer": answer}
        case {"calls": [_, *_] as calls} if len(said) == 1 and all(map(is_call, calls)):
            return said
    sys.exit(f"{_SHAPES} Nothing was sent; try again.")


def is_call(call: object) -> bool:
    match call:
        case {"tool": str(name), "input": dict()}:
            return name != "answer"
    return False


def latest_turn() -> int:
    return max(int(path.suffix[1:]) for path in FOLDER.glob(".request.*"))


def wait() -> str:
    """For what follows the latest reply."""
    turn = max((int(path.stem.removeprefix("reply-")) for path in FOLDER.glob("reply-*.json")), default=None)
    if turn is None:
        sys.exit(f"There is nothing to wait for yet. {_SHAPES}")
    if "answer" in json.loads((FOLDER / f"reply-{turn}.json").read_bytes()):
        return "done"
    deadline = time.monotonic() + _MOST_SECONDS
    while latest_turn() == turn:
        if (FOLDER / ".closed").exists():
            return "done"
        if time.monotonic() > deadline:
            return f"No results yet. Run `{FOLDER / 'reply'} --wait`."
        time.sleep(0.1)
    file = FOLDER / f"results-{turn + 1}.txt"
    results = file.read_text(encoding="utf-8")
    return results if len(results) <= _MOST_PRINTED else f"The results are too long to print. View {file}."


def main() -> None:
    if sys.argv[1:] != ["--wait"]:
        said, file = read(), FOLDER / f"reply-{latest_turn()}.json"
        if file.exists():
            print("This was not sent, as your last reply stands. What followed that one:")
        else:
            draft = FOLDER / ".draft"
            draft.write_text(json.dumps(said))
            draft.replace(file)
    sys.stdout.reconfigure(encoding="utf-8")
    print(wait())


if __name__ == "__main__":
    main()
