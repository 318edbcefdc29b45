"""The issuer of Sign in with ChatGPT, on loopback. It follows OpenAI's pages, and refuses what they do not allow."""

import json
import re
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_urlsafe
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from signoff.providers.chatgpt.signin import sign_in

RESOURCE = "http://127.0.0.1:9/v1"
"""For tests that call no API."""
IDENTITY_SCOPES = {"openid", "profile", "email"}
ALL_SCOPES = IDENTITY_SCOPES | {"offline_access", "resource.invoke", "chatgpt.tokens.use.direct"}
_AUTHORIZE_FIELDS = {
    "client_id": r".+",
    "ext_agent_host_id": r"urn:uuid:[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}",
    "response_type": r"code",
    "redirect_uri": r"http://127\.0\.0\.1:\d+/auth/callback",
    "scope": r".+",
    "resource": r"https?://.+",
    "state": r".{20,}",
    "nonce": r".{20,}",
    "code_challenge_method": r"S256",
    "code_challenge": r"[\w-]{43}",
}


@cache
def signing_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def visit(url):
    """One step of a browser. Returns the status, and where it is sent next or else the page."""
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc)) as connection:
        connection.request("GET", f"{address.path}?{address.query}")
        response = connection.getresponse()
        return response.status, response.getheader("Location") or response.read().decode()


class _RefusalError(Exception):
    pass


def _require(condition, code):
    if not condition:
        raise _RefusalError(code)


@dataclass
class _Session:
    client: str
    user: str
    resource: str
    scopes: set
    refresh_token: str = ""
    ended: bool = False


