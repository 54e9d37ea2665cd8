"""A model endpoint that is answered through files, so that quality can be measured without an API key.

    DIR/next              waits for unclaimed conversations, claims them, and prints their numbers
    DIR/0001/task.txt     the conversation so far, and how to answer
    DIR/0001/reply        takes tool calls or the final answer on stdin, and prints what follows

An answerer must see one numbered folder and nothing else.
"""
