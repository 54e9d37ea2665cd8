"""The one API that the server and the command line share.

`project` is light, for showing stored findings. `reviewing` brings in the pipeline, so import it late.
"""