class MockIssuer:
    def __init__(self):
        self.user, self.declines, self.shares_plan = "ada", False, True
        """Who sits at the browser, and how they answer when they are asked."""
        self.lifetime = 3600
        self.claims, self.key = {}, "published"
        """What to falsify in ID tokens."""
        self.failures = []
        """A status and a body for each of the next POST requests, in place of the real answers."""
        self.before_answer = lambda: None
        """Called when a POST request has taken effect."""
        self.refreshes = 0
        """Every refresh that reached the issuer and was not among the `failures`, granted or not."""
        self.authorizations, self.issued = [], []
        """The query of each visit, and every code and token that was handed out."""
        self._consents, self._codes, self._access, self._refresh = {}, {}, {}, {}
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.issuer, self.url = self, f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def sign_in(self, home, resource=RESOURCE, **options):
        """The real sign-in, in this process."""
        return sign_in(home, self.url, resource, lambda url, _: visit(self.approve(url)), **options)

    def approve(self, url):
        """The address to which the issuer sends the browser."""
        status, location = visit(url)
        assert status == 302, location
        return location

    def is_valid(self, access_token):
        session, expires_at = self._access.get(access_token, (None, 0))
        return time.time() < expires_at and not session.ended

    def expire(self):
        """Every access token so far, before the time that the client was told."""
        self._access.clear()

    def disconnect(self):
        """As the user can in ChatGPT's settings."""
        for session in list(self._refresh.values()):
            session.ended = True

    def answer(self, method, path, fields):
        route = {
            ("GET", "/.well-known/openid-configuration"): self._configuration,
            ("GET", "/.well-known/jwks.json"): self._keys,
            ("GET", "/api/accounts/authorize"): self._authorize,
            ("POST", "/api/accounts/oauth/token"): self._token,
            ("POST", "/api/accounts/oauth/revoke"): self._revoke,
        }.get((method, path))
        with self._lock:
            if method == "POST" and self.failures:
                return self.failures.pop(0)
            try:
                return route(fields) if route else (404, "")
            except _RefusalError as refusal:
                return 400, {"error": str(refusal)}

    def _configuration(self, _):
        paths = {
            "issuer": "",
            "authorization_endpoint": "/api/accounts/authorize",
            "token_endpoint": "/api/accounts/oauth/token",
            "revocation_endpoint": "/api/accounts/oauth/revoke",
            "jwks_uri": "/.well-known/jwks.json",
        }
        return 200, {name: self.url + path for name, path in paths.items()}

    def _keys(self, _):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("published").public_key(), as_dict=True)
        return 200, {"keys": [{**key, "kid": "only", "alg": "RS256", "use": "sig"}]}

    def _authorize(self, query):
        self.authorizations.append(query)
        for name, pattern in _AUTHORIZE_FIELDS.items():
            _require(re.fullmatch(pattern, query.get(name, "")), f"invalid_request: {name}")
        _require(set(query["scope"].split()) == ALL_SCOPES, "invalid_scope")
        is_new = query["client_id"] == "dynamic_agent_client"
        _require(is_new or query["client_id"] in self._consents, "invalid_client")
        _require(is_new == ("agent_name_hint" in query), "invalid_request: agent_name_hint")
        answer = {"error": "access_denied"} if self.declines else self._consent(query, is_new)
        return 302, f"{query['redirect_uri']}?{urlencode({**answer, 'state': query['state']})}"

    def _consent(self, query, is_new):
        client = f"oaiapp_{token_urlsafe(8)}" if is_new else query["client_id"]
        if is_new or query.get("prompt") == "consent":
            self._consents[client] = ALL_SCOPES if self.shares_plan else IDENTITY_SCOPES
        code = self._issue("code")
        self._codes[code] = query, _Session(client, self.user, query["resource"], self._consents[client])
        return {"code": code, "client_id": client} if is_new else {"code": code}

    def _token(self, form):
        _require(form.get("client_id") in self._consents, "invalid_client")
        grants = {"authorization_code": self._exchange, "refresh_token": self._rotate}
        _require(form.get("grant_type") in grants, "unsupported_grant_type")
        return 200, grants[form["grant_type"]](form)

    def _exchange(self, form):
        _require(form.get("code") in self._codes, "invalid_grant")
        query, session = self._codes.pop(form["code"])
        _require(re.fullmatch(r"[\w.~-]{43,128}", form.get("code_verifier", "")), "invalid_request")
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        _require(challenge == query["code_challenge"] and form["client_id"] == session.client, "invalid_grant")
        _require(all(form.get(name) == query[name] for name in ("redirect_uri", "resource")), "invalid_grant")
        return self._tokens(session, nonce=query["nonce"])

    def _rotate(self, form):
        self.refreshes += 1
        session = self._refresh.get(form.get("refresh_token"))
        _require(session and session.client == form["client_id"], "invalid_refresh_token")
        _require(form.get("resource") == session.resource and "scope" not in form, "invalid_request")
        _require(not session.ended, "refresh_token_invalidated")
        session.ended = form["refresh_token"] != session.refresh_token
        _require(not session.ended, "refresh_token_reused")
        return self._tokens(session)

    def _tokens(self, session, **claims):
        now, access_token = int(time.time()), self._issue("access")
        self._access[access_token] = session, now + self.lifetime
        claims |= {"iss": self.url, "aud": [session.client], "iat": now, "exp": now + 3600}
        claims |= {"sub": f"user-{session.user}", "email": f"{session.user}@example.invalid", **self.claims}
        self.issued.append(id_token := jwt.encode(claims, signing_key(self.key), "RS256", {"kid": "only"}))
        tokens = {"access_token": access_token, "id_token": id_token, "token_type": "Bearer"}
        if "offline_access" in session.scopes:
            tokens["refresh_token"] = session.refresh_token = self._issue("refresh")
            self._refresh[session.refresh_token] = session
        return tokens | {"expires_in": self.lifetime, "earliest_refresh_at": now, "scope": " ".join(session.scopes)}

    def _revoke(self, form):
        _require(form.get("client_id") in self._consents, "invalid_client")
        _require(form.get("token") and form.get("token_type_hint") == "refresh_token", "invalid_request")
        if (session := self._refresh.get(form["token"])) and session.client == form["client_id"]:
            session.ended = True
        return 200, ""

    def _issue(self, kind):
        self.issued.append(secret := f"made-up-{kind}-{token_urlsafe(12)}")
        return secret


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self._send(*self.server.issuer.answer("GET", address.path, dict(parse_qsl(address.query))))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_form = self.headers["Content-Type"] == "application/x-www-form-urlencoded"
        answer = self.server.issuer.answer("POST", self.path, dict(parse_qsl(body)) if is_form else {})
        self.server.issuer.before_answer()
        self._send(*answer)

    def _send(self, status, body):
        self.send_response(status)
        if status == 302:
            self.send_header("Location", body)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass
