"""Made-up credentials in real formats, in pieces so that no scanner takes this file for a leak."""

_RANDOM = "4hQ9zTr7Lm2Vb8Nc5Xw1Kd3FgY6pSa0JeU8iRo2W"

GITHUB = "ghp" + "_" + _RANDOM[:36]
AWS = "AKIA" + _RANDOM[:16].upper()
TOKENS = [GITHUB, AWS, "sk-ant" + "-api03-" + _RANDOM * 2, "sk_" + "live_" + _RANDOM, "glpat" + "-" + _RANDOM[:20]]
KEY_BODY = ["MIIEow" + _RANDOM + _RANDOM[:18], _RANDOM[::-1] + _RANDOM[:24], "q7Zk1w=="]
PRIVATE_KEY = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *KEY_BODY, "-----END RSA " + "PRIVATE KEY-----"])
