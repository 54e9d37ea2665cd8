import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_lsp.review.secrets import find_secrets, mask, why_secret
from tests.support.secrets import KEY_BODY, PRIVATE_KEY, TOKENS


@given(
    st.sampled_from(TOKENS),
    st.lists(st.text("ab1_ =é(", max_size=12), min_size=2, max_size=5),
    st.sampled_from("\"' ="),
)
def test_a_token_is_masked_and_every_line_keeps_its_place(token, lines, around):
    text = "\n".join([*lines[:-1], f"{lines[-1]}{around}{token}{around}", "end"])
    masked = mask(text).split("\n")
    assert token[-12:] not in "".join(masked)
    assert (masked[:-2], masked[-1]) == (lines[:-1], "end")
    assert any(secret.certain for secret in find_secrets(text))


@pytest.mark.parametrize("key", [PRIVATE_KEY, PRIVATE_KEY.replace("\n", "\\n"), PRIVATE_KEY.rpartition("-----END")[0]])
def test_a_private_key_is_masked_whole(key):
    masked = mask(f"a\n{key}\nz")
    assert not any(part in masked for part in KEY_BODY[:2])
    assert masked.count("\n") == key.count("\n") + 2


@pytest.mark.parametrize(
    ("path", "text", "masked"),
    [
        ("a.py", 'db_password = "hunter22"', 'db_password = "[masked]"'),
        ("a.go", 'apiKey := "f3a9c1d07be44e21"', 'apiKey := "[masked]"'),
        ("a.json", '{"client_secret": "Zx81kQ0pLm3vT7"}', '{"client_secret": "[masked]"}'),
        ("a.yml", "  password: tr0ub4dor", "  password: [masked]"),
        ("a.sh", "export API_TOKEN=f3a9c1d07be44e21", "export API_TOKEN=[masked]"),
        ("a.py", "postgres://app:s3cr3tpw@db/x", "postgres://app:[masked]@db/x"),
        ("a.py", 'AWS_SECRET_ACCESS_KEY = "' + "wJa1rXUtn/" * 4 + '"', 'AWS_SECRET_ACCESS_KEY = "[masked]"'),
    ],
)
def test_likely_secrets_are_masked(path, text, masked):
    assert mask(text, path) == masked


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "password = read_password()\ntoken = sha256_digest_value"),
        ("a.ts", "token: Uint8ArrayBuffer"),
        ("a.py", 'PASSWORD = "DB_PASSWORD"\ntoken = "access_token"'),
        ("a.yml", "password: ${DB_PASSWORD}"),
        ("a.py", 'url = f"https://{user}:{password}@host"'),
        ("a.py", 'if "-----BEGIN RSA PRIVATE KEY-----" in text:\n    return parse(text)'),
        ("a.css", ".task-list-item-checkbox-wrapper-with-2-columns-and-more {}"),
    ],
)
def test_code_is_left_alone(path, text):
    assert mask(text, path) == text


def test_a_documented_example_is_masked_but_not_reported():
    assert [secret.certain for secret in find_secrets("AKIA" + "IOSFODNN7EXAMPLE")] == [False]


def test_secret_files_are_known_by_name():
    assert all(map(why_secret, [".env", "a/.env.local", "prod.env", "id_rsa", "tls/server.key", "x/.netrc"]))
    assert not any(map(why_secret, [".env.example", "environment.py", "id_rsa.pub", "keys.py", "credentials.py"]))
